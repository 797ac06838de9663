package agent

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/servers"
)

// scriptedACP is the shell functions of a small agent. It keeps all that it hears in $TMPDIR/heard.
const scriptedACP = `
hear() { read -r line; printf '%s\n' "$line" >> "$TMPDIR/heard"; }
send() { printf '{"jsonrpc":"2.0",%s}\n' "$1"; }
reply() { n=$((n+1)); send "\"id\":$n,$1"; }
answer() { reply "\"result\":$1"; }
update() { send "\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":{$1}}"; }
say() { update "\"sessionUpdate\":\"agent_message_chunk\",\"content\":{\"type\":\"text\",\"text\":\"$1\"}"; }
hello() { hear; answer '{"protocolVersion":1,"agentCapabilities":{"loadSession":true}}'; hear; }
start() { hello; answer '{"sessionId":"s"}'; hear; }
finish() { answer '{"stopReason":"end_turn"}'; }
permit() {
	send "\"id\":\"p\",\"method\":\"session/request_permission\",\"params\":{\"toolCall\":{\"toolCallId\":\"c\",$1},\"options\":[$(
	printf '{"optionId":"%s","kind":"%s"},' always allow_always never reject_always no reject_once)"'{"optionId":"yes","kind":"allow_once"}]}'
	hear
}
`

func acpSpec(t *testing.T, script string) Spec {
	t.Helper()
	if os.Getenv("CI") == "" {
		t.Skip("it runs with the variable CI set")
	}
	s := newSpec(t, scriptedACP, script)
	s.Runner, s.RolePrompt, s.Prompt = "acp", "The role.", "The task."
	return s
}

func textsOf(events []Event, kinds ...string) (texts []string) {
	for _, e := range events {
		if slices.Contains(kinds, e.Kind) {
			texts = append(texts, e.Text)
		}
	}
	return texts
}

func TestACPEndings(t *testing.T) {
	const chunk = `{"jsonrpc":"2.0","method":"x"}`
	for name, c := range map[string]struct{ script, outcome, says, trouble string }{
		"a turn":              {"echo A banner; start; say Done.; finish", "complete", "", ""},
		"it lingers":          {"start; say Done.; finish; sleep 600", "complete", "", ""},
		"a burst":             {"start; yes '" + chunk + "' | head -5000; say Done.; finish", "complete", "", ""},
		"its own extension":   {`start; send '"id":7,"method":"craft/x"'; hear; case $line in *-32601*) say Done.;; esac; finish`, "complete", "", ""},
		"talk of an error":    {"start; say 'I mended the error for 429.'; finish", "complete", "", ""},
		"talk of a status":    {"start; say 'Error pages now return 503.'; finish", "complete", "", ""},
		"an empty turn":       {"start; finish", "incomplete", "without a word", ""},
		"a refusal":           {`start; say No.; answer '{"stopReason":"refusal"}'`, "incomplete", `"refusal"`, ""},
		"no stop reason":      {`start; say Done.; answer '{}'`, "incomplete", "stop reason", ""},
		"an early exit":       {"start; say Done.", "incomplete", "before it had answered session/prompt", ""},
		"no session":          {"hello; answer '{}'; hear", "incomplete", "named no session", ""},
		"broken JSON":         {`start; echo '{"jsonrpc":'; say Done.; finish`, "incomplete", "malformed", ""},
		"no JSON-RPC":         {`start; echo '{"type":"done"}'; hear`, "incomplete", "malformed", ""},
		"a flood":             {"start; yes '" + chunk + "'", "incomplete", "flooded", ""},
		"a flood of requests": {`start; yes '{"jsonrpc":"2.0","id":1,"method":"x"}'`, "incomplete", "flooded", ""},
		"a file":              {`start; send '"id":7,"method":"fs/read_text_file"'; hear; say Done.; finish`, "incomplete", "fs/read_text_file", ""},
		"401 as chat":         {"start; say 'Error: failed (HTTP 401)'; finish", "failed", "401", "unauthorized"},
		"429 as chat":         {"start; say 'exceeded retry limit, last status: 429'; finish", "failed", "429", "limited"},
		"429 as a code":       {`start; reply '"error":{"code":429,"message":"Slow down"}'`, "failed", "Slow down", "limited"},
		"no login":            {`hello; reply '"error":{"code":-32000,"message":"Sign in"}'`, "failed", "Sign in", "unauthorized"},
		"overload":            {`start; reply '"error":{"code":-32603,"message":"x","data":{"details":"Overloaded"}}'`, "failed", "Overloaded", "unavailable"},
		"no credit":           {`start; reply '"error":{"code":-32603,"message":"429 insufficient_quota"}'`, "failed", "quota", "exhausted"},
		"its own error":       {`start; reply '"error":{"code":-32603,"message":"Internal error"}'`, "failed", "Internal error", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r, events, _ := run(t, acpSpec(t, c.script))
			equal(t, "outcome", outcome(r), c.outcome)
			if says := strings.Join(textsOf(events, KindError, KindAbandoned), "\n"); !strings.Contains(says, c.says) || c.says == "" && says != "" {
				t.Errorf("it says %q, want %q", says, c.says)
			}
			for trouble, is := range map[string]bool{
				"unauthorized": r.Unauthorized, "limited": r.RateLimited, "unavailable": r.Unavailable, "exhausted": r.Exhausted,
			} {
				equal(t, trouble, is, trouble == c.trouble)
			}
			if r.Model != nil || r.CostUSD != nil || r.Tokens != nil {
				t.Errorf("nothing was stated, yet the result is %+v", r)
			}
		})
	}
}

