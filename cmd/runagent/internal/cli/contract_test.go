package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runagent/runagent/testrepos"
)

func TestStdinMayComeBeforeItsDependency(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("XDG_STATE_HOME", filepath.Join(dir, "state"))
	t.Setenv("GIT_CONFIG_GLOBAL", filepath.Join(dir, "home", "gitconfig"))
	const terms = "goal: Work., write: {home: [src/**]}, criteria: [{id: c, text: It is.}]"
	if err := testrepos.Create(filepath.Join(dir, "home"), map[string]string{
		"gitconfig":              "[user]\nname = Lead\nemail = lead@example.invalid\n",
		"campaign/campaign.yaml": "{version: 1, repos: {home: .}, roles: {worker: {kind: worker, runner: command, command: [sh]}}}",
		"stdin":                  "{id: second, depends_on: [first], " + terms + "}",
		"first.yaml":             "{id: first, " + terms + "}",
	}); err != nil {
		t.Fatal(err)
	}
	t.Chdir(filepath.Join(dir, "home"))
	stdin, err := os.Open("stdin")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = stdin.Close() })
	var out strings.Builder
	a := &app{stdin: stdin, out: &printer{w: &out}, err: &printer{w: &out}}
	root := a.root()
	root.SetArgs([]string{"contract", "submit", "-", "first.yaml"})
	if err := root.ExecuteContext(t.Context()); err != nil || !strings.HasSuffix(out.String(), "first is proposed\nsecond is proposed\nnext: runagent contract accept first\n") {
		t.Errorf("%v\n%s", err, &out)
	}
}
