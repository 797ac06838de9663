package setup

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/gateway"
	"github.com/runagent/runagent/internal/ports"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/socket"
)

// Shell runs a criterion's or a setup's command in dir, one of the checkouts side by side in its
// parent folder, confined, with a clean environment and for at most check_timeout. The values that
// `env` passes by name are masked in its output.
func Shell(ctx context.Context, c *site.Site, in confine.Confinement, dir, script string, output io.Writer) (exit int, timedOut bool, err error) {
	temp, err := socket.TempDir("check-")
	if err != nil {
		return 0, false, fmt.Errorf("make a temporary folder for the command: %w", err)
	}
	defer func() { _ = disk.RemoveAll(temp) }()
	ctx, release, err := ports.Reserve(ctx)
	if err != nil {
		return 0, false, fmt.Errorf("reserve ports for the command: %w", err)
	}
	defer release()
	limited, cancel := context.WithTimeout(ctx, time.Duration(c.Config.CheckTimeout))
	defer cancel()
	passed := sandbox.PassedNames(c.Config.Env)
	masked := agent.Redacting(passed, output)
	defer func() { err = errors.Join(err, masked.Close()) }()
	// A pipe, and never a file itself, so that the command cannot reopen its log.
	output = &sharedWriter{to: masked}
	policy := sandbox.PolicyOf(in.Writing(temp))
	if policy.Sealed() {
		passed = nil
		g, err := gateway.Open(gateway.Config{Allow: in.AllowDomains, OnDenied: func(text string) { _, _ = fmt.Fprintln(output, "runagent:", text) }})
		if err != nil {
			return 0, false, fmt.Errorf("open the gateway of the sealed sandbox: %w", err)
		}
		defer g.Close()
		policy = policy.Through(g.Socket())
		in.Env = slices.Concat(in.Env, g.Env())
	}
	exit, err = sandbox.Run(limited, sandbox.Command{
		Args: []string{"/bin/sh", "-c", script}, Dir: dir, Stdout: output, Stderr: output, Label: c.Home, Tag: rand.Text(),
		Env: slices.Concat(sandbox.Environ(temp, passed), in.Env, []string{
			"RUNAGENT_INPUTS=" + c.Home, ports.Variable(ctx), "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir),
		}),
		Policy: policy,
	})
	if limited.Err() != nil {
		return exit, true, ctx.Err()
	}
	return exit, false, err
}

// sharedWriter takes a command's output and its gateway's.
type sharedWriter struct {
	mu sync.Mutex
	to io.Writer
}

func (w *sharedWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.to.Write(p)
}
