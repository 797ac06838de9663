package agent

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/mockmodel"
	"github.com/runagent/runagent/internal/sandbox"
)

// refusedWith wants a SetupError with a text in its problem or fix, or no error for "".
func refusedWith(t *testing.T, err error, want string) {
	t.Helper()
	setup, ok := errors.AsType[*SetupError](err)
	if want == "" && err != nil || want != "" && (!ok || !strings.Contains(setup.Problem+"\n"+setup.Fix, want)) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestMistakesAreRefusedBeforeARun(t *testing.T) {
	const ownProvider = `{"model_provider":"p","model_providers":{"p":{"env_key":"KEY"}}}`
	for _, c := range []struct{ runner, model, settings, unset, want string }{
		{"claude", "claude-sonnet-4.6", "", "", `mean "claude-sonnet-4-6"`},
		{"claude", "anthropic/claude-sonnet-4-6", "", "", `mean "claude-sonnet-4-6"`},
		{"claude", "a/b.c", `{"env":{"ANTHROPIC_BASE_URL":"x"}}`, "", ""},
		{"claude", "m", `{"permissions":{"deny":["Webfetch"]}}`, "", `mean "WebFetch"`},
		{"claude", "m", `{"permissions":{"deny":["WebFetch","WebSearch","mcp__x"]}}`, "", ""},
		{"claude", "m", "", "ANTHROPIC_API_KEY", "export ANTHROPIC_API_KEY=..."},
		{"codex", "openai/gpt-6-astra", "", "", `mean "gpt-6-astra"`},
		{"codex", "a/b", ownProvider, "", ""},
		{"codex", "m", `{"model_reasoning_effort":"hihg"}`, "", `mean "high"`},
		{"codex", "m", "", "OPENAI_API_KEY", "export OPENAI_API_KEY=..."},
		{"codex", "m", ownProvider, "KEY", "export KEY=..."},
		{"opencode", "openai/m", "", "OPENAI_API_KEY", "export OPENAI_API_KEY=..."},
		{"opencode", "p/m", `{"provider":{"p":{"options":{"apiKey":"{env:KEY}"}}}}`, "KEY", "export KEY=..."},
	} {
		s := scriptedClaude(t, "exit 0")
		t.Setenv("CODEX_HOME", "")
		t.Setenv("XDG_DATA_HOME", "")
		s.Runner, s.Model, s.Settings = c.runner, c.model, []byte(c.settings)
		s.PassEnv = []string{"ANTHROPIC_API_KEY", "OPENAI_API_KEY", "KEY"}
		for _, name := range s.PassEnv {
			t.Setenv(name, "made-up-key")
		}
		if c.unset != "" {
			t.Setenv(c.unset, "")
			s.PassEnv = []string{c.unset}
		}
		_, err := Describe(t.Context(), s)
		refusedWith(t, err, c.want)
	}
}

func TestOpenCodeNamesTheNearestModels(t *testing.T) {
	err := checkOpenCodeModel("p/gpt6", []string{"p/something-else", "p/gpt-55", "q/gpt6", "p/gpt-6", "p/gpt-5"})
	equal(t, "error", fmt.Sprint(err), "OpenCode has no model p/gpt6: the nearest are p/gpt-6, p/gpt-5, p/gpt-55")
}

func TestUnknownEventsAreOnlyInTheLog(t *testing.T) {
	const event = `{"type":"system","subtype":"ui_invalidate"}`
	for runner, want := range map[string][]string{"claude": {"plain"}, "codex": {"plain"}, "opencode": {"plain"}, "command": {event, "plain"}} {
		s := newSpec(t, "echo '"+event+"'; echo plain")
		s.Runner, s.Model = runner, "p/m"
		_, events, log := run(t, s)
		equal(t, runner, texts(events, KindLog), want)
		equal(t, runner+"'s log", log, event+"\nplain\n")
	}
}

func texts(events []Event, kind string) (all []string) {
	for _, e := range events {
		if e.Kind == kind {
			all = append(all, e.Text)
		}
	}
	return all
}

func TestA401NamesTheKey(t *testing.T) {
	for runner, key := range map[string]string{"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY", "opencode": "P_API_KEY"} {
		for capture, want := range map[string]bool{"http-401": true, "http-500": false} {
			s := playing(t, runner+"/"+capture+".jsonl", "1")
			t.Setenv(key, "made-up-key")
			s.Runner, s.Model, s.PassEnv = runner, "p/m", []string{key}
			r, _, _ := run(t, s)
			equal(t, runner+" "+capture, []bool{r.Unauthorized, strings.Contains(fmt.Sprint(r.Errors), "rejected the key in "+key)}, []bool{want, want})
		}
	}
}

func TestShortArgumentsHoldNoHalfOfASecret(t *testing.T) {
	shown := (&tally{secrets: newRedactor([]string{"hush-hush-hush"})}).mcpCall("t", []byte(`"`+strings.Repeat("x", maxArguments-6)+`hush-hush-hush"`))
	equal(t, "shown", shown, `t "`+strings.Repeat("x", maxArguments-6)+"[reda…")
}

func TestRealModelsResolve(t *testing.T) {
	claude, codex := mockmodel.CLI(t, "claude"), mockmodel.CLI(t, "codex")
	if !mockmodel.Offline(t) {
		return
	}
	for _, c := range []struct{ runner, cli, model, want string }{
		{"claude", claude, "claude-sonnet-4-6", ""},
		{"claude", claude, "claude-sonet-4-6", `mean "claude-sonnet-4-6"`},
		{"codex", codex, "gpt-6-astra", ""},
		{"codex", codex, "gpt6-astra", `mean "gpt-6-astra"`},
	} {
		s := realClaudeSpec(t, c.cli)
		s.Runner, s.Model, s.PassEnv = c.runner, c.model, nil
		s.Env = []string{"ANTHROPIC_API_KEY=made-up-key", "OPENAI_API_KEY=made-up-key"}
		refusedWith(t, Resolve(t.Context(), s), c.want)
	}
}

func TestRealFailedCallsAreShown(t *testing.T) {
	mockmodel.CLI(t, "claude")
	if !mockmodel.Offline(t) {
		return
	}
	const refusal = `"isError":true,"content":[{"type":"text","text":"{\"ok\":false,\"reasons\":[{\"code\":\"blocked\",\"message\":\"first\"},{\"message\":\"second\"}]}"}]`
	server := strings.Replace(codexMCPScript, `"content":[{"type":"text","text":"saved '"$MINE $HOME"'"}]`, refusal, 1)
	server = strings.Replace(server, `s/^{[^{]*"id"`, `s/.*"id"`, 1)
	for _, c := range []struct{ runner, shell, field, namespace, tool, shown string }{
		{"claude", "Bash", "command", "", "mcp__runagent__checkpoint", "mcp__runagent__checkpoint"},
		{"codex", "exec_command", "cmd", "mcp__runagent", "checkpoint", "runagent.checkpoint"},
		{"opencode", "bash", "command", "", "runagent_checkpoint", "runagent_checkpoint"},
	} {
		t.Run(c.runner, func(t *testing.T) {
			cli, s := mockmodel.CLI(t, c.runner), newSpec(t)
			t.Setenv("PATH", filepath.Dir(cli)+":"+os.Getenv("PATH"))
			mock := mockmodel.Start(t,
				mockmodel.Step{Tool: c.shell, Args: args{c.field: "echo permission denied"}},
				mockmodel.Step{Tool: c.shell, Args: args{c.field: "touch " + s.Dir + "/refused"}},
				mockmodel.Step{Tool: c.tool, Namespace: c.namespace, Args: args{"summary": "x"}},
				mockmodel.Step{Text: "Done."})
			s.Runner, s.Model, s.Prompt, s.Read = c.runner, "m1", "Work.", []string{s.Dir}
			s.Policy = &sandbox.Policy{Write: []string{os.DevNull}}
			t.Setenv("MOCK_KEY", "made-up-key")
			s.PassEnv = []string{"MOCK_KEY"}
			switch c.runner {
			case "claude":
				s.Env = []string{"ANTHROPIC_BASE_URL=" + mock.URL, "ANTHROPIC_API_KEY=made-up-key"}
			case "codex":
				s.Settings = mock.CodexSettings()
			default:
				s.Model, s.Settings = mockmodel.OpenCodeModel, mock.OpenCodeSettings()
			}
			write(t, s.Temp+"/server.sh", server)
			s.MCP = []string{"sh", s.Temp + "/server.sh"}
			r, events, log := run(t, s)
			tools := texts(events, KindTool)
			if outcome(r) != "complete" || len(r.Denied) != 1 || !strings.Contains(r.Denied[0], "/refused") ||
				!slices.Contains(tools, c.shown+` {"summary":"x"}`) || !slices.Contains(tools, c.shown+" failed: blocked: first") {
				t.Errorf("Run = %+v, showing %q\n%s", r, tools, log)
			}
		})
	}
}
