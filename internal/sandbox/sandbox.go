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

	"github.com/runagent/runagent/internal/sandbox/supervisor"
)

// Command is a program to run and all that it is given.
type Command struct {
	Args []string // Args[0] is looked up in the PATH of Env
	Dir  string
	Env  []string // the whole environment; of two values for a name, the later counts

	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Terminal, if set, takes the place of those three, and becomes the command's controlling terminal.
	Terminal *os.File

	Label string // shown by Enclosing
	Tag   string // a unique random id, put in the environment for Sweep

	Policy *Policy // nil leaves the command unconfined
}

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
	defer line.Close()
	defer context.AfterFunc(ctx, func() { _ = line.Stop.Close() })()

	var r supervisor.Report
	if json.NewDecoder(line.Report).Decode(&r) != nil {
		// The supervisor was killed, so its work falls to us.
		err := Sweep(context.WithoutCancel(ctx), c.Tag)
		supervisor.AwaitExits()
		_ = cmd.Wait()
		return 128 + int(syscall.SIGKILL), err
	}
	if err := cmd.Wait(); err != nil && r.Fault == "" {
		return r.Exit, fmt.Errorf("collect the output of %s: %w", c.Args[0], err)
	}
	return r.Exit, reported(r, c.Args[0])
}

func startSupervisor(c Command, path, standIns string) (cmd *exec.Cmd, line supervisor.Lifeline, err error) {
	self, err := supervisor.Executable()
	if err != nil {
		return nil, line, err
	}
	line, theirs, err := supervisor.NewLifeline()
	if err != nil {
		return nil, line, err
	}
	defer func() {
		theirs.Close()
		if err != nil {
			line.Close()
		}
	}()
	mode, files := supervisor.Unconfined, []*os.File{theirs.Stop, theirs.Report}
	if c.Policy != nil {
		if err := c.Policy.create(); err != nil {
			return nil, line, err
		}
	}
	if c.Policy.Sealed() {
		if c, err = seal(c, path, standIns); err != nil {
			return nil, line, err
		}
		mode, path = supervisor.Sealed, c.Args[0]
	} else if c.Policy != nil {
		rules, err := ruleset(*c.Policy)
		if err != nil {
			return nil, line, fmt.Errorf("build the sandbox: %w", err)
		}
		defer func() { _ = rules.Close() }()
		mode, files = supervisor.Confined, append(files, rules)
	}
	cmd = &exec.Cmd{
		Path:        self,
		Args:        append([]string{supervisor.Name, c.Label, mode, path}, c.Args...),
		Dir:         c.Dir,
		Env:         append(slices.Clone(c.Env), supervisor.TagVariable+"="+c.Tag),
		Stdout:      c.Stdout,
		Stderr:      c.Stderr,
		ExtraFiles:  files,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		WaitDelay:   supervisor.Patience,
	}
	if c.Terminal != nil {
		cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Terminal, c.Terminal, c.Terminal
		return cmd, line, cmd.Start()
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

// reported turns what a supervisor says went wrong into an error.
func reported(r supervisor.Report, program string) error {
	switch {
	case r.Errno == syscall.ENOENT:
		return &exec.Error{Name: program, Err: fmt.Errorf("its interpreter: %w", exec.ErrNotFound)}
	case r.Errno != 0:
		return &exec.Error{Name: program, Err: r.Errno}
	case r.Fault != "":
		return fmt.Errorf("supervise %s: %s", program, r.Fault)
	}
	return nil
}

// Enclosing returns the labels of the commands that this process runs in, nearest first.
func Enclosing() []string { return supervisor.Enclosing() }

// Sweep ends what is left of an earlier Run with this tag, and returns once it is gone.
func Sweep(ctx context.Context, tag string) error { return supervisor.Sweep(ctx, tag) }
