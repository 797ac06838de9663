// Package sandbox runs a command under a Policy, and so that none of its processes outlive it.
//
// Each command gets a supervisor: this binary, executed again and recognised by its argv[0]
// before main starts. The supervisor holds one end of a pipe to the caller, so it notices even
// a SIGKILL of the caller. On Linux it adopts orphans, and a process cannot leave by setsid or a
// double fork. On macOS it reaches the command's process group and what still descends from it.
package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// Command is a program to run and all that it is given.
type Command struct {
	Args []string // Args[0] is looked up in the PATH of Env
	Dir  string
	Env  []string // the whole environment; of two values for a name, the later counts

	Stdin          io.Reader
	Stdout, Stderr io.Writer

	Label string // shown by Enclosing
	Tag   string // a unique random id, put in the environment for Sweep

	Policy *Policy // nil leaves the command unconfined
}

const (
	tagVariable = "RUNAGENT_TAG"
	// grace is the time between SIGTERM and SIGKILL.
	grace = 2 * time.Second
	// patience bounds the wait for what SIGKILL does not end, such as another user's process.
	patience = 20 * time.Second
	poll     = 5 * time.Millisecond
)

// Run starts the command and returns its exit code, which is 128+N for signal N. When the
// command exits, ctx ends or the caller dies, all its processes get SIGTERM and soon SIGKILL;
// they are gone when Run returns. The end of ctx is no error. A program that cannot be started
// is an *exec.Error, and a missing one also matches exec.ErrNotFound.
func Run(ctx context.Context, c Command) (exit int, err error) {
	if len(c.Args) == 0 {
		return 0, errors.New("the command is empty")
	}
	path, err := LookPath(c.Args[0], c.Dir, c.Env)
	if err != nil {
		return 0, err
	}
	if ctx.Err() != nil {
		return 128 + int(syscall.SIGTERM), nil
	}
	if c.Tag == "" {
		c.Tag = rand.Text()
	}
	var standIns string
	if c.Policy.Sealed() {
		if standIns, err = os.MkdirTemp("", "runagent-seal-"); err != nil {
			return 0, err
		}
		defer func() { _ = os.RemoveAll(standIns) }()
	}
	cmd, line, err := startSupervisor(c, path, standIns)
	if err != nil {
		return 0, fmt.Errorf("start %s in %s: %w", c.Args[0], c.Dir, err)
	}
	defer line.close()
	defer context.AfterFunc(ctx, func() { _ = line.stop.Close() })()

	var r report
	if json.NewDecoder(line.report).Decode(&r) != nil {
		// The supervisor was killed, so its work falls to us.
		err := Sweep(context.WithoutCancel(ctx), c.Tag)
		_ = cmd.Wait()
		return 128 + int(syscall.SIGKILL), err
	}
	if err := cmd.Wait(); err != nil && r.Fault == "" {
		return r.Exit, fmt.Errorf("collect the output of %s: %w", c.Args[0], err)
	}
	return r.Exit, r.err(c.Args[0])
}

// lifeline is the caller's side of the two pipes to a supervisor.
type lifeline struct {
	stop   *os.File // closed, by us or by our death, to end the command
	report *os.File
}

func (l lifeline) close() {
	_ = l.stop.Close()
	_ = l.report.Close()
}

// newLifeline returns the caller's side and the supervisor's.
func newLifeline() (ours, theirs lifeline, err error) {
	if theirs.stop, ours.stop, err = os.Pipe(); err == nil {
		ours.report, theirs.report, err = os.Pipe()
	}
	if err != nil {
		ours.close()
		theirs.close()
	}
	return ours, theirs, err
}

func startSupervisor(c Command, path, standIns string) (cmd *exec.Cmd, line lifeline, err error) {
	self, err := executable()
	if err != nil {
		return nil, line, err
	}
	line, theirs, err := newLifeline()
	if err != nil {
		return nil, line, err
	}
	defer func() {
		theirs.close()
		if err != nil {
			line.close()
		}
	}()
	mode, files := unconfined, []*os.File{theirs.stop, theirs.report}
	if c.Policy != nil {
		if err := c.Policy.create(); err != nil {
			return nil, line, err
		}
	}
	if c.Policy.Sealed() {
		if c, err = seal(c, path, standIns); err != nil {
			return nil, line, err
		}
		mode, path = sealed, c.Args[0]
	} else if c.Policy != nil {
		rules, err := ruleset(*c.Policy)
		if err != nil {
			return nil, line, fmt.Errorf("build the sandbox: %w", err)
		}
		defer func() { _ = rules.Close() }()
		mode, files = confined, append(files, rules)
	}
	cmd = &exec.Cmd{
		Path:        self,
		Args:        append([]string{supervisorName, c.Label, mode, path}, c.Args...),
		Dir:         c.Dir,
		Env:         append(slices.Clone(c.Env), tagVariable+"="+c.Tag),
		Stdout:      c.Stdout,
		Stderr:      c.Stderr,
		ExtraFiles:  files,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		WaitDelay:   patience,
	}
	return cmd, line, startWithInput(cmd, c.Stdin)
}

// startWithInput feeds stdin apart from cmd.Wait, which would wait for a reader that never ends.
func startWithInput(cmd *exec.Cmd, stdin io.Reader) error {
	if stdin == nil {
		return cmd.Start()
	}
	pipe, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(pipe, stdin) // A command need not read its input.
		_ = pipe.Close()
	}()
	return nil
}
