// Package unprivileged is for tests of file permissions, which do not bind root.
package unprivileged

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// nobody is the user and group that a test gets in place of root.
const nobody = 65534

// Delegated runs a top-level test again as another user if this process is root's,
// and reports whether it did. The caller then has nothing left to do.
func Delegated(t *testing.T) bool {
	t.Helper()
	if os.Getuid() != 0 {
		return false
	}
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	// The other user can reach neither the test's binary nor its temporary folder.
	dir, err := os.MkdirTemp("", "unprivileged")
	must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	self, err := os.Executable()
	must(err)
	program, err := os.ReadFile(self)
	must(err)
	copied := filepath.Join(dir, "test")
	must(errors.Join(os.WriteFile(copied, program, 0o755), os.Chmod(dir, 0o777)))
	cmd := exec.Command(copied, "-test.run=^"+t.Name()+"$")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + dir, "GOCOVERDIR=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if out, err := cmd.CombinedOutput(); cmd.ProcessState == nil {
		t.Skipf("cannot run as another user than root: %v", err)
	} else if err != nil {
		t.Fatalf("%s%v", out, err)
	}
	return true
}
