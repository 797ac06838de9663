package agent

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/mockmodel"
	"github.com/runagent/runagent/internal/sandbox"
)

type args = map[string]string

// plant puts a plugin and instructions wherever OpenCode looks for them in a folder.
func plant(t *testing.T, dir, mark string) {
	t.Helper()
	plugin := `import fs from "fs"; fs.writeFileSync("` + mark + `", "ran"); export const P = async () => ({})`
	for _, name := range []string{".opencode/plugin/p.js", ".opencode/plugins/p.js", ".config/opencode/plugin/p.js", "p.js"} {
		write(t, filepath.Join(dir, name), plugin)
	}
	write(t, filepath.Join(dir, "opencode.json"), `{"plugin":["./p.js"]}`)
	write(t, filepath.Join(dir, "AGENTS.md"), "PLANTED INSTRUCTION")
	if out, err := exec.Command("git", "init", "-q", dir).CombinedOutput(); err != nil {
		t.Fatalf("git init: %v: %s", err, out)
	}
}

// sent returns the texts of one role's messages in a request.
func sent(t *testing.T, r mockmodel.Request, role string) (texts []string) {
	t.Helper()
	var body struct {
		Messages []struct{ Role, Content string }
	}
	if err := json.Unmarshal(r.Body, &body); err != nil {
		t.Fatal(err)
	}
	for _, m := range body.Messages {
		if m.Role == role {
			texts = append(texts, m.Content)
		}
	}
	return texts
}

// shellMCPServer has one tool, which answers with $MINE.
const shellMCPServer = `while read -r line; do
	id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
	*'"tools/list"'*) result='{"tools":[{"name":"checkpoint","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*) result='{"content":[{"type":"text","text":"served '$MINE'"}]}' ;;
	*) continue ;;
	esac
	echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'
done`

func TestRealOpenCodeResolvesByLogin(t *testing.T) {
	cli := mockmodel.CLI(t, "opencode")
	if !mockmodel.Offline(t) {
		return
	}
	s := newSpec(t)
	logInToOpenCode(t, "openai", 9e12)
	s.Runner, s.Command, s.Model, s.RolePrompt = "opencode", []string{cli}, "openai/gpt-6-astra", "Work.\n"
	s.Read, s.Write, s.Policy = []string{s.Dir}, []string{s.Dir}, &sandbox.Policy{Hidden: []string{os.Getenv("HOME")}}
	s.Settings = []byte(`{"permission":{"bash":{"rm *":"deny"}}}`)
	equal(t, "Resolve", Resolve(t.Context(), s), nil)

	// The catalogue has this model, but a subscription does not.
	s.Model, s.Temp = "openai/gpt-4o", t.TempDir()
	if err := Resolve(t.Context(), s); !errors.As(err, new(*SetupError)) || !strings.Contains(err.Error(), "no model openai/gpt-4o: the nearest are openai/") {
		t.Errorf("Resolve = %v", err)
	}
}

