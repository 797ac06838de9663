package sandbox

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/sandbox/supervisor"
)

// TestMain also plays a caller that can be killed, and a program that reports its supervisors.
func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "as-caller":
		c := shell(os.Args[2])
		c.Tag, c.Stdout = os.Args[1], os.Stdout
		_, _ = Run(context.Background(), c)
	case "print-enclosing":
		fmt.Print(strings.Join(Enclosing(), "|"))
	default:
		os.Exit(m.Run())
	}
}

func shell(script string) Command {
	return Command{Args: []string{"sh", "-c", script}, Env: []string{"PATH=/usr/bin:/bin"}}
}

func self(t *testing.T) string {
	t.Helper()
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// escapees prints the supervisor's pid, and starts three processes that each print their own:
// a child, an orphan in a new session, and such an orphan with no environment.
const escapees = `echo $PPID; s='echo $$; exec sleep 600'
	sh -c "$s" & (setsid sh -c "$s" &); (setsid env -i /bin/sh -c "$s" &); `

func readPids(t *testing.T, r io.Reader, n int) (pids []int) {
	t.Helper()
	for lines := bufio.NewScanner(r); len(pids) < n; {
		lines.Scan()
		pid, err := strconv.Atoi(lines.Text())
		if err != nil {
			t.Fatalf("after %v: %v", pids, err)
		}
		pids = append(pids, pid)
	}
	return pids
}

func wantGone(t *testing.T, pids []int) {
	t.Helper()
	for _, pid := range pids {
		if supervisor.Alive(pid) {
			t.Errorf("process %d of %v survives", pid, pids)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a supervisor adopt orphans")
	}
}

func TestRunPassesEverythingThrough(t *testing.T) {
	c := shell(`cat; echo "$A|$HOME|$1"; touch here; echo warning >&2; { true <&3 || true >&4; } 2>/dev/null && echo leak; exit 7`)
	var stdout, stderr strings.Builder
	c.Args, c.Env = append(c.Args, "sh", "a \xff b"), append(c.Env, "A=1", "A=2")
	c.Dir, c.Stdin, c.Stdout, c.Stderr = t.TempDir(), strings.NewReader("in\n"), &stdout, &stderr
	exit, err := Run(t.Context(), c)
	if exit != 7 || err != nil || stdout.String() != "in\n2||a \xff b\n" || stderr.String() != "warning\n" {
		t.Errorf("Run = %d, %v with %q and %q", exit, err, &stdout, &stderr)
	}
	if _, err := os.Stat(filepath.Join(c.Dir, "here")); err != nil {
		t.Error(err)
	}
	if exit, err := Run(t.Context(), shell("kill -KILL 0")); exit != 137 || err != nil {
		t.Errorf("a killed command: %d, %v", exit, err)
	}
}

func TestProgramsThatCannotStart(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{"local": "#!/bin/sh", "orphan": "#!/no/such/shell", "noise": "\x00\x01"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	for name, want := range map[string]error{
		"sh": exec.ErrNotFound, "local": exec.ErrNotFound, "./nope": exec.ErrNotFound,
		"./orphan": exec.ErrNotFound, "./noise": syscall.ENOEXEC, "./local": nil,
	} {
		if _, err := Run(t.Context(), Command{Args: []string{name}, Dir: dir, Env: []string{"PATH=."}}); !errors.Is(err, want) {
			t.Errorf("%s: %v, want %v", name, err, want)
		}
	}
}

func TestNoProcessOutlivesRun(t *testing.T) {
	t.Parallel()
	needLinux(t)
	for name, c := range map[string]struct {
		script string
		cancel bool
		exit   int
	}{
		"exit":            {escapees + "read go; exit 5", false, 5},
		"cancel":          {escapees + "wait", true, 143},
		"cancel, trapped": {"trap 'exit 9' TERM;" + escapees + "wait", true, 9},
		"cancel, ignored": {"trap '' TERM;" + escapees + "wait", true, 137},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			in, input := io.Pipe()
			defer func() { _ = input.Close() }()
			output, out := io.Pipe()
			command := shell(c.script)
			command.Stdin, command.Stdout = in, out
			var exit int
			done := make(chan error)
			go func() {
				var err error
				exit, err = Run(ctx, command)
				_ = out.Close()
				done <- err
			}()
			pids := readPids(t, output, 4)
			if c.cancel {
				cancel()
			} else {
				_, _ = io.WriteString(input, "\n")
			}
			if err := <-done; err != nil || exit != c.exit {
				t.Errorf("Run = %d, %v, want %d", exit, err, c.exit)
			}
			wantGone(t, pids)
		})
	}
}

func TestAKilledSupervisorLeavesNothing(t *testing.T) {
	var out strings.Builder
	c := shell("sleep 600 & echo $!; kill -KILL $PPID; wait")
	c.Stdout = &out
	if exit, err := Run(t.Context(), c); exit != 137 || err != nil {
		t.Errorf("Run = %d, %v", exit, err)
	}
	wantGone(t, readPids(t, strings.NewReader(out.String()), 1))
}

// startCaller returns a process that is inside Run, and the pids of its supervisor and escapees.
func startCaller(t *testing.T, tag string) (kill func(), pids []int) {
	t.Helper()
	needLinux(t)
	caller := exec.Command(self(t), tag, escapees+"wait", "as-caller")
	out, err := caller.StdoutPipe()
	if err := errors.Join(err, caller.Start()); err != nil {
		t.Fatal(err)
	}
	kill = func() { _, _ = caller.Process.Kill(), caller.Wait() }
	t.Cleanup(kill)
	return kill, readPids(t, out, 4)
}

func TestNoProcessOutlivesItsCaller(t *testing.T) {
	kill, pids := startCaller(t, rand.Text())
	kill()
	for deadline := time.Now().Add(supervisor.Patience); slices.ContainsFunc(pids, supervisor.Alive) && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
	wantGone(t, pids)
}

func TestSweepEndsOnlyItsTag(t *testing.T) {
	tag := rand.Text()
	_, others := startCaller(t, tag+"X")
	kill, pids := startCaller(t, tag)
	// A stopped supervisor leaves all the work to Sweep.
	if err := syscall.Kill(pids[0], syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	kill()
	if err := Sweep(t.Context(), tag); err != nil {
		t.Error(err)
	}
	wantGone(t, pids)
	if gone := slices.DeleteFunc(others, supervisor.Alive); len(gone) > 0 {
		t.Errorf("Sweep ended %v of another tag", gone)
	}
	if Sweep(t.Context(), "") == nil {
		t.Error("Sweep accepts an empty tag")
	}
}

func TestEnclosingNeedsNoEnvironment(t *testing.T) {
	needLinux(t)
	var out strings.Builder
	c := shell(`(setsid env -i "$0" print-enclosing &) | cat`)
	c.Args, c.Label, c.Stdout = append(c.Args, self(t)), "run (7)", &out
	want := strings.Join(append([]string{c.Label}, Enclosing()...), "|")
	if _, err := Run(t.Context(), c); err != nil || out.String() != want {
		t.Errorf("Enclosing = %q, %v, want %q", &out, err, want)
	}
}

func TestEnviron(t *testing.T) {
	want := map[string]bool{"HOME": true, "LC_TIME": true, "GOPATH": true, "https_proxy": true, "NAMED": true,
		"NAMED_TOO": false, "SSH_AUTH_SOCK": false, "GOOGLE_API_KEY": false, "GIT_DIR": false, "RUNAGENT_TOKEN": false, "TMPDIR": false}
	for name := range want {
		t.Setenv(name, "mine")
	}
	env := Environ("/run/temp", []string{"NAMED", "TMPDIR"})
	for name, kept := range want {
		if slices.Contains(env, name+"=mine") != kept {
			t.Errorf("%s: kept should be %v", name, kept)
		}
	}
	if temp, _ := Getenv(env, "TMPDIR"); temp != "/run/temp" {
		t.Errorf("TMPDIR = %q", temp)
	}
}

func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		if _, err := Run(b.Context(), shell(":")); err != nil {
			b.Fatal(err)
		}
	}
}
