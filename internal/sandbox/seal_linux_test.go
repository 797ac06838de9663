package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/sandbox/supervisor"
)

func sealedPolicy(t *testing.T) Policy {
	t.Helper()
	if err := CanSeal(t.Context()); err != nil {
		t.Skip(err)
	}
	return Policy{Seal: &Seal{}}
}

func TestSealShowsOnlyWhatIsNamed(t *testing.T) {
	p := sealedPolicy(t)
	layout(t, `mkdir -p w/ro/rw w/hidden/open w/private/input apart home/.local/bin home/.local/share/tool home/sdk/bin home/sdk/lib
		for f in w/ro/f w/key w/hidden/f w/hidden/open/f w/private/f w/private/input/f apart/f home/.bashrc home/.local/share/f home/sdk/lib/f home/sdk/.env; do echo x > $f; done
		printf '#!/bin/sh\n' > home/.local/share/tool/v1; chmod +x home/.local/share/tool/v1; ln -s ../share/tool/v1 home/.local/bin/tool
		ln -s ../../.bashrc home/.local/bin/rc; ln -s w link`)
	dir, _ := os.Getwd()
	t.Setenv("HOME", dir+"/home")
	in := func(names string) (paths []string) {
		for name := range strings.FieldsSeq(names) {
			paths = append(paths, filepath.Join(dir, name))
		}
		return paths
	}
	p.Write, p.ReadOnly, p.Hidden = in("link w/ro/rw"), in("w/ro w/hidden/open"), in("w/hidden w/key")
	p.Seal = &Seal{Private: in("w/private"), Read: in("w/private/input w/hidden/f home"), Files: map[string][]byte{dir + "/w/private/f": []byte("other")}}
	const path = `PATH=$PATH:$HOME/.local/bin:$HOME/sdk/bin`
	for script, want := range map[string]bool{
		"echo > link/new && echo > w/ro/rw/new && cat w/ro/f w/hidden/open/f w/private/input/f && grep other w/private/f": true,
		"tool && cat home/sdk/lib/f && echo > home/new && echo > /tmp/new":                                                true,

		"echo > w/ro/f": false, "chmod 600 w/ro/f": false, "cat w/key": false, "cat w/hidden/f": false, "echo > w/hidden/new": false,
		"cat apart/f": false, "cat home/.bashrc": false, "cat home/.local/bin/rc": false, "cat home/.local/share/f": false, "cat home/sdk/.env": false,
	} {
		var out strings.Builder
		c := shell(script)
		c.Dir, c.Policy, c.Stderr = dir, &p, &out
		c.Env = []string{strings.NewReplacer("$PATH", "/usr/bin:/bin", "$HOME", dir+"/home").Replace(path)}
		if exit, err := Run(t.Context(), c); err != nil || (exit == 0) != want {
			t.Errorf("%s: exit %d, %v: %s", script, exit, err, &out)
		}
	}
	if _, err := os.Stat("home/new"); err == nil {
		t.Error("a write to the sandbox's home outlived it")
	}
}

func TestSealedCommandEndsWholly(t *testing.T) {
	t.Parallel()
	p := sealedPolicy(t)
	const orphans = `(setsid env -i /bin/sh -c "trap '' TERM; exec sleep 600" &); `
	for name, c := range map[string]struct {
		script string
		end    func(stop func(), tag string)
		exit   int
	}{
		"by itself":    {orphans + "echo up; sleep 1; exit 7", func(func(), string) {}, 7},
		"with grace":   {orphans + "trap 'sleep 0.2; exit 9' TERM; echo up; sleep 600 & wait", func(stop func(), _ string) { stop() }, 9},
		"by force":     {orphans + "trap '' TERM; echo up; sleep 600", func(stop func(), _ string) { stop() }, 137},
		"by its sweep": {orphans + "echo up; sleep 600", func(_ func(), tag string) { _ = Sweep(t.Context(), tag) }, 137},
		"with its supervisor": {orphans + "echo up; sleep 600", func(_ func(), tag string) {
			for _, pid := range supervisor.Tagged(tag) {
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
				if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", os.Getpid())) {
					_ = syscall.Kill(pid, syscall.SIGKILL)
				}
			}
		}, 137},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			defer stop()
			r, w, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _, _ = r.Close(), w.Close() }()
			cmd := shell(c.script)
			cmd.Dir, cmd.Policy, cmd.Tag, cmd.Stdout = "/", &p, rand.Text(), w
			seen := make(chan []int, 1)
			go func() {
				_, _ = r.Read(make([]byte, 3))
				seen <- supervisor.Tagged(cmd.Tag)
				c.end(stop, cmd.Tag)
			}()
			if exit, err := Run(ctx, cmd); exit != c.exit || err != nil {
				t.Fatalf("exit %d, %v", exit, err)
			}
			pids := <-seen
			if wantGone(t, pids); len(pids) < 5 {
				t.Errorf("saw only the processes %v", pids)
			}
		})
	}
}

func TestSealedCommandKnowsItsSupervisor(t *testing.T) {
	p := sealedPolicy(t)
	var out strings.Builder
	_, err := Run(t.Context(), Command{Args: []string{self(t), "print-enclosing"}, Dir: "/", Label: "home", Stdout: &out, Policy: &p})
	if out.String() != "home" || err != nil {
		t.Errorf("got %q, %v", &out, err)
	}
}

func TestSealedCommandThatCannotStart(t *testing.T) {
	p := sealedPolicy(t)
	layout(t, `printf '#!/no/such/shell\n' > script; chmod +x script; mkdir unseen`)
	dir, _ := os.Getwd()
	if _, err := Run(t.Context(), Command{Args: []string{dir + "/script"}, Dir: "/", Policy: &p}); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("with no interpreter: %v", err)
	}
	if _, err := Run(t.Context(), Command{Args: []string{"/bin/true"}, Dir: dir + "/unseen", Policy: &p}); err == nil || !strings.Contains(err.Error(), "bubblewrap") {
		t.Errorf("bubblewrap's failure must not pass for the command's: %v", err)
	}
}
