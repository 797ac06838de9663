package agent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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
	w, err := sealed(r, s)
	if err != nil {
		return Result{}, err
	}
	out := &output{log: s.Log, temp: s.Temp, onOutput: s.OnOutput}
	closeGateway, err := w.open(out.refused)
	if err != nil {
		return Result{}, err
	}
	defer closeGateway()
	s = w.Spec
	in, err := r.prepare(s, environ(s))
	if err != nil {
		return Result{}, err
	}
	secrets, err := secretsOf(s, slices.Concat(in.secrets, w.keys(), []string{w.token})...)
	if err != nil {
		return Result{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t := &tally{earlier: s.Earlier, credential: in.credential, secrets: secrets, on: s.OnEvent, onSession: in.onSession, stop: stop}
	out.mu.Lock()
	out.tally, out.decoder = t, r.decoder(t)
	out.mu.Unlock()
	stdout, stderr := out.open(true), out.open(false)

	exit, err := execute(ctx, r, s, in, stdout, stderr)
	_, _ = stdout.Close(), stderr.Close()
	out.readers.Wait()
	t.Exit, t.stopped = exit, ctx.Err() != nil
	if in.after != nil {
		err = errors.Join(err, in.after())
	}
	closeGateway() // The tally is ours alone from here.
	if failed := secrets.scrub(s.State); failed != nil {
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

func execute(ctx context.Context, r runner, s Spec, in invocation, stdout, stderr io.Writer) (exit int, err error) {
	if in.before != nil {
		if err := in.before(ctx); ctx.Err() != nil {
			return 128 + int(syscall.SIGTERM), nil // As if it had been stopped a moment later.
		} else if err != nil {
			return 0, err
		}
	}
	program, _ := r.program(s)
	return sandbox.Run(ctx, sandbox.Command{
		Args: slices.Concat(program, in.args), Dir: in.dir, Env: in.environ(s),
		Stdin: strings.NewReader(in.stdin), Stdout: stdout, Stderr: stderr,
		Label: s.Label, Tag: s.Tag, Policy: policy(s, in),
	})
}

func policy(s Spec, in invocation) *sandbox.Policy {
	if s.Policy == nil {
		return nil
	}
	p := *s.Policy
	p.Write = slices.Concat(p.Write, s.Write, []string{s.Temp}, in.write)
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

// homeVariables moves all that a CLI keeps in the user's home to another folder.
func homeVariables(home string) []string {
	return []string{
		"HOME=" + home,
		"XDG_CONFIG_HOME=" + filepath.Join(home, ".config"),
		"XDG_CACHE_HOME=" + filepath.Join(home, ".cache"),
		"XDG_DATA_HOME=" + filepath.Join(home, ".local", "share"),
		"XDG_STATE_HOME=" + filepath.Join(home, ".local", "state"),
	}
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

// output joins a program's two streams, line by line, into one log and one tally.
type output struct {
	readers sync.WaitGroup
	temp    string

	mu       sync.Mutex
	tally    *tally
	decoder  decoder
	log      io.Writer
	onOutput func()
}

// refused notes what the gateway did not let through.
func (o *output) refused(text string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.tally == nil {
		return // The agent has not started.
	}
	o.tally.deny(text)
	if o.log != nil {
		_, _ = fmt.Fprintln(o.log, "runagent:", o.tally.secrets.clean(text)) // A log that fails does so for the agent's next line too.
	}
}

// heard tells an output's onOutput of all that is read.
type heard struct {
	io.Reader
	by *output
}

func (h heard) Read(p []byte) (int, error) {
	n, err := h.Reader.Read(p)
	if n > 0 && h.by.onOutput != nil {
		h.by.mu.Lock()
		defer h.by.mu.Unlock()
		h.by.onOutput()
	}
	return n, err
}

// open returns the writer for one stream. A fault stops the agent: it must not work unrecorded.
func (o *output) open(stdout bool) io.WriteCloser {
	r, w := io.Pipe()
	o.readers.Go(func() {
		if err := o.read(heard{r, o}, stdout); err != nil {
			o.mu.Lock()
			o.tally.abort(fmt.Errorf("write the run's log: %w", err))
			o.mu.Unlock()
			_, _ = io.Copy(io.Discard, r)
		}
	})
	return w
}

func (o *output) read(r io.Reader, stdout bool) error {
	overflow := &spool{dir: o.temp}
	defer overflow.discard()
	return eachLine(r, overflow, func(line []byte, long bool) error {
		o.mu.Lock()
		defer o.mu.Unlock()
		defer overflow.discard()
		o.decode(line, stdout)
		if o.log == nil {
			return nil
		}
		if long {
			return o.tally.secrets.copy(o.log, overflow.reader())
		}
		_, err := o.log.Write(o.tally.secrets.redact(line))
		return err
	})
}

func (o *output) decode(line []byte, stdout bool) {
	line = bytes.TrimRight(line, "\r\n")
	if len(bytes.TrimSpace(line)) == 0 || stdout && o.decoder.stdout(line) {
		return
	}
	if !stdout {
		o.decoder.stderr(line)
	}
	o.tally.say(KindLog, string(line))
}

// spool holds one long line in a nameless file until it is whole, so that the other stream
// neither waits for it nor lands in the middle of it.
type spool struct {
	dir  string
	file *os.File
	size int64
}

func (s *spool) Write(p []byte) (n int, err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.dir, "line-"); err != nil {
			return 0, err
		}
		if err := os.Remove(s.file.Name()); err != nil && !errors.Is(err, os.ErrNotExist) {
			return 0, err
		}
	}
	n, err = s.file.Write(p)
	s.size += int64(n)
	return n, err
}

func (s *spool) reader() io.Reader { return io.NewSectionReader(s.file, 0, s.size) }

func (s *spool) discard() {
	if s.file != nil {
		_ = s.file.Close()
		s.file, s.size = nil, 0
	}
}
