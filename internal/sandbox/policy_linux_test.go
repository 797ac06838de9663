package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// The test binary also plays a program that connects to a socket.
func init() {
	if len(os.Args) != 4 || os.Args[1] != "dial" {
		return
	}
	if _, err := net.Dial(os.Args[2], os.Args[3]); err != nil {
		fmt.Println(err)
		syscall.Exit(1)
	}
	syscall.Exit(0)
}

func needABI(t testing.TB, least int) {
	t.Helper()
	if abi, err := usableABI(); abi < least {
		t.Skipf("needs Landlock %d, and this kernel has %d: %v", least, abi, err)
	}
}

// layout runs a script in a new folder, and changes into that.
func layout(t *testing.T, script string) {
	t.Helper()
	needABI(t, oldestABI)
	t.Chdir(t.TempDir())
	if out, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func confinedShell(t *testing.T, p Policy, script string) (exit int, output string) {
	t.Helper()
	var out strings.Builder
	c := shell(script)
	c.Policy, c.Stdout, c.Stderr = &p, &out, &out
	exit, err := Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return exit, out.String()
}

func allowed(t *testing.T, p Policy, scripts ...string) {
	t.Helper()
	for _, script := range scripts {
		if exit, out := confinedShell(t, p, script); exit != 0 {
			t.Errorf("%s: exit %d: %s", script, exit, out)
		}
	}
}

func denied(t *testing.T, p Policy, scripts ...string) {
	t.Helper()
	for _, script := range scripts {
		exit, out := confinedShell(t, p, script)
		if out = strings.ToLower(out); exit == 0 || !strings.Contains(out, "permission denied") && !strings.Contains(out, "not permitted") && !strings.Contains(out, "cross-device") {
			t.Errorf("%s: exit %d: %s", script, exit, out)
		}
	}
}

func TestDeepestPathDecides(t *testing.T) {
	layout(t, `mkdir -p w/free w/repo/out w/secret/shown other second
		for d in w w/free w/repo w/secret w/secret/shown other; do echo x > $d/f; done; echo x > login; ln -s secret w/link`)
	p := Policy{
		Write:    []string{"w", "w/repo/out", "second", "login", "missing/too"},
		ReadOnly: []string{"w/repo", "w/secret/shown", "missing"},
		Hidden:   []string{"w/secret", "w/unborn", "login"},
	}
	allowed(t, p, "cat other/f w/repo/f w/secret/shown/f", "ls / . w", "echo y > w/f", "echo y > login", "echo y > w/repo/out/new",
		"mkdir w/free/d && ln w/free/f second/f && mv w/free/d second/", "cp /bin/true second/true && second/true")
	denied(t, p, "cat w/secret/f", "cat w/link/f", "echo y > other/f", "echo y >> w/repo/f", "truncate -s0 w/repo/f", "rm w/repo/f",
		"touch w/repo/new", "mv w/repo w/free/", "ln w/repo/f w/free/hard", "ln -s ../repo/f w/free/soft && echo y > w/free/soft",
		"echo y > w/secret/shown/f", "mkdir w/unborn", "mkdir missing")
}

func TestLinksInAPolicyAreFollowed(t *testing.T) {
	layout(t, "mkdir -p disk/me/work dotfiles/ssh; echo x > dotfiles/ssh/key; ln -s disk/me home; ln -s ../../dotfiles/ssh home/.ssh; ln -s loop loop")
	p := Policy{Write: []string{"home/work", "home/a/b"}, Hidden: []string{"home/.ssh", "loop/x"}, Create: []string{"home/a/b"}}
	allowed(t, p, "touch home/work/f home/a/b/f")
	denied(t, p, "cat home/.ssh/key", "cat dotfiles/ssh/key", "touch home/f")
}

// signalling calls a function whenever the command prints.
type signalling func(string)

func (f signalling) Write(p []byte) (int, error) {
	f(string(p))
	return len(p), nil
}

func TestHiddenFolderMadeLater(t *testing.T) {
	layout(t, "mkdir home store; ln -s ../store/keys home/linked")
	c, output := shell("echo; until [ -e store/keys/key ]; do sleep 0.01; done; cat home/.config/keys/key home/linked/key 2>&1"), ""
	c.Policy = &Policy{Hidden: []string{"home/.config/keys", "home/linked"}}
	c.Stdout = signalling(func(text string) {
		if output == "" {
			if err := exec.Command("sh", "-ec", "for d in home/.config/keys store/keys; do mkdir -p $d; echo secret > $d/key; done").Run(); err != nil {
				t.Error(err)
			}
		}
		output += text
	})
	if _, err := Run(t.Context(), c); err != nil || strings.Count(output, "Permission denied") != 2 {
		t.Errorf("%v: %s", err, output)
	}
}

func TestDevicesWork(t *testing.T) {
	layout(t, "")
	allowed(t, Policy{}, "echo > /dev/null", "echo > /dev/stdout; echo > /dev/stderr", "head -c1 /dev/urandom", "cat /proc/self/status /proc/cpuinfo",
		"f=$(mktemp -p /dev/shm) && rm $f", `[ ! -e /proc/$$/fd/3 ] && [ ! -e /proc/$$/fd/4 ] && [ ! -e /proc/$$/fd/5 ]`)
	if _, err := os.Stat("/usr/bin/script"); err != nil {
		t.Skip("the test of a terminal needs /usr/bin/script")
	}
	allowed(t, Policy{}, "script -qec 'stty -echo && echo > /dev/tty' /dev/null")
}

func TestSupervisorIsOutOfReach(t *testing.T) {
	needABI(t, 6)
	allowed(t, Policy{}, "sleep 600 & kill $!")
	denied(t, Policy{}, "kill -0 $PPID", "cat /proc/$PPID/environ", "ls -L /proc/$PPID/fd/4")
}

func TestSockets(t *testing.T) {
	needABI(t, 9)
	layout(t, "mkdir -p runs/mine runs/other agent work")
	dial := func(network, address string) string {
		listener, err := net.Listen(network, address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = listener.Close() })
		return fmt.Sprintf("%s dial %s %s", self(t), network, listener.Addr())
	}
	p := Policy{Write: []string{"work"}, ReadOnly: []string{"runs/mine"}, Hidden: []string{"runs"}}
	allowed(t, p, dial("unix", "runs/mine/s"), dial("unix", "work/s"), dial("tcp", "127.0.0.1:0"))
	denied(t, p, dial("unix", "runs/other/s"), dial("unix", "agent/s"), dial("unix", "@"+rand.Text()))
}

