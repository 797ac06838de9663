package agent

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pelletier/go-toml/v2"
)

// scriptedCodex returns a spec in which a script stands in for the CLI.
func scriptedCodex(t *testing.T, script string) Spec {
	t.Helper()
	s := newSpec(t, `[ "$0" = --version ] && exec echo 9.9.9`, script)
	t.Setenv("CODEX_HOME", "")
	t.Setenv("OPENAI_API_KEY", "made-up-secret")
	s.Runner, s.Model, s.PassEnv = "codex", "m1", []string{"OPENAI_API_KEY"}
	return s
}

func playingCodex(t *testing.T, capture string) Spec {
	t.Helper()
	path, err := filepath.Abs("testdata/codex/" + capture + ".jsonl")
	if err != nil {
		t.Fatal(err)
	}
	s := scriptedCodex(t, `cat "$CAPTURE"`)
	s.Env = []string{"CAPTURE=" + path}
	return s
}

func TestCodexDetails(t *testing.T) {
	r, events, _ := run(t, playingCodex(t, "success"))
	var shown []string
	for _, e := range events {
		if e.Kind != KindLog {
			shown = append(shown, e.Kind+" "+e.Text)
		}
	}
	equal(t, "events", shown, []string{
		"session 01a2ae01-cbd7-7321-aad8-11d8dffd674b", "step ", "tool apply_patch /campaign/wt/a.txt",
		"step ", "tool shell /bin/bash -lc 'cat a.txt'", "step ", "text Done.",
	})
	equal(t, "result", r, Result{Succeeded: true, SessionID: r.SessionID, Tokens: &Tokens{300, 60}})

	s := playingCodex(t, "resume")
	s.Earlier.Tokens = &Tokens{100, 20}
	r, _, _ = run(t, s)
	equal(t, "tokens after a resume", r.Tokens, &Tokens{200, 40})
	r, _, _ = run(t, playingCodex(t, "mcp-not-approved"))
	equal(t, "denied", r.Denied, []string{"ctl.checkpoint"})
	for capture, limited := range map[string]bool{"http-429": true, "http-500": false, "http-401": false} {
		r, _, _ = run(t, playingCodex(t, capture))
		equal(t, capture+" is a rate limit", r.RateLimited, limited)
		equal(t, capture+" errors", len(r.Errors), 1)
	}
	r, _, _ = run(t, scriptedCodex(t, `echo warning: no >&2; echo bad config >&2; exit 1`))
	equal(t, "errors", r.Errors, []string{"Codex printed no event: bad config"})
}

func TestCodexRetryAt(t *testing.T) {
	now := time.Date(2027, 3, 1, 9, 0, 0, 0, time.FixedZone("", 3600))
	for message, want := range map[string]*time.Time{
		"usage limit. Try again at 3:45 PM.":                   new(time.Date(2027, 3, 1, 14, 46, 0, 0, time.UTC)),
		"usage limit, or try again at Mar 2nd, 2027 12:05 AM.": new(time.Date(2027, 3, 1, 23, 6, 0, 0, time.UTC)),
		"usage limit. Try again later.":                        nil,
	} {
		equal(t, message, codexRetryAt(message, now), want)
	}
}

func TestCodexSettingsLieBeneathOurRules(t *testing.T) {
	s := scriptedCodex(t, `cat "$CODEX_HOME/config.toml"`)
	s.MCP, s.Env = []string{"ours", "mcp"}, []string{"MINE=mine"}
	s.Settings = []byte(`{"approval_policy":"on-request","model":"other","project_doc_max_bytes":9,"model_context_window":1000,
		"web_search":"live","features":{"hooks":true,"view_image":false},
		"mcp_servers":{"runagent":{"command":"theirs","enabled":false},"docs":{"command":"docs"}},
		"shell_environment_policy":{"inherit":"none","include_only":["A"],"exclude":["B"],"set":{"HOME":"/x","MINE":"x","C":"c"}}}`)
	_, _, log := run(t, s)
	var c map[string]any
	if err := toml.Unmarshal([]byte(log), &c); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]any{
		"approval_policy": "never", "model": "m1", "project_doc_max_bytes": int64(0), "model_context_window": int64(1000),
		"web_search": "live", "features.hooks": false, "features.view_image": false,
		"mcp_servers.runagent.command": "ours", "mcp_servers.runagent.enabled": nil, "mcp_servers.docs.command": "docs",
		"shell_environment_policy.inherit": "all", "shell_environment_policy.include_only": nil,
		"shell_environment_policy.set.HOME": os.Getenv("HOME"), "shell_environment_policy.set.MINE": nil, "shell_environment_policy.set.C": "c",
	} {
		var got any = c
		for key := range strings.SplitSeq(path, ".") {
			got = got.(map[string]any)[key]
		}
		equal(t, path, got, want)
	}
}

