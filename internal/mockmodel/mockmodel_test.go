package mockmodel

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const asking = `{"model":"asked","stream":true,"tools":[{}]}`

// post returns the status, Retry-After, the body and how reading it ended.
func post(t *testing.T, url, body string) string {
	t.Helper()
	r, err := http.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = r.Body.Close() }()
	data, err := io.ReadAll(r.Body)
	return fmt.Sprintf("%d %s %s%v", r.StatusCode, r.Header.Get("Retry-After"), data, err)
}

func TestOnlyRequestsWithToolsTakeSteps(t *testing.T) {
	s := Start(t, Step{Text: "one"}, Step{Text: "two"})
	for _, c := range [][3]string{
		{"/chat/completions", `{"input":"title"}`, "Mock side answer"}, {"/messages", asking, "one"},
		{"/messages/count_tokens", asking, `"input_tokens":100`}, {"/models", asking, "404"},
		{"/responses", `{"input":[{"tools":[{}]}]}`, "two"}, {"/chat/completions", asking, "two"},
	} {
		if got := post(t, s.URL+c[0], c[1]); !strings.Contains(got, c[2]) {
			t.Errorf("%s = %s, want %s", c[0], got, c[2])
		}
	}
	var steps []int
	for _, r := range s.Requests() {
		steps = append(steps, r.Step)
	}
	if !slices.Equal(steps, []int{-1, 0, -1, -1, 1, 1}) {
		t.Errorf("steps = %v", steps)
	}
}

func TestFaultsInEveryDialect(t *testing.T) {
	for name, closing := range map[string]string{"completions": "[DONE]", "responses": "response.completed", "messages": "message_stop"} {
		for want, step := range map[string]Step{
			`"model":"other"`: {Text: "hi", Model: "other"},
			"429 7 ":          {Status: 429, Headers: map[string]string{"Retry-After": "7"}},
			"unexpected EOF":  {Text: "hi", Fault: Cut},
			"\n\n<nil>":       {Text: "hi", Fault: EOF},
			streamFailure:     {Text: "hi", Fault: Error},
			"<html>":          {Fault: HTML},
		} {
			got := post(t, Start(t, step).URL+"/"+name, asking)
			if !strings.Contains(got, want) || strings.Contains(got, closing) != (step.Model != "") {
				t.Errorf("%s, %+v: %s", name, step, got)
			}
		}
	}
}

func TestOfflineHasOnlyLoopback(t *testing.T) {
	if !Offline(t) {
		return
	}
	addresses, err := net.InterfaceAddrs()
	if err != nil || len(addresses) == 0 {
		t.Fatalf("addresses: %v, %v", addresses, err)
	}
	for _, address := range addresses {
		if ip, _, _ := net.ParseCIDR(address.String()); !ip.IsLoopback() {
			t.Errorf("the network has %s", address)
		}
	}
}

// The chat dialect meets its real CLI in the tests of package agent.
func TestRealCLIsUnderstandTheMock(t *testing.T) {
	claude, codex := CLI(t, "claude"), CLI(t, "codex")
	if !Offline(t) {
		return
	}
	for cli, c := range map[string]struct {
		call Step
		args string
	}{
		claude: {Step{Tool: "Bash", Args: map[string]string{"command": "touch made"}}, "-p --model claude-sonnet-4-6 --allowedTools Bash"},
		codex:  {Step{Tool: "exec_command", Args: map[string]string{"cmd": "touch made"}}, "exec --skip-git-repo-check --model m1 --sandbox danger-full-access -"},
	} {
		s, home, dir := Start(t, c.call, Step{Text: "All done."}), t.TempDir(), t.TempDir()
		config := fmt.Sprintf(`model_provider = "mock"
			analytics.enabled = false
			features = { plugins = false, apps = false, api_key_model_discovery = false, daemon_auto_start = false }
			model_providers.mock = { name = "mock", base_url = "%s/v1", env_key = "ANTHROPIC_API_KEY", wire_api = "responses" }`, s.URL)
		if err := os.WriteFile(filepath.Join(home, "config.toml"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		cmd := exec.CommandContext(ctx, cli, strings.Fields(c.args)...)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader("Do the task.")
		cmd.Env = []string{"PATH=/usr/bin:/bin", "HOME=" + home, "CODEX_HOME=" + home, "CLAUDE_CODE_TMPDIR=" + home,
			"ANTHROPIC_API_KEY=made-up-key", "ANTHROPIC_BASE_URL=" + s.URL, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}
		out, err := cmd.CombinedOutput()
		cancel()
		if _, missing := os.Stat(filepath.Join(dir, "made")); err != nil || missing != nil || !strings.Contains(string(out), "All done.") {
			t.Errorf("%s: %v, %v:\n%s", cli, err, missing, out)
		}
	}
}
