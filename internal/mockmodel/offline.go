package mockmodel

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"
)

const (
	clisVariable    = "RUNAGENT_TEST_CLIS"
	offlineVariable = "RUNAGENT_TEST_OFFLINE"
)

// CLI returns the path of a real CLI in the folder that RUNAGENT_TEST_CLIS names, or skips the test.
func CLI(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv(clisVariable)
	if !filepath.IsAbs(dir) {
		t.Skipf("needs the real %s: set %s to the absolute path of a folder that holds it", name, clisVariable)
	}
	path, err := exec.LookPath(filepath.Join(dir, name))
	if err != nil {
		t.Skipf("needs the real %s: %v", name, err)
	}
	return path
}

// Offline runs the calling test again in a new process whose only network is loopback, so that a
// real CLI can reach nothing but the mock. It returns true in that process. In the first one it
// passes on the outcome and returns false, or skips where no network namespace can be made:
//
//	if !mockmodel.Offline(t) {
//		return
//	}
func Offline(t *testing.T) bool {
	t.Helper()
	if os.Getenv(offlineVariable) != "" {
		if err := raiseLoopback(); err != nil {
			t.Skipf("needs a loopback-only network: %v", err)
		}
		return true
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	cmd := exec.Command(self, "-test.v", "-test.run="+only)
	if deadline, ok := t.Deadline(); ok {
		cmd.Args = append(cmd.Args, "-test.timeout="+time.Until(deadline).String())
	}
	var out bytes.Buffer
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), offlineVariable+"=1"), &out, &out
	// The process is killed when the thread that started it ends, as one does that another goroutine has locked and left.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := startIsolated(cmd); err != nil {
		t.Skipf("needs a network namespace: %v", err)
	}
	err = cmd.Wait()
	// The prefix keeps tools that read test output from counting the inner test as well.
	log := "| " + strings.ReplaceAll(out.String(), "\n", "\n| ")
	switch {
	case err == nil && strings.Contains(log, "--- PASS: "+t.Name()+" ("):
		t.Log(log)
	case err == nil && strings.Contains(log, "--- SKIP: "+t.Name()+" ("):
		t.Skip(log)
	default:
		t.Fatalf("the offline process did not pass (%v):\n%s", err, log)
	}
	return false
}
