package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/runagent/runagent/internal/sandbox"
)

// Run runs the agent to its end. When ctx ends the agent is stopped, and its Result is still
// returned with a nil error. An error is a *SetupError or a fault, such as a Log that cannot be
// written; the Result then holds what was seen until then.
func Run(ctx context.Context, s Spec) (Result, error) {
	r, err := findRunner(s.Runner)
	if err != nil {
		return Result{}, err
	}
	if _, err := parseSettings(s.Settings); err != nil {
		return Result{}, err
	}
	if s.Terminal != nil {
		s = forTerminal(s)
	}
	s, consoleKey := withConsoleKey(withCountedSubagents(s))
	w, err := sealed(r, s)
	if err != nil {
		return Result{}, err
	}
	if w.direct != nil && s.Runner != "claude" {
		w.direct.Tools.Subagents = nil // If the gateway does not start, nothing counts them.
	}
	out := &output{log: s.Log, temp: s.Temp, onOutput: s.OnOutput, screen: s.Terminal != nil}
	closeGateway, err := w.open(out)
	if err != nil {
		return Result{}, err
	}
	defer closeGateway()
	s = w.Spec
	in, err := r.prepare(s, environ(s))
	if err != nil {
		return Result{}, err
	}
	secrets, err := secretsOf(s, slices.Concat(in.secrets, w.keys(), []string{w.token, consoleKey})...)
	if err != nil {
		return Result{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t := &tally{earlier: s.Earlier, credential: in.credential, secrets: secrets, on: s.OnEvent, stop: stop, addresses: out.addresses}
	t.partialCost = s.Runner == "opencode" && len(s.Tools.Subagents) > 0
	out.mu.Lock()
	if out.tally, out.decoder = t, r.decoder(t); out.screen {
		out.decoder = screenDecoder{}
	} else if in.dialog != nil {
		out.decoder = in.dialog(out)
	}
	out.mu.Unlock()
	stdout, stderr := out.open(true), out.open(false)

	endJournal := in.journal.follow(out)
	exit, err := execute(ctx, r, s, in, out.decoder, stdout, stderr)
	_, _ = stdout.Close(), stderr.Close()
	out.readers.Wait()
	endJournal()
	t.Exit, t.stopped = exit, ctx.Err() != nil
	if in.session != nil && err == nil {
		t.session(in.session())
	}
	if in.after != nil {
		err = errors.Join(err, in.after(t.SessionID))
	}
	closeGateway() // The tally is ours alone from here.
	if failed := t.secrets.scrub(s.State); failed != nil {
		t.abort(fmt.Errorf("remove secrets from %s: %w", s.State, failed))
	}
	if err == nil {
		out.decoder.end()
	}
	if t.fault != nil {
		return t.Result, t.fault
	}
	return t.Result, explain(r, s, err)
}

func execute(ctx context.Context, r runner, s Spec, in invocation, d decoder, stdout, stderr io.Writer) (exit int, err error) {
	if in.before != nil {
		if err := in.before(ctx); ctx.Err() != nil {
			return 128 + int(syscall.SIGTERM), nil // As if it had been stopped a moment later.
		} else if err != nil {
			return 0, err
		}
	}
	program, _ := r.program(s)
	command := sandbox.Command{
		Args: slices.Concat(program, in.args), Dir: in.dir, Env: in.environ(s),
		Stdin: strings.NewReader(in.stdin), Stdout: stdout, Stderr: stderr,
		Label: s.Label, Tag: s.Tag, Policy: policy(s, in),
	}
	if s.Terminal != nil {
		return s.Terminal.run(ctx, command, stdout)
	}
	if talk, ok := d.(dialog); ok {
		return converse(ctx, talk, command)
	}
	return sandbox.Run(ctx, command)
}

func policy(s Spec, in invocation) *sandbox.Policy {
	if s.Policy == nil {
		return nil
	}
	p := *s.Policy
	p.Write = slices.Concat(p.Write, s.Write, []string{s.Temp})
	p.ReadOnly = slices.Concat(p.ReadOnly, in.readOnly)
	if p.Sealed() {
		p.Seal = new(*p.Seal)
		p.Seal.Read = slices.Concat(p.Seal.Read, named(s.Command))
	}
	if !in.stateless {
		p.Write = append(p.Write, s.State)
	}
	return &p
}

// environ is the environment that is due to the agent's shell.
func environ(s Spec) []string {
	// A key that Env replaces is left out, rather than hidden behind the later value.
	passed := slices.DeleteFunc(slices.Clone(s.PassEnv), func(name string) bool {
		_, replaced := sandbox.Getenv(s.Env, name)
		return replaced
	})
	env := append(sandbox.Environ(s.Temp, passed), s.Env...)
	if s.Bin == "" {
		return env
	}
	path, _ := sandbox.Getenv(env, "PATH")
	return append(env, "PATH="+strings.TrimSuffix(s.Bin+":"+path, ":"))
}

// environ is the program's environment. OpenCode, for one, believes PWD over its working directory.
func (in invocation) environ(s Spec) []string {
	return slices.Concat(environ(s), in.env, []string{"PWD=" + in.dir})
}

// Replay gives the events of a stored log. The log does not tell stdout from stderr.
func Replay(runner string, log io.Reader, on func(Event)) error {
	r, err := findRunner(runner)
	if err != nil {
		return err
	}
	t := &tally{on: on, stop: func() {}}
	out := &output{tally: t, decoder: r.decoder(t)}
	return eachLine(log, io.Discard, func(line []byte, _ bool) error {
		out.decode(line, true)
		return nil
	})
}