func TestACPPermissions(t *testing.T) {
	for name, c := range map[string]struct {
		call   string
		writes bool
		want   string
	}{
		"a command":               {`"kind":"execute"`, false, "yes"},
		"an edit":                 {`"kind":"edit","locations":[{"path":"DIR/new/a"}]`, true, "yes"},
		"a reviewer's edit":       {`"kind":"edit","locations":[{"path":"DIR/a"}]`, false, "no"},
		"an edit of no file":      {`"kind":"edit"`, false, "no"},
		"a diff elsewhere":        {`"kind":"edit","content":[{"type":"diff","path":"DIR/../a"}]`, true, "no"},
		"a move out":              {`"kind":"move","locations":[{"path":"DIR/a"},{"path":"DIR-b/a"}]`, true, "no"},
		"a mode that never asks":  {`"kind":"switch_mode"`, true, "no"},
		"an edit in its own home": {`"kind":"edit","locations":[{"path":"a"}]`, true, "no"},
	} {
		t.Run(name, func(t *testing.T) {
			s := acpSpec(t, `start; permit "$CALL"; finish`)
			if s.Env = []string{"CALL=" + strings.ReplaceAll(c.call, "DIR", s.Dir)}; c.writes {
				s.Write = []string{s.Dir}
			}
			r, _, _ := run(t, s)
			if heard := read(t, filepath.Join(s.Temp, "heard")); !strings.Contains(heard, `"optionId":"`+c.want+`"`) {
				t.Errorf("the agent heard %s", heard)
			}
			equal(t, "denied", len(r.Denied) == 1, c.want == "no")
		})
	}
}

func TestACPRunIsGivenItsToolsAndReplays(t *testing.T) {
	s := acpSpec(t, `"$TMPDIR/mcp-docs.sh" > "$TMPDIR/served"
		hear; answer '{"protocolVersion":1,"agentCapabilities":{"mcpCapabilities":{"sse":true}}}'; hear; echo "$line" >&2
		answer '{"sessionId":"s","configOptions":[{"id":"m","category":"model"}]}'; hear; answer '{}'; hear
		say 'The key is made-'; say 'up-key.'
		update '"sessionUpdate":"tool_call","toolCallId":"c","title":"work","rawInput":{"command":"ls"}'
		update '"sessionUpdate":"usage_update","cost":{"amount":0.5,"currency":"USD"}'
		answer '{"stopReason":"end_turn","usage":{"inputTokens":5,"outputTokens":2,"totalTokens":10}}'`)
	t.Setenv("KEY", "made-up-key")
	t.Setenv("OPENAI_API_KEY", "made-up-too")
	s.PassEnv, s.Model, s.MCP = []string{"KEY", "OPENAI_API_KEY"}, "m1", []string{"/bin/ours", "mcp"}
	s.Tools.Given = map[string]servers.Config{
		"docs": {Command: "sh", Args: []string{"-c", "echo $A,$OPENAI_API_KEY,$HOME"}, Env: map[string]string{"A": "${KEY}"}},
		"far":  {URL: "http://127.0.0.1:1", Type: "sse", Headers: map[string]string{"Authorization": "Bearer ${KEY}"}},
	}
	s.Tools.Home = s.Dir
	equal(t, "equipping", Equip(&s), nil)
	r, events, log := run(t, s)
	equal(t, "usage", Usage{r.CostUSD, r.Tokens}, Usage{new(0.5), &Tokens{Input: 8, Output: 2}})
	heard := read(t, filepath.Join(s.Temp, "heard"))
	equal(t, "what the server has", read(t, filepath.Join(s.Temp, "served")), "made-up-key,,"+os.Getenv("HOME")+"\n")
	equal(t, "a secret in the log", strings.Contains(log, "made-up-key"), false)
	for _, want := range []string{
		"/bin/ours", "/mcp-docs.sh", `"type":"sse"`, `"value":"Bearer made-up-key"`, `"value":"m1"`, `The role.\n\nThe task.`, `/acp-start"`,
	} {
		if !strings.Contains(heard, want) {
			t.Errorf("no %s in %s", want, heard)
		}
	}
	var replayed []Event
	if err := Replay("acp", strings.NewReader(log), func(e Event) { replayed = append(replayed, e) }); err != nil {
		t.Fatal(err)
	}
	for _, events := range [][]Event{events, replayed} {
		equal(t, "events", textsOf(events, KindSession, KindText, KindTool), []string{"s", "The key is [redacted].", "ls"})
	}
}

