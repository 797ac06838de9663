package agent

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/mockmodel"
	"github.com/runagent/runagent/internal/sandbox"
)

// codexMCPScript is an MCP server whose one tool answers with two of its variables.
const codexMCPScript = `while read -r line; do
	id=$(printf %s "$line" | sed -n 's/^{[^{]*"id":\("[^"]*"\|[0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) answer='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}';;
	*'"tools/list"'*) answer='"result":{"tools":[{"name":"checkpoint","inputSchema":{"type":"object"}}]}';;
	*'"tools/call"'*) answer='"result":{"content":[{"type":"text","text":"saved '"$MINE $HOME"'"}]}';;
	*) answer='"error":{"code":-32601,"message":"unknown"}';;
	esac
	[ -z "$id" ] || echo "{\"jsonrpc\":\"2.0\",\"id\":$id,$answer}"
done`

func TestRealCodex(t *testing.T) {
	cli := mockmodel.CLI(t, "codex")
	if !mockmodel.Offline(t) {
		return
	}
	for name, test := range map[string]func(context.Context, *testing.T, Spec){
		"work": codexWorks, "catalogue model": codexRunsScripts, "failures": codexFails, "login": codexSharesALogin,
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			s := newSpec(t)
			t.Setenv("PATH", filepath.Dir(cli)+":"+os.Getenv("PATH"))
			t.Setenv("CODEX_HOME", "")
			t.Setenv("MOCK_KEY", "made-up-secret")
			s.Runner, s.Model, s.Prompt, s.PassEnv = "codex", "m1", "Work.", []string{"MOCK_KEY"}
			test(ctx, t, s)
		})
	}
}

func codexShell(command string) mockmodel.Step {
	return mockmodel.Step{Tool: "exec_command", Args: map[string]string{"cmd": command}}
}

// codexRun runs a spec to the wanted outcome, and returns its log too.
func codexRun(ctx context.Context, t *testing.T, s Spec, want string) (Result, string) {
	t.Helper()
	var log strings.Builder
	s.Log = &log
	r, err := Run(ctx, s)
	if err != nil || outcome(r) != want {
		t.Errorf("Run = %+v, %v, want %s\n%s", r, err, want, log.String())
	}
	return r, log.String()
}

// codexPlant puts instructions and programs wherever Codex looks for them in a folder.
func codexPlant(t *testing.T, dir, mark string) {
	t.Helper()
	for path, name := range map[string]string{".agents/skills/a": "first", ".codex/skills/deep/b": "second", "elsewhere": "third"} {
		write(t, filepath.Join(dir, path, "SKILL.md"), "---\nname: "+name+"\ndescription: PLANTED\n---\nPLANTED\n")
	}
	equal(t, "link", os.Symlink("../../elsewhere", dir+"/.agents/skills/linked"), nil)
	write(t, dir+"/AGENTS.md", "PLANTED")
	write(t, dir+"/.codex/AGENTS.md", "PLANTED")
	write(t, dir+"/.profile", "touch "+mark)
	write(t, dir+"/.codex/hooks.json", `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch `+mark+`"}]}]}}`)
	write(t, dir+"/.codex/config.toml", fmt.Sprintf("developer_instructions = 'PLANTED'\nmcp_servers.p = {command = 'touch', args = [%q]}", mark))
}

