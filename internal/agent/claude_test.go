package agent

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// scriptedClaude returns a spec in which a script stands in for the CLI.
func scriptedClaude(t *testing.T, script string) Spec {
	t.Helper()
	s := newSpec(t, `[ "$0" = --version ] && exec echo 9.9.9`, script)
	s.Runner, s.Model = "claude", "m"
	for _, name := range append([]string{"CLAUDE_CONFIG_DIR", "CLAUDE_SECURESTORAGE_CONFIG_DIR"}, claudeKeys...) {
		t.Setenv(name, "")
	}
	return s
}

func claudeUsed(r Result) string {
	used := "no tokens"
	if r.Tokens != nil {
		used = fmt.Sprint(r.Tokens.Input, r.Tokens.Output)
	}
	if r.CostUSD != nil {
		used += fmt.Sprintf(" $%.4f", *r.CostUSD)
	}
	return used
}

func TestClaudeDetails(t *testing.T) {
	for capture, want := range map[string]string{
		"success":      "claude-sonnet-4-6, 300 60 $0.0018, 3 steps, denied [], limited false",
		"resume":       "claude-sonnet-4-6, 100 20 $0.0006, 1 steps, denied [], limited false",
		"other-model":  "swapped-model, 100 20 $0.0006, 1 steps, denied [], limited false",
		"edit-denied":  "claude-sonnet-4-6, 200 40 $0.0012, 2 steps, denied [Write /campaign/wt/a.txt], limited false",
		"http-429":     "no model, no tokens, 0 steps, denied [], limited true",
		"slash-prompt": "no model, no tokens, 0 steps, denied [], limited false",
	} {
		s := playing(t, "claude/"+capture+".jsonl", "0")
		s.Runner = "claude"
		r, events, _ := run(t, s)
		if r.Model == nil {
			r.Model = new("no model")
		}
		equal(t, capture, fmt.Sprintf("%s, %s, %d steps, denied %v, limited %v",
			*r.Model, claudeUsed(r), strings.Count(fmt.Sprint(events), "{"+KindStep+" "), r.Denied, r.RateLimited), want)
	}
}

func TestClaudeCostFromSessionTotals(t *testing.T) {
	for _, c := range []struct {
		sessionOutput int
		earlier       *float64
		want          string
	}{{2, nil, "1 2 $0.7500"}, {9, nil, "1 2"}, {9, new(0.5), "1 2 $0.2500"}, {9, new(2.0), "1 2"}} {
		s := scriptedClaude(t, fmt.Sprintf(`echo '{"type":"result","total_cost_usd":0.75,`+
			`"usage":{"input_tokens":1,"output_tokens":2},"modelUsage":{"m":{"outputTokens":%d}}}'`, c.sessionOutput))
		s.Earlier.CostUSD = c.earlier
		r, _, _ := run(t, s)
		equal(t, "usage", claudeUsed(r), c.want)
	}
}

func TestClaudeEndings(t *testing.T) {
	const text = `echo '{"type":"assistant","message":{"content":[{"type":"text","text":"hi"}]}}';`
	const done = `echo '{"type":"result","is_error":false,"terminal_reason":"completed"}';`
	for script, want := range map[string]Result{
		text + done + `echo '{"type":"novel"}'`:                                            {Succeeded: true},
		text + done + text:                                                                 {},
		text + `echo '{"type":"result","terminal_reason":"completed"}'`:                    {},
		text + `echo '{"type":"result","is_error":true,"subtype":"error_max_budget_usd"}'`: {OverBudget: true},
		`echo bad flag >&2; exit 1`:                                                        {Exit: 1, Errors: []string{"Claude Code printed no event: bad flag"}},
		`echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","resetsAt":60}}'
		echo '{"type":"result","is_error":true,"api_error_status":429,"result":"slow"}'`: {
			Errors: []string{"slow"}, RateLimited: true, RetryAt: new(time.Unix(60, 0).UTC())},
	} {
		got, _, _ := run(t, scriptedClaude(t, script))
		equal(t, script, got, want)
	}
}

func TestClaudeUnusableSpecs(t *testing.T) {
	refused := func(err error, want string) {
		t.Helper()
		var setup *SetupError
		if !errors.As(err, &setup) || setup.Fix == "" || !strings.Contains(setup.Problem, want) {
			t.Errorf("got %v, want a SetupError with %q", err, want)
		}
	}
	s := scriptedClaude(t, "")
	describe := func() error { _, err := Describe(t.Context(), s); return err }
	start := func() error { s.Temp = t.TempDir(); _, err := Run(t.Context(), s); return err }
	for settings, want := range map[string]string{
		`{"hooks":{}}`:                                 "without hooks",
		`{"apiKeyHelper":"x"}`:                         "apiKeyHelper",
		`{"permissions":{"deni":[]}}`:                  "deni",
		`{"permissions":{"deny":"Bash"}}`:              "permissions.deny of type",
		`{"permissions":{"deny":["Bash(rm"]}}`:         "would ignore",
		`{"permissions":{"deny":["Write(a)"]}}`:        "would ignore",
		`{"permissions":{"ask":["bash"]}}`:             "would ignore",
		`{"permissions":{"ask":["Bash(git:* push)"]}}`: "would ignore",
		`{"effortLevel":"most"}`:                       "most",
		`{"env":{"A=B":""}}`:                           "A=B",
	} {
		s.Settings = []byte(settings)
		refused(describe(), want)
		refused(start(), want)
	}
	s.Settings = nil
	refused(describe(), "no key, and no login")
	t.Setenv("ANTHROPIC_API_KEY", "made-up-key")
	refused(describe(), "does not get ANTHROPIC_API_KEY")
	writeClaudeLogin(t, 0, -time.Hour)
	equal(t, "with a login", describe(), nil)
	refused(start(), "login has expired")
	write(t, filepath.Join(claudeLoginDir(), claudeLoginFile), "{")
	s.PassEnv = []string{"ANTHROPIC_API_KEY"}
	equal(t, "with a key", describe(), nil)
	for _, s.Resume = range []string{"11111111-2222-4333-8444-555555555555", "x/../.."} {
		refused(start(), "without --resume")
	}
	s.Model = ""
	refused(describe(), "needs a model")
}
