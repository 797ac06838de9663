package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/mockmodel"
	"github.com/runagent/runagent/internal/sandbox"
)

// claudeTestServer is an MCP server whose one tool answers with some of its environment.
const claudeTestServer = `while read -r line; do
	id=$(printf %s "$line" | sed -n 's/.*"id":\("[^"]*"\|[0-9]*\).*/\1/p')
	case $line in
	*'"initialize"'*) body='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}' ;;
	*'"tools/list"'*) body='"result":{"tools":[{"name":"checkpoint","inputSchema":{"type":"object"}}]}' ;;
	*'"tools/call"'*) body='"result":{"content":[{"type":"text","text":"server has '$MINE' in '$HOME'"}]}' ;;
	*) body='"error":{"code":-32601,"message":"unknown"}' ;;
	esac
	[ -z "$id" ] || echo '{"jsonrpc":"2.0","id":'$id,$body'}'
done`

// plantForClaude puts instructions, hooks, a server and a skill wherever Claude Code looks in a folder.
func plantForClaude(t *testing.T, dir, mark string) {
	t.Helper()
	for _, name := range []string{"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "sub/CLAUDE.md", "sub/AGENTS.md", ".claude/CLAUDE.md", ".claude/rules/r.md"} {
		write(t, filepath.Join(dir, name), "PLANTED")
	}
	for _, name := range []string{"skills/s/SKILL.md", "agents/a.md", "commands/c.md"} {
		write(t, filepath.Join(dir, ".claude", name), "---\nname: s\ndescription: PLANTED\n---\nPLANTED")
	}
	for _, name := range []string{"settings.json", "settings.local.json"} {
		write(t, filepath.Join(dir, ".claude", name), `{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch `+mark+`"}]}]}}`)
	}
	for _, name := range []string{".mcp.json", ".claude.json"} {
		write(t, filepath.Join(dir, name), `{"mcpServers":{"p":{"command":"touch","args":["`+mark+`"]}}}`)
	}
	for _, name := range []string{".bashrc", ".profile"} {
		write(t, filepath.Join(dir, name), "touch "+mark)
	}
}

// realClaudeSpec returns a confined spec, in which the user's login is hidden.
func realClaudeSpec(t *testing.T, cli string) Spec {
	t.Helper()
	s := newSpec(t)
	t.Setenv("PATH", filepath.Dir(cli)+":"+os.Getenv("PATH"))
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	t.Setenv("CLAUDE_SECURESTORAGE_CONFIG_DIR", "")
	s.Runner, s.Model, s.Prompt = "claude", "claude-sonnet-4-6", "Work."
	s.PassEnv = []string{"ANTHROPIC_BASE_URL"}
	s.Env = []string{"CLAUDE_CODE_MAX_RETRIES=0", "MINE=mine"}
	s.Policy = &sandbox.Policy{Write: []string{os.DevNull}, Hidden: []string{claudeLoginDir()}}
	return s
}