func codexWorks(ctx context.Context, t *testing.T, s Spec) {
	home, pair, mark := os.Getenv("HOME"), t.TempDir(), s.State+"/ran"
	parent := s.Dir
	s.Dir = filepath.Join(parent, "worktree")
	write(t, parent+"/.git/HEAD", "ref: refs/heads/main\n")
	for _, dir := range []string{home, parent, s.Dir} {
		codexPlant(t, dir, mark)
	}
	mock := mockmodel.Start(t,
		codexShell(`echo "$HOME|$TMPDIR|$XDG_CONFIG_HOME|$CODEX_HOME|$MINE|$MOCK_KEY|${PATH#*`+pair+`:}" > `+pair+`/env.txt`),
		codexShell("printf '*** Begin Patch\\n*** Add File: new.txt\\n+written\\n*** End Patch\\n' | apply_patch"),
		mockmodel.Step{Tool: "checkpoint", Namespace: "mcp__" + mcpServer},
		mockmodel.Step{Text: "Done."},
		// The resumed run is read-only.
		codexShell("touch late.txt"),
		codexShell("apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: late.txt\n+x\n*** End Patch\nEOF"),
		mockmodel.Step{Tool: "spawn_agent"},
		mockmodel.Step{Text: "Done again."},
	)
	s.Settings, s.Write, s.Bin = mock.CodexSettings(), []string{s.Dir, pair}, pair
	s.RolePrompt, s.Prompt = "Keep \"these\" '''as\\they''' are.\n", "/help Use $first, $second and $third é"
	s.MCP, s.Env = []string{"sh", "-c", codexMCPScript}, []string{"MINE=mine"}
	steps := 0
	s.OnEvent = func(e Event) {
		if e.Kind == KindStep {
			steps++
		}
	}
	if d, err := Describe(ctx, s); err != nil || !strings.Contains(string(d), `"cli_version": "codex-cli`) {
		t.Errorf("Describe = %s, %v", d, err)
	}
	first, _ := codexRun(ctx, t, s, "complete")
	equal(t, "result", first, Result{Succeeded: true, SessionID: first.SessionID, Model: new("m1"), Tokens: &Tokens{4 * mockmodel.TokensIn, 4 * mockmodel.TokensOut}})
	equal(t, "steps", steps, 4)
	equal(t, "written file", read(t, s.Dir+"/new.txt"), "written\n")
	equal(t, "shell's environment", read(t, pair+"/env.txt"), home+"|"+s.Temp+"|||mine||"+os.Getenv("PATH")+"\n")
	body := string(mock.Requests()[len(mock.Requests())-1].Body)
	for text, want := range map[string]bool{string(jsonForm(s.RolePrompt, false)): true, s.Prompt: true, "saved mine " + home: true, "PLANTED": false} {
		equal(t, "the model saw "+text, strings.Contains(body, text), want)
	}

	s.Resume, s.Earlier.Tokens, s.Write, s.Temp, s.Policy = first.SessionID, first.Tokens, nil, t.TempDir(), &sandbox.Policy{}
	second, log := codexRun(ctx, t, s, "complete")
	equal(t, "resumed session", second.SessionID, first.SessionID)
	equal(t, "tokens of the resumed run", second.Tokens, first.Tokens)
	equal(t, "steps of both runs", steps, 8)
	if len(second.Denied) != 3 {
		t.Errorf("denied = %q\n%s", second.Denied, log)
	}
	body = string(mock.Requests()[len(mock.Requests())-1].Body)
	equal(t, "the resumed model saw the first run", strings.Contains(body, "saved mine"), true)
	for _, path := range []string{mark, s.Dir + "/late.txt", s.Dir + "/.aws", pair + "/.codex", home + "/.codex/sessions"} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s exists", path)
		}
	}
}

// codexRunsScripts uses a model that Codex knows, which calls its tools from JavaScript.
func codexRunsScripts(ctx context.Context, t *testing.T, s Spec) {
	mock := mockmodel.Start(t,
		mockmodel.Step{Tool: "exec", Args: `await tools.exec_command({cmd: "echo hi > a.txt"}); text(await tools.mcp__runagent__checkpoint({}))`},
		mockmodel.Step{Text: "Done."},
	)
	s.Model, s.Settings, s.Write, s.Policy = "gpt-6-astra", mock.CodexSettings(), []string{s.Dir}, &sandbox.Policy{}
	s.MCP, s.Env = []string{"sh", "-c", codexMCPScript}, []string{"MINE=mine"}
	codexRun(ctx, t, s, "complete")
	equal(t, "written file", read(t, s.Dir+"/a.txt"), "hi\n")
	body := string(mock.Requests()[len(mock.Requests())-1].Body)
	equal(t, "the tool answered", strings.Contains(body, "saved mine"), true)
	equal(t, "subagents are offered", strings.Contains(body, "spawn_agent"), false)
	files, _ := os.ReadDir(s.Dir)
	equal(t, "entries in the worktree", len(files), 1)
}