func TestConfinedProgramThatCannotStart(t *testing.T) {
	layout(t, `mkdir hidden; cp /bin/true hidden/; echo '#!/no/such/interpreter' > script; chmod +x script`)
	for program, want := range map[string]error{"hidden/true": syscall.EACCES, "./script": exec.ErrNotFound} {
		_, err := Run(t.Context(), Command{Args: []string{program}, Policy: &Policy{Hidden: []string{"hidden"}}})
		if _, ok := errors.AsType[*exec.Error](err); !ok || !errors.Is(err, want) {
			t.Errorf("%s: %v", program, err)
		}
	}
}

// BenchmarkStart runs `true`, with secrets hidden in a home of 200 entries and without a sandbox.
func BenchmarkStart(b *testing.B) {
	needABI(b, oldestABI)
	home := b.TempDir()
	for i := range 200 {
		if err := os.Mkdir(filepath.Join(home, fmt.Sprint(i)), 0o700); err != nil {
			b.Fatal(err)
		}
	}
	for name, p := range map[string]*Policy{"confined": {Hidden: []string{filepath.Join(home, ".ssh")}}, "unconfined": nil} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if exit, err := Run(context.Background(), Command{Args: []string{"/bin/true"}, Policy: p}); exit != 0 || err != nil {
					b.Fatal(exit, err)
				}
			}
		})
	}
}
