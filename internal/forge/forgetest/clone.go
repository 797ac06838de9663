package forgetest

import (
	"os"
	"os/exec"
	"testing"
)

// clone copies the folder source, which Traffic does not see, and points the copy at the forge. The token comes
// from a credential helper, as a header would be sent beside the one that a program under test brings for a push.
func clone(t testing.TB, w World, program, source, repo, dir string) {
	t.Helper()
	helper := "!f() { echo username=outsider; echo password=" + w.Token("outsider") + "; }; f"
	for _, args := range [][]string{
		{"clone", "--quiet", "--no-local", "--branch=main", "--config", "credential." + w.URL() + ".helper=" + helper, source, dir},
		{"-C", dir, "remote", "set-url", "origin", w.URL() + "/" + repo + ".git"},
	} {
		cmd := exec.Command(program, args...)
		cmd.Env = []string{"PATH=/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull}
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("clone %s: %v\n%s", repo, err, out)
		}
	}
}
