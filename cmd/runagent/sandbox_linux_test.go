package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"

	"github.com/runagent/runagent/internal/sandbox"
)

// Under this name the test binary runs its arguments on a kernel that seems to have no Landlock.
const withoutLandlock = "without-landlock"

func init() {
	if filepath.Base(os.Args[0]) == withoutLandlock {
		fmt.Fprintln(os.Stderr, execWithoutLandlock(os.Args[1:]))
		os.Exit(125)
	}
}

func execWithoutLandlock(args []string) error {
	runtime.LockOSThread()
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}, // the number of the system call
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: unix.SYS_LANDLOCK_CREATE_RULESET, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	path, err := exec.LookPath(args[0])
	if err != nil {
		return err
	}
	return unix.Exec(path, args, os.Environ())
}

// TestSandbox runs the transcripts in testdata/sandbox. $SANDBOX is the name that records must
// give, and $FOUND_GO, $FOUND_NODE, $FOUND_NPM and $FOUND_PYTHON lead to this machine's toolchains.
// The condition [found:node] holds if $FOUND_NODE is set, and [ci] if $CI is.
func TestSandbox(t *testing.T) {
	t.Parallel()
	name, err := sandbox.Available()
	if err != nil {
		t.Skip(err)
	}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	found := []string{
		"SANDBOX=" + name,
		"CI=" + os.Getenv("CI"),
		"FOUND_GO=" + printed("go", "env", "GOROOT"),
		"FOUND_NODE=" + printed("node", "-p", "process.execPath"),
		"FOUND_NPM=" + printed("sh", "-c", "command -v npm"),
		"FOUND_PYTHON=" + printed("python3", "-c", "import ensurepip, sys; print(sys.executable)"),
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/sandbox", Cmds: scriptCommands, RequireExplicitExec: true,
		Condition: func(condition string) (bool, error) {
			path, _ := sandbox.Getenv(found, strings.ToUpper(strings.Replace(condition, ":", "_", 1)))
			return path != "", nil
		},
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, cleanEnv(env.WorkDir)...), found...)
			if err := os.Symlink(self, filepath.Join(env.WorkDir, withoutLandlock)); err != nil {
				return err
			}
			return writeHome(env.WorkDir)
		},
	})
}

// printed returns a program's output, which is empty if the program is missing.
func printed(program string, args ...string) string {
	out, _ := exec.Command(program, args...).Output()
	return strings.TrimSpace(string(out))
}