func TestACPKeepsOnlySessions(t *testing.T) {
	s := acpSpec(t, `start; mkdir ~/kept; echo Earlier > ~/kept/s; touch ~/settings here; say Done.; finish`)
	s.Settings = json.RawMessage(`{"sessions": ["kept"]}`)
	run(t, s)
	s.Temp, s.Resume, s.Earlier.CostUSD = t.TempDir(), "s", new(1.0)
	s.Command[2] = scriptedACP + `hello; say History; answer '{}'; hear; say "$(cat ~/kept/s; ls ~/settings here 2> /dev/null)"
		update '"sessionUpdate":"usage_update","cost":{"amount":1.5,"currency":"USD"}'; finish`
	r, events, log := run(t, s)
	equal(t, "outcome", outcome(r), "complete")
	equal(t, "texts", textsOf(events, KindText), []string{"Earlier"})
	equal(t, "history in the log", strings.Contains(log, "History"), false)
	equal(t, "cost", r.CostUSD, new(0.5))
}

func TestACPCostOfNothingLeavesTheEstimate(t *testing.T) {
	const turn = `say Done.; update '"sessionUpdate":"usage_update","cost":{"amount":'$TOTAL',"currency":"USD"}'
		answer '{"stopReason":"end_turn","usage":{"inputTokens":2000000},"_meta":{"_claude/model":"m"}}'`
	fresh, resumed := acpSpec(t, "TOTAL=0; start; "+turn), acpSpec(t, "TOTAL=1; hello; answer '{}'; hear; "+turn)
	resumed.Resume, resumed.Earlier.CostUSD = "s", new(1.0)
	for _, s := range []Spec{fresh, resumed} {
		s.Prices = map[string]Price{"m": {Input: 1}}
		r, _, _ := run(t, s)
		equal(t, "cost", r.CostUSD, new(2.0))
		equal(t, "estimated", r.CostEstimated, true)
	}
}

func TestACPAgentThatHangsIsStopped(t *testing.T) {
	s := acpSpec(t, `start; update '"sessionUpdate":"tool_call","toolCallId":"c"'; hear; sleep 600`)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	s.OnEvent = func(e Event) {
		if e.Kind == KindTool {
			stop()
		}
	}
	r, err := Run(ctx, s)
	equal(t, "error", err, nil)
	equal(t, "ending", outcome(r)+" "+r.SessionID, "incomplete s")
	equal(t, "cancelled", strings.Contains(read(t, filepath.Join(s.Temp, "heard")), "session/cancel"), true)
}

func TestACPRefusals(t *testing.T) {
	for want, c := range map[string]struct {
		script string
		change func(*Spec)
	}{
		"version 2":            {`hear; answer '{"protocolVersion":2}'; hear`, func(*Spec) {}},
		"no choice of model":   {"start", func(s *Spec) { s.Model = "m1" }},
		"no MCP server by URL": {"start", func(s *Spec) { s.Tools.Servers = []Server{{Name: "docs", URL: "http://127.0.0.1:1"}} }},
		"no MCP server by sse": {"start", func(s *Spec) { s.Tools.Servers = []Server{{Name: "docs", URL: "http://127.0.0.1:1", SSE: true}} }},
		"without --resume":     {`hello; reply '"error":{"code":-32002,"message":"Gone"}'; hear`, func(s *Spec) { s.Resume = "s" }},
		"the only setting":     {"", func(s *Spec) { s.Settings = json.RawMessage(`{"theme": 1}`) }},
		"settings.sessions":    {"", func(s *Spec) { s.Settings = json.RawMessage(`{"sessions": ["../a"]}`) }},
		"GEMINI_API_KEY":       {"", func(s *Spec) { s.Command = []string{"npx", "@google/gemini-cli@0.72.0"} }},
	} {
		t.Run(want, func(t *testing.T) {
			s := acpSpec(t, c.script)
			c.change(&s)
			_, err := Run(t.Context(), s)
			if _, ok := errors.AsType[*SetupError](err); !ok || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
		})
	}
	if err := Resolve(t.Context(), acpSpec(t, "echo Unknown flag >&2; exit 2")); err == nil || !strings.Contains(err.Error(), "Unknown flag") {
		t.Errorf("a program that is no agent resolves with %v", err)
	}
}