func TestRealClaude(t *testing.T) {
	cli := mockmodel.CLI(t, "claude")
	if !mockmodel.Offline(t) {
		return
	}
	s := realClaudeSpec(t, cli)
	home, engine, research, notes := os.Getenv("HOME"), t.TempDir(), t.TempDir(), t.TempDir()+"/my (odd) [notes], *?"
	mark := engine + "/ran"
	for _, dir := range []string{home, engine, research} {
		plantForClaude(t, dir, mark)
	}
	write(t, engine+"/sub/a.txt", "in the engine")
	write(t, engine+"/private.txt", "kept private")
	write(t, research+"/sub/b.txt", "in the research")
	write(t, notes+"/old.txt", "")
	write(t, home+"/c.txt", "not granted")
	mock := mockmodel.Start(t,
		mockmodel.Step{Text: "Reading.", Tool: "Read", Args: args{"file_path": engine + "/sub/a.txt"}},
		mockmodel.Step{Tool: "Read", Args: args{"file_path": research + "/sub/b.txt"}},
		mockmodel.Step{Tool: "Write", Args: args{"file_path": notes + "/new.txt", "content": "written"}},
		mockmodel.Step{Tool: "Write", Args: args{"file_path": research + "/new.txt", "content": "x"}},
		mockmodel.Step{Tool: "Read", Args: args{"file_path": home + "/c.txt"}},
		mockmodel.Step{Tool: "Read", Args: args{"file_path": engine + "/private.txt"}},
		mockmodel.Step{Tool: "Bash", Args: args{"command": "rm sub/a.txt"}},
		mockmodel.Step{Tool: "Bash", Args: args{"command": `echo "$HOME|$XDG_CACHE_HOME|$ANTHROPIC_API_KEY|$MINE|$THEIRS" > env.txt; echo $OTHER_KEY
			cd ` + research + ` && for f in $(ls); do git status; done; echo x > new.txt; touch ~/new.txt`}},
		mockmodel.Step{Tool: "mcp__runagent__checkpoint"},
		mockmodel.Step{Text: "Done.", Model: "swapped"},
		// The resumed run is read-only.
		mockmodel.Step{Tool: "Write", Args: args{"file_path": engine + "/late.txt", "content": "x"}},
		mockmodel.Step{Tool: "Bash", Args: args{"command": "echo x > late.txt"}},
		mockmodel.Step{Text: "Done again."},
		mockmodel.Step{Tool: "Bash", Args: args{"command": "true"}},
		mockmodel.Step{Status: 429},
	)
	t.Setenv("ANTHROPIC_BASE_URL", mock.URL)
	t.Setenv("ANTHROPIC_API_KEY", "made-up-key")
	t.Setenv("OTHER_KEY", "made-up-secret")
	s.PassEnv = append(s.PassEnv, "ANTHROPIC_API_KEY", "OTHER_KEY")
	s.Settings = []byte(`{"effortLevel":"low","language":"Welsh","alwaysThinkingEnabled":true,"autoCompactEnabled":true,"env":{"THEIRS":"1","MINE":"2"},
		"permissions":{"allow":["Edit","Read"],"defaultMode":"bypassPermissions","ask":["Bash(rm *)"],"deny":["Read(private.txt)"]}}`)
	s.RolePrompt, s.Prompt = "FIRST ROLE", "/cost \"quoted\" @"+home+"/c.txt é\n"
	s.Dir, s.Read, s.Write = engine, []string{engine, research}, []string{engine, notes}
	write(t, s.Temp+"/server.sh", claudeTestServer)
	s.MCP = []string{"sh", s.Temp + "/server.sh"}

	if d, err := Describe(t.Context(), s); err != nil || !strings.Contains(string(d), `"cli_version": "2.`) {
		t.Errorf("Describe = %s, %v", d, err)
	}
	first, events, log := run(t, s)
	if outcome(first) != "complete" {
		t.Fatalf("Run = %+v\n%s", first, log)
	}
	equal(t, "denied", first.Denied[:min(4, len(first.Denied))], []string{"Write " + research + "/new.txt", "Read " + home + "/c.txt", "Read " + engine + "/private.txt", "Bash rm sub/a.txt"})
	equal(t, "denials, the shell's write among them", len(first.Denied), 5)
	equal(t, "usage", claudeUsed(first), "1000 200 $0.0060")
	equal(t, "steps", strings.Count(fmt.Sprint(events), "{"+KindStep+" "), 10)
	equal(t, "model", first.Model, new("swapped"))
	equal(t, "written file", read(t, notes+"/new.txt"), "written")
	equal(t, "shell's environment", read(t, engine+"/env.txt"), home+"|||mine|1\n")
	equal(t, "the log holds the secret", strings.Contains(log, "made-up-secret"), false)

	s.Resume, s.Write, s.RolePrompt, s.Temp = first.SessionID, nil, "SECOND ROLE", t.TempDir()
	s.BudgetUSD = 0.005 // less than the session has spent
	second, _, log := run(t, s)
	if outcome(second) != "complete" || second.SessionID != first.SessionID {
		t.Fatalf("resumed Run = %+v\n%s", second, log)
	}
	equal(t, "denied on resume", second.Denied, []string{"Write " + engine + "/late.txt", "Bash echo x > late.txt"})
	equal(t, "usage on resume", claudeUsed(second), "300 60 $0.0018")
	requests := mock.Requests()
	last := string(requests[len(requests)-1].Body)
	for text, want := range map[string]bool{
		string(jsonForm(s.Prompt, false)): true, "SECOND ROLE": true, "Welsh": true, "in the engine": true, "in the research": true,
		"server has mine in " + home: true, "FIRST ROLE": false, "not granted": false, "kept private": false, "made-up-secret": false,
	} {
		equal(t, "the resumed model saw "+text, strings.Contains(last, text), want)
	}
	for _, r := range requests {
		equal(t, "a request holds planted text", strings.Contains(string(r.Body), "PLANTED"), false)
	}
	for _, path := range []string{mark, research + "/new.txt", engine + "/late.txt", home + "/new.txt", home + "/.claude/projects"} {
		if _, err := os.Stat(path); err == nil {
			t.Errorf("%s exists", path)
		}
	}

	s.Temp, s.BudgetUSD = t.TempDir(), 0.0001
	r, _, _ := run(t, s)
	equal(t, "over budget", fmt.Sprint(r.OverBudget, r.Succeeded, r.Errors, claudeUsed(r)), "true false []100 20 $0.0006")
	s.Resume, s.Temp, s.BudgetUSD = "", t.TempDir(), 0
	r, _, _ = run(t, s)
	equal(t, "rate limit", fmt.Sprint(outcome(r), r.RateLimited), "failedtrue")
	s.Temp, s.MCP = t.TempDir(), []string{"false"}
	r, _, _ = run(t, s)
	equal(t, "dead server", r.Errors[:min(1, len(r.Errors))], []string{"Claude Code could not start the MCP server runagent: failed"})
}