func TestCodexUnusableSpecs(t *testing.T) {
	with := func(settings string) func(*Spec) { return func(s *Spec) { s.Settings = []byte(settings) } }
	for want, change := range map[string]func(*Spec){
		"needs a model":           func(s *Spec) { s.Model = "" },
		"no key and no login":     func(s *Spec) { s.PassEnv = nil },
		"npm install":             func(s *Spec) { s.Command = nil; t.Setenv("PATH", t.TempDir()) },
		"its key from MOCK_KEY":   with(`{"model_provider":"p","model_providers":{"p":{"env_key":"MOCK_KEY"}}}`),
		"model_instructions_file": with(`{"model_instructions_file":"x"}`),
		"settings.projects":       with(`{"projects":{}}`),
		"settings.sandbox_mode":   with(`{"sandbox_mode":"read-only"}`),
	} {
		s := scriptedCodex(t, "")
		change(&s)
		_, err := Describe(t.Context(), s)
		if setup, ok := errors.AsType[*SetupError](err); !ok || !strings.Contains(setup.Problem+setup.Fix, want) {
			t.Errorf("got %v, want a SetupError with %q", err, want)
		}
	}
	for _, id := range []string{"a name", "*", "--last", "01a2ae01-cbd7-7321-aad8-11d8dffd674b"} {
		s := scriptedCodex(t, "")
		write(t, s.State+"/codex-sessions/2027/01/01/rollout-a name--last.jsonl", "")
		s.Resume = id
		if _, err := Run(t.Context(), s); !errors.As(err, new(*SetupError)) {
			t.Errorf("resuming %q: %v", id, err)
		}
	}
}

func TestCodexRunNeverHoldsTheRefreshToken(t *testing.T) {
	authority := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "real-refresh has expired", http.StatusBadRequest)
	}))
	defer authority.Close()
	t.Setenv(codexRefreshVariable, authority.URL)
	const login = `{"tokens":{"access_token":"real-access","refresh_token":"real-refresh","account_id":"a"}}`
	path, home := filepath.Join(t.TempDir(), "auth.json"), t.TempDir()
	write(t, path, login)
	var in invocation
	if err := lendCodexLogin(path, home, &in); err != nil {
		t.Fatal(err)
	}
	equal(t, "the copy holds it", strings.Contains(read(t, home+"/auth.json"), "real-refresh"), false)
	lent, _ := readCodexLogin(home + "/auth.json")
	ask := func(token any) string {
		body := fmt.Sprintf(`{"grant_type":"refresh_token","refresh_token":%q}`, token)
		response, err := http.Post(strings.TrimPrefix(in.env[0], codexRefreshVariable+"="), "application/json", strings.NewReader(body))
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = response.Body.Close() }()
		answer, _ := io.ReadAll(response.Body)
		return fmt.Sprint(response.StatusCode, " ", strings.TrimSpace(string(answer)))
	}
	standIn := lent.table("tokens")["refresh_token"]
	equal(t, "with another token", ask("other"), "401 not this run's refresh token")
	equal(t, "a refusal", ask(standIn), "400 [redacted] has expired")
	equal(t, "the login after a refusal", read(t, path), login)
	write(t, path, strings.Replace(login, "real-access", "newer", 1))
	equal(t, "after the user's own refresh", ask(standIn), `200 {"access_token":"newer"}`)
	write(t, path, strings.Replace(login, `"a"`, `"b"`, 1))
	equal(t, "after a change of account", ask(standIn)[:3], "502")
	equal(t, "after", in.after(""), nil)
	_, err := os.Stat(home + "/auth.json")
	equal(t, "the copy is gone", errors.Is(err, os.ErrNotExist), true)
}