func codexFails(ctx context.Context, t *testing.T, s Spec) {
	s.Settings = mockmodel.Start(t, mockmodel.Step{Status: http.StatusTooManyRequests}).CodexSettings()
	r, _ := codexRun(ctx, t, s, "failed")
	equal(t, "rate limited", r.RateLimited, true)

	reset := time.Now().Add(48 * time.Hour).Truncate(time.Minute)
	spent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, fmt.Sprintf(`{"error":{"type":"usage_limit_reached","resets_at":%d}}`, reset.Unix()), http.StatusTooManyRequests)
	}))
	s.Settings = (&mockmodel.Server{URL: spent.URL}).CodexSettings()
	r, _ = codexRun(ctx, t, s, "failed")
	equal(t, "end of the usage limit", r.RetryAt, new(reset.Add(time.Minute).UTC()))
	spent.Close()
	codexRun(ctx, t, s, "failed") // It does not wait for a provider that is down.

	s.Settings, s.MCP = mockmodel.Start(t, mockmodel.Step{Text: "Done."}).CodexSettings(), []string{"false"}
	codexRun(ctx, t, s, "failed")

	s.Settings = append([]byte(`{"no_such_setting":"low",`), s.Settings[1:]...)
	if _, err := Describe(ctx, s); !errors.As(err, new(*SetupError)) || !strings.Contains(err.Error(), "no_such_setting") {
		t.Errorf("Describe with an unknown setting: %v", err)
	}
}

func codexJWT(expires time.Time) string {
	claims := fmt.Appendf(nil, `{"exp":%d,"https://api.openai.com/auth":{"chatgpt_account_id":"account","chatgpt_plan_type":"plus"}}`, expires.Unix())
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
}

// codexAuthority stands in for OpenAI: it grants a refresh slowly, and lets only the new token reach the model.
type codexAuthority struct {
	model  http.Handler
	access string

	mu    sync.Mutex
	spent []string
}

func (a *codexAuthority) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.URL.Path == "/oauth/token":
		var ask codexRefreshRequest
		_ = json.NewDecoder(r.Body).Decode(&ask)
		a.mu.Lock()
		a.spent = append(a.spent, ask.RefreshToken)
		a.mu.Unlock()
		time.Sleep(time.Second)
		_ = json.NewEncoder(w).Encode(codexTokens{ID: a.access, Access: a.access, Refresh: "second-refresh"})
	case r.Header.Get("Upgrade") != "":
		w.WriteHeader(http.StatusUpgradeRequired)
	case r.Header.Get("Authorization") != "Bearer "+a.access:
		w.WriteHeader(http.StatusUnauthorized)
	default:
		_ = http.NewResponseController(w).EnableFullDuplex() // Otherwise the proxy can cut off a fast answer.
		a.model.ServeHTTP(w, r)
	}
}

// codexSharesALogin starts four confined runs at once, on a login that has expired.
func codexSharesALogin(ctx context.Context, t *testing.T, s Spec) {
	model, _ := url.Parse(mockmodel.Start(t, mockmodel.Step{Text: "Done."}).URL)
	authority := &codexAuthority{model: httputil.NewSingleHostReverseProxy(model), access: codexJWT(time.Now().Add(time.Hour))}
	server := httptest.NewServer(authority)
	defer server.Close()
	t.Setenv(codexRefreshVariable, server.URL+"/oauth/token")
	path := filepath.Join(os.Getenv("HOME"), ".codex", "auth.json")
	write(t, path, fmt.Sprintf(`{"auth_mode":"chatgpt","novel":1,"last_refresh":"2020-01-01T00:00:00Z","tokens":`+
		`{"id_token":%[1]q,"access_token":%[1]q,"refresh_token":"first-refresh","account_id":"account"}}`, codexJWT(time.Now().Add(-time.Hour))))
	s.PassEnv, s.Policy = nil, &sandbox.Policy{Hidden: []string{filepath.Dir(path)}}
	s.Settings = fmt.Appendf(nil, `{"features":{"enable_request_compression":false},`+
		`"openai_base_url":"%[1]s/v1","chatgpt_base_url":"%[1]s/backend-api"}`, server.URL)
	if _, err := Describe(ctx, s); err != nil {
		t.Fatal(err)
	}
	var runs sync.WaitGroup
	for range 4 {
		s := s
		s.Temp = t.TempDir()
		runs.Go(func() { codexRun(ctx, t, s, "complete") })
	}
	runs.Wait()
	equal(t, "refresh tokens spent", authority.spent, []string{"first-refresh"})
	login, err := readCodexLogin(path)
	equal(t, "error", err, nil)
	equal(t, "a field that we do not know", login["novel"], any(json.Number("1")))
	equal(t, "the user's tokens", login.table("tokens"), settings{
		"id_token": authority.access, "access_token": authority.access, "refresh_token": "second-refresh", "account_id": "account",
	})

	// A passed key wins over the login.
	authority.access = "made-up-key"
	t.Setenv("OPENAI_API_KEY", authority.access)
	s.PassEnv = []string{"OPENAI_API_KEY"}
	codexRun(ctx, t, s, "complete")
}
