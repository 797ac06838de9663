package campaign

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/core/config"
)

func TestOfferedServersAreValidOnceUncommented(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", t.TempDir())
	const file = "\uFEFF" + `{"mcpServers": {
		"db": {"type": "stdio", "command": "npx", "args": ["db", "a\u0085b"], "env": {"DB_PASSWORD": "made-up-1", "MODE": "read"}, "timeout": 5},
		"docs": {"type": "http", "url": "https://docs.example/mcp", "headers": {"Authorization": "Bearer made-up-2"}},
		"old\n": {"command": "x"}, "keyed": {"command": "x", "args": ["--api-key", "made-up-3"]}, "runagent": {"command": "runagent"}}}`
	if err := os.WriteFile(filepath.Join(dir, ".mcp.json"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	if lines := offeredServers(t.Context(), dir); lines != nil {
		t.Errorf("a file that is not committed gave %q", lines)
	}
	commit := "git init -q && git add . && git -c user.name=t -c user.email=t@example.invalid commit -qm Servers"
	if out, err := exec.Command("sh", "-c", `cd "$0" && `+commit, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	lines := offeredServers(t.Context(), dir)
	if all := strings.Join(lines, "\n"); strings.Contains(all, "made-up") || strings.Count(all, "is left out") != 2 {
		t.Fatalf("offered:\n%s", all)
	}
	text := "version: 1\nrepos: {it: .}\nroles:\n  worker:\n    kind: worker\n    runner: claude\n"
	for _, line := range lines[1:] {
		text += "    " + strings.TrimPrefix(line, "# ") + "\n"
	}
	cfg, _, err := config.Parse(dir, "", strings.NewReader(text))
	role := cfg.Roles["worker"]
	if err != nil || strings.Join(role.Env, " ") != "DB_PASSWORD DOCS_AUTHORIZATION" || role.MCPServers["db"].Args[1] != "a\u0085b" {
		t.Errorf("%v: %+v from\n%s", err, role, text)
	}
}
