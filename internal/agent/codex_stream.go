package agent

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/gateway"
	"github.com/runagent/runagent/internal/lazy"
)

type codexEvent struct {
	Type     string       `json:"type"`
	ThreadID string       `json:"thread_id"`
	Message  string       `json:"message"`
	Error    codexProblem `json:"error"`
	Item     codexItem    `json:"item"`
	Usage    struct {
		Input  int64 `json:"input_tokens"` // cache included
		Cached int64 `json:"cached_input_tokens"`
		Output int64 `json:"output_tokens"` // reasoning included
	} `json:"usage"`
}

type codexProblem struct{ Message string }

type codexItem struct {
	Type, Status, Text, Message  string
	Command, Server, Tool, Query string
	Output                       string `json:"aggregated_output"`
	Changes                      []struct{ Path string }
	Error                        codexProblem
	Arguments                    json.RawMessage
	Result                       struct{ Content json.RawMessage }
}

// call names a tool call, and is empty for any other item.
func (i codexItem) call() string {
	switch i.Type {
	case "command_execution":
		return "shell " + i.Command
	case "mcp_tool_call":
		return i.Server + "." + i.Tool
	case "web_search":
		return "web_search " + i.Query
	case "file_change":
		words := []string{"apply_patch"}
		for _, change := range i.Changes {
			words = append(words, change.Path)
		}
		return strings.Join(words, " ")
	}
	return ""
}

func (codex) decoder(t *tally) decoder { return &codexDecoder{tally: t} }

// codexDecoder reads `codex exec --json`. That stream names neither the model nor a cost.
type codexDecoder struct {
	*tally
	printed   bool   // an event
	answered  bool   // the model gave text or called a tool
	finished  bool   // the last event is turn.completed
	failed    string // the last error, which turn.failed repeats
	complaint string // what stderr said of a failure
}

func (d *codexDecoder) stdout(line []byte) bool {
	var e codexEvent
	if !decodeEvent(line, &e) {
		return false
	}
	switch e.Type {
	case "thread.started":
		d.session(e.ThreadID)
	case "turn.started", "item.updated":
	case "item.started":
		d.started(e.Item)
	case "item.completed":
		d.completed(e.Item)
	case "turn.completed":
		before := cmp.Or(d.earlier.Tokens, new(Tokens)) // The usage is that of the whole thread.
		d.Tokens = nil
		d.addTokens(e.Usage.Input-before.Input, e.Usage.Output-before.Output)
		if d.Tokens != nil && e.Usage.Input > 0 { // We take this run's share of the cache to be the thread's.
			d.cached = int64(float64(e.Usage.Cached) * (float64(d.Tokens.Input) / float64(e.Usage.Input)))
		}
	case "turn.failed":
		d.failure(e.Error.Message)
	case "error":
		if strings.HasPrefix(e.Message, "Reconnecting...") {
			d.troubled(gateway.Classify(0, e.Message), nil)
			d.say(KindLog, e.Message)
		} else {
			d.failure(e.Message)
		}
	default:
		return true
	}
	// A command that was left running may be reported after the turn.
	if e.Type != "item.completed" {
		d.finished = e.Type == "turn.completed"
	}
	d.printed = true
	return true
}

// slow reports whether a call is shown when it starts, as it may never end.
func (i codexItem) slow() bool { return i.Type == "command_execution" || i.Type == "mcp_tool_call" }

func (d *codexDecoder) started(i codexItem) {
	if i.slow() {
		d.step(KindTool, d.mcpCall(i.call(), i.Arguments))
	}
}

func (d *codexDecoder) completed(i codexItem) {
	call := i.call()
	switch {
	case i.Type == "agent_message" && strings.TrimSpace(i.Text) != "":
		d.step(KindText, i.Text)
	case i.Type == "error": // only a warning
		d.say(KindLog, i.Message)
	case call != "" && !i.slow():
		d.step(KindTool, call)
	}
	switch {
	case call == "" || i.Status != "failed" && i.Status != "declined":
	// A patch that does not fit the file makes no item, so one that failed could not be written.
	case i.Status == "declined", i.Type == "file_change", strings.Contains(i.Error.Message, "requires approval"):
		d.deny(call)
	case i.Type == "mcp_tool_call":
		d.mcpFailed(call, cmp.Or(i.Error.Message, contentText(i.Result.Content)))
	case kernelDenial().MatchString(i.Output + i.Error.Message):
		d.deny(call)
	case i.Error.Message != "":
		d.say(KindLog, call+": "+i.Error.Message)
	}
}

func (d *codexDecoder) step(kind, text string) {
	d.answered, d.failed = true, ""
	d.recovered()
	d.say(KindStep, "")
	d.say(kind, text)
}

// codexUnauthorized also matches a login that could not be refreshed after a 401.
var codexUnauthorized = lazy.Regexp(`(?i)status:? 401|access token could not be refreshed`)

func (d *codexDecoder) failure(message string) {
	if message != "" && message == d.failed {
		return
	}
	d.failed = message
	d.troubled(gateway.Classify(0, message), codexRetryAt(message, time.Now()))
	if codexUnauthorized().MatchString(message) {
		d.rejected(message)
		return
	}
	d.fail(message)
}

var codexTryAgain = lazy.Regexp(`(?i)try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+:\d\d [AP]M)`)

// codexRetryAt reads when a usage limit ends. Codex gives local time, without the seconds, and
// without the date if that is today's.
func codexRetryAt(message string, now time.Time) *time.Time {
	match := codexTryAgain().FindStringSubmatch(message)
	if match == nil {
		return nil
	}
	const date = "Jan 2, 2006"
	at, err := time.ParseInLocation(date+" 3:04 PM", cmp.Or(match[1]+match[2], now.Format(date))+" "+match[3], now.Location())
	if err != nil {
		return nil
	}
	return new(at.Add(time.Minute).UTC())
}

// codexRejection matches a call that Codex turned down, of which stdout says nothing.
var codexRejection = lazy.Regexp(`^\S+ ERROR codex_core::tools::router: error=(unsupported .*|patch rejected.*|approval policy .*|(?:failed to parse|apply_patch verification failed).*)`)

func (d *codexDecoder) stderr(line []byte) {
	text := strings.TrimSpace(string(line))
	if match := codexRejection().FindStringSubmatch(text); match != nil {
		d.say(KindStep, "")
		if reason := match[1]; !strings.HasPrefix(reason, "failed") && !strings.HasPrefix(reason, "apply_patch") {
			d.deny(reason)
		}
	}
	if !d.printed && len(d.complaint) < maxText && !strings.HasPrefix(strings.ToLower(text), "warning:") {
		d.complaint = strings.TrimSpace(d.complaint + "\n" + text)
	}
}

func (d *codexDecoder) end() {
	if d.Succeeded = d.finished && d.answered; d.Succeeded {
		d.recovered()
	}
	if !d.printed && !d.stopped {
		d.fail(strings.TrimSuffix("Codex printed no event: "+d.complaint, ": "))
	}
}
