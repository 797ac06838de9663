package testrepos

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestGitReadsTheRepository(t *testing.T) {
	program, err := exec.LookPath("git")
	if err != nil {
		t.Skip("git is not installed")
	}
	dir := filepath.Join(t.TempDir(), "new repo")
	if err := Create(dir, map[string]string{"a/é b.txt": "x", "a.sh": "#!/bin/sh\n", ".gitignore": "*.txt\n"}); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		"status --porcelain --branch --ignored": "## main",
		"log --format=%an,%ae":                  "Demo Lead,lead@example.invalid",
		"config --local --get-regexp ^user":     "user.name Demo Lead\nuser.email lead@example.invalid",
		"ls-files --format=%(objectmode)":       "100644\n100755\n100644",
		"fsck --strict":                         "",
	} {
		cmd := exec.Command(program, strings.Fields(args)...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + t.TempDir(), "PATH=" + filepath.Dir(program), "GIT_CONFIG_NOSYSTEM=1"}
		if out, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != want {
			t.Errorf("git %s: got %q, %v", args, out, err)
		}
	}
}

func TestCreateRefuses(t *testing.T) {
	dir := t.TempDir()
	if Create(filepath.Join(dir, "repo"), map[string]string{"../x": ""}) == nil {
		t.Error("took a path that leads outside")
	}
	if left, _ := os.ReadDir(dir); len(left) != 0 {
		t.Errorf("left %v", left)
	}
	if err := Create(dir, nil); err != nil {
		t.Fatal(err)
	}
	if Create(dir, nil) == nil {
		t.Error("made a repository over another")
	}
}
