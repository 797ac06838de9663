package agent

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/runagent/runagent/internal/gateway"
)

// command runs any program. It gets the prompt on stdin, and RUNAGENT_MODEL, RUNAGENT_SETTINGS
// and RUNAGENT_RESUME where they have a value. On a terminal, the prompt is in $RUNAGENT_PROMPT_FILE.
// Otherwise it prints these lines, and others are log:
//
//	{"type":"session","id":"…","model":"…"}
//	{"type":"text","text":"…"}
//	{"type":"tool","text":"…"}, which counts as a step
//	{"type":"cost","cost_usd":0.05}, the total so far
//	{"type":"error","message":"…","retry_at":"RFC 3339"}, perhaps with "unavailable":true or "exhausted":true
//	{"type":"done","cost_usd":0.1}
type command struct{}

func (command) program(s Spec) ([]string, string) { return s.Command, "" }

func (command) check(s Spec) error {
	if len(s.Command) == 0 || s.Command[0] == "" {
		return misconfigured("runner command needs a program, such as command: [sh, /path/to/agent.sh]")
	}
	return nil
}

func (c command) describe(_ context.Context, s Spec, _ *description) error {
	if err := c.check(s); err != nil {
		return err
	}
	return findProgram(s, s.Command[0])
}

func (c command) prepare(s Spec, _ []string) (invocation, error) {
	in := invocation{dir: s.Dir, stdin: s.FullPrompt()}
	for _, v := range []struct{ name, value string }{
		{"RUNAGENT_MODEL", s.Model}, {"RUNAGENT_SETTINGS", string(s.Settings)}, {"RUNAGENT_RESUME", s.Resume},
	} {
		if v.value != "" {
			in.env = append(in.env, v.name+"="+v.value)
		}
	}
	if s.Terminal == nil {
		return in, c.check(s)
	}
	prompt := filepath.Join(s.Temp, "prompt.md")
	in.env = append(in.env, "RUNAGENT_PROMPT_FILE="+prompt)
	in.session = func() string { return s.Resume }
	return in, errors.Join(c.check(s), os.WriteFile(prompt, []byte(s.RolePrompt), 0o600))
}

func (command) decoder(t *tally) decoder { return commandDecoder{t} }

type commandDecoder struct{ *tally }

func (d commandDecoder) stdout(line []byte) bool {
	var e struct {
		Type    string          `json:"type"`
		ID      string          `json:"id"`
		Model   string          `json:"model"`
		Text    string          `json:"text"`
		Message string          `json:"message"`
		RetryAt string          `json:"retry_at"`
		CostUSD json.RawMessage `json:"cost_usd"`

		Unavailable bool `json:"unavailable"`
		Exhausted   bool `json:"exhausted"`
	}
	if !decodeEvent(line, &e) {
		return false
	}
	switch e.Type {
	case "session":
		d.model(e.Model)
		d.session(e.ID)
	case "text":
		d.say(KindText, e.Text)
	case "tool":
		d.say(KindTool, e.Text)
		d.say(KindStep, "")
	case "cost":
		d.total(e.CostUSD)
	case "error":
		var until *time.Time
		if at, err := time.Parse(time.RFC3339, e.RetryAt); err == nil {
			until = &at
		}
		switch {
		case e.Exhausted:
			d.troubled(gateway.Exhausted, until)
		case e.Unavailable:
			d.troubled(gateway.Unavailable, until)
		case until != nil:
			d.limit(until)
		}
		d.fail(e.Message)
	case "done":
		d.Succeeded = true
		d.total(e.CostUSD)
	default:
		return false
	}
	return true
}

// total notes a cost, if it is a number.
func (d commandDecoder) total(raw json.RawMessage) {
	var cost *float64
	if json.Unmarshal(raw, &cost) == nil && cost != nil {
		d.cost(*cost)
	}
}

func (commandDecoder) stderr([]byte) {}
func (commandDecoder) end()          {}
