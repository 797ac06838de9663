package sandbox

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/sandbox/supervisor"
)

// Seal makes a Policy's command run under bubblewrap, with a network and processes of its own. It
// then sees only the system's programs, the toolchains on its PATH and the paths that are named,
// and has an empty home and /tmp whose content ends with it.
type Seal struct {
	// Read paths can be read, unless they lie beneath Hidden.
	Read []string
	// Private paths are left out, but for what is named beneath them.
	Private []string
	// Files are read in place of those at their paths.
	Files map[string][]byte

	gateway string // the socket that GatewayAddress leads to; without one there is no way out
}

// Sealed reports whether there is a policy, and it has a Seal.
func (p *Policy) Sealed() bool { return p != nil && p.Seal != nil }

// Through returns a sealed policy whose way out is the gateway at that socket.
func (p Policy) Through(gateway string) *Policy {
	p.Seal = new(*p.Seal)
	p.Seal.gateway = gateway
	return &p
}

// GatewayAddress is where a sealed command finds its gateway. It is apart from 127.0.0.1, which
// may be a host to reach through the gateway.
const GatewayAddress = "127.0.0.2:19099"

// Inside the seal, this binary is process 1: a second supervisor, which also relays to the gateway.
const insideProgram, insideSocket = "/run/runagent/" + supervisor.Name, "/run/runagent/gateway"

var namespaces = []string{"--unshare-all", "--cap-drop", "ALL", "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"}

// SealError says why nothing can be sealed here.
type SealError struct {
	Problem string
	Fix     string // a shell command, or "" if there is none
}

func (e *SealError) Error() string { return e.Problem }

// CanSeal tries bubblewrap, and returns a *SealError if it does not work.
func CanSeal(ctx context.Context) error {
	if runtime.GOOS != "linux" {
		return &SealError{Problem: "it is made with bubblewrap, which macOS does not have: use Linux, or a Linux virtual machine"}
	}
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return &SealError{Problem: "bubblewrap (bwrap) is not on PATH", Fix: "sudo apt-get install bubblewrap"}
	}
	trial := exec.CommandContext(ctx, bwrap, slices.Concat([]string{"--ro-bind", "/", "/"}, namespaces, []string{"/bin/sh", "-c", ":"})...)
	trial.Env = []string{}
	var out []byte
	var apart sync.WaitGroup // Its thread ends with it.
	apart.Go(func() {
		supervisor.ShedCapabilities()
		out, err = trial.CombinedOutput()
	})
	apart.Wait()
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return &SealError{Fix: "sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0", Problem: fmt.Sprintf(
		"bubblewrap cannot make namespaces (%s): allow unprivileged user namespaces, which Ubuntu restricts through AppArmor, "+
			"other systems by user.max_user_namespaces, and containers by their seccomp profile", cmp.Or(string(bytes.TrimSpace(out)), err.Error()))}
}

// login is the user's part of an address, such as GOPROXY may have.
var login = lazy.Regexp(`://[^/@\s]+@`)

// seal returns bubblewrap's command for c, whose program is at path. It keeps Seal.Files in dir.
func seal(c Command, path, dir string) (Command, error) {
	bwrap, err := exec.LookPath("bwrap")
	if err != nil {
		return c, fmt.Errorf("find bubblewrap: %s", err.Error()) // It is not the command's program that is missing.
	}
	self, err := os.Executable()
	if err != nil {
		return c, err
	}
	start, err := filepath.Abs(c.Dir)
	if err != nil {
		return c, err
	}
	mounts, err := c.Policy.view(path, c.Env).mounts(c.Policy.Seal.Files, dir)
	if err != nil {
		return c, err
	}
	if socket := c.Policy.Seal.gateway; socket != "" {
		mounts = append(mounts, "--ro-bind", socket, insideSocket)
	}
	c.Args = slices.Concat([]string{bwrap, "--as-pid-1"}, namespaces, mounts,
		[]string{"--ro-bind", self, insideProgram, "--remount-ro", "/", "--chdir", start, "--", insideProgram, c.Label, supervisor.Inside, path}, c.Args)
	c.Env = slices.Clone(c.Env)
	for i, variable := range c.Env {
		c.Env[i] = login().ReplaceAllString(variable, "://")
	}
	return c, nil
}