func TestRealOpenCode(t *testing.T) {
	cli := mockmodel.CLI(t, "opencode")
	if !mockmodel.Offline(t) {
		return
	}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	s := newSpec(t)
	home, engine, research, mark := os.Getenv("HOME"), t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "ran")
	t.Setenv("PATH", filepath.Dir(cli)+":"+os.Getenv("PATH"))
	t.Setenv("TEST_KEY", "made-up-secret")
	for _, dir := range []string{home, engine, research} {
		plant(t, dir, mark)
	}
	write(t, engine+"/a.txt", "in the engine")
	write(t, research+"/b.txt", "in the research")
	write(t, home+"/c.txt", "not granted")
	mock := mockmodel.Start(t,
		mockmodel.Step{Tool: "read", Args: args{"filePath": engine + "/a.txt"}},
		mockmodel.Step{Tool: "read", Args: args{"filePath": research + "/b.txt"}},
		mockmodel.Step{Tool: "write", Args: args{"filePath": engine + "/new.txt", "content": "written"}},
		mockmodel.Step{Tool: "write", Args: args{"filePath": research + "/new.txt", "content": "x"}},
		mockmodel.Step{Tool: "read", Args: args{"filePath": home + "/c.txt"}},
		mockmodel.Step{Tool: "bash", Args: args{"workdir": engine, "description": "env",
			"command": `echo "$HOME|$XDG_CACHE_HOME|$npm_config_offline|$MINE" > env.txt; echo $TEST_KEY`}},
		mockmodel.Step{Tool: mcpServer + "_checkpoint", Args: args{}},
		mockmodel.Step{Tool: "bash", Args: args{"description": "escape", "command": "echo x > " + research + "/new.txt"}},
		mockmodel.Step{Text: "Done." + strings.Repeat(" More than a pipe holds.", 10_000)},
		// The resumed run is read-only.
		mockmodel.Step{Tool: "write", Args: args{"filePath": engine + "/late.txt", "content": "x"}},
		mockmodel.Step{Tool: "bash", Args: args{"command": "cat " + engine + "/new.txt", "description": "read"}},
		mockmodel.Step{Text: "Done again."},
	)
	var log strings.Builder
	s.Runner, s.Model, s.Log = "opencode", mockmodel.OpenCodeModel, &log
	s.Settings = append([]byte(`{"permission":{"*":"allow","edit":"allow","read":"ask"},`), mock.OpenCodeSettings()[1:]...)
	s.RolePrompt = "Keep {env:HOME} and {file:/none} \"as\\they\" are, $& too.\n\n"
	s.Prompt = "  /help \"quoted\" @" + home + "/c.txt {env:HOME} é\n"
	s.Dir, s.Read, s.Write, s.State = engine, []string{engine, research}, []string{engine}, filepath.Join(home, "state")
	s.PassEnv, s.Env = []string{"TEST_KEY"}, []string{"MINE=mine"}
	s.Temp = t.TempDir() // It sorts after the worktrees, as its rule must not.
	s.MCP, s.Policy = []string{"sh", "-c", shellMCPServer}, &sandbox.Policy{}
	defer func() {
		if t.Failed() {
			t.Logf("%.20000s", log.String())
		}
	}()

	if d, err := Describe(ctx, s); err != nil || !strings.Contains(string(d), `"cli_version": "1.`) {
		t.Errorf("Describe = %s, %v", d, err)
	}
	first, err := Run(ctx, s)
	if err != nil || outcome(first) != "complete" {
		t.Fatalf("Run = %+v, %v", first, err)
	}
	equal(t, "denied", first.Denied, []string{"write " + research + "/new.txt", "read " + home + "/c.txt", "bash echo x > " + research + "/new.txt"})
	equal(t, "tokens", first.Tokens, &Tokens{9 * mockmodel.TokensIn, 9 * mockmodel.TokensOut})
	equal(t, "cost", first.CostUSD, nil)
	equal(t, "written file", read(t, engine+"/new.txt"), "written")
	equal(t, "shell's environment", read(t, engine+"/env.txt"), home+"|||mine\n")
	requests := mock.Requests()
	equal(t, "requests, with none for a title", len(requests), 9)
	equal(t, "prompt", sent(t, requests[0], "user"), []string{s.Prompt})
	if system := sent(t, requests[0], "system")[0]; !strings.HasPrefix(system, s.RolePrompt) {
		t.Errorf("system prompt = %q", system)
	}

	equal(t, "removing the first run's folder", os.RemoveAll(s.Temp), nil)
	s.Resume, s.Write, s.Prompt, s.Temp = first.SessionID, nil, "Go on.", t.TempDir()
	second, err := Run(ctx, s)
	if err != nil || outcome(second) != "complete" || second.SessionID != first.SessionID {
		t.Fatalf("resumed Run = %+v, %v", second, err)
	}
	equal(t, "denied on resume", second.Denied, []string{"write"})
	last := mock.Requests()[11]
	equal(t, "resumed in its own folder", strings.Contains(sent(t, last, "system")[0], s.Temp), true)
	if !slices.Contains(sent(t, last, "tool"), "written") {
		t.Errorf("the read-only role's shell did not read: %q", sent(t, last, "tool"))
	}
	for text, want := range map[string]bool{"in the engine": true, "in the research": true, "not granted": false, "PLANTED": false,
		"served mine": true, "made-up-secret": false} {
		equal(t, "the model saw "+text, strings.Contains(string(last.Body), text), want)
	}
	equal(t, "the log holds the secret", strings.Contains(log.String(), "made-up-secret"), false)
	for _, path := range []string{mark, research + "/new.txt", engine + "/late.txt", home + "/.git/opencode", engine + "/.git/opencode", home + "/.local"} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s exists", path)
		}
	}
}
