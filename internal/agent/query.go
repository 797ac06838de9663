package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/sandbox"
)

// maxAnswer is the most of a query's stdout that is read. A catalogue of models is the longest.
const maxAnswer = 32 << 20

// query runs a command of a CLI that calls no model, and returns the start of its stderr.
func query(ctx context.Context, limit time.Duration, c sandbox.Command) (exit int, complaint string, err error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var stderr headWriter
	c.Stderr = &stderr
	exit, err = sandbox.Run(limited, c)
	return exit, strings.TrimSpace(string(stderr)), errors.Join(err, ctx.Err())
}

// answer is what a CLI printed, and its exit code.
type answer struct {
	exit           int
	stdout, stderr string
}

// queryAfresh runs a CLI in an empty home, so that it leaves nothing behind. own returns the
// variables that lead it there.
func queryAfresh(ctx context.Context, r runner, s Spec, own func(home string) []string, args ...string) (a answer, err error) {
	home, err := os.MkdirTemp("", "runagent-query-")
	if err != nil {
		return a, err
	}
	defer func() { _ = os.RemoveAll(home) }()
	stdout, err := os.CreateTemp(home, "answer-")
	if err != nil {
		return a, err
	}
	defer func() { _ = stdout.Close() }()
	program, _ := r.program(s)
	s.Temp = home
	a.exit, a.stderr, err = query(ctx, time.Minute, sandbox.Command{
		Args: slices.Concat(program, args), Dir: home, Label: s.Label, Stdin: strings.NewReader(""), Stdout: stdout,
		Env: slices.Concat(environ(s), own(home), []string{"PWD=" + home}),
	})
	if err != nil {
		return a, err
	}
	printed, err := io.ReadAll(io.NewSectionReader(stdout, 0, maxAnswer))
	a.stdout = string(printed)
	return a, err
}

func cliVersion(ctx context.Context, r runner, s Spec) (string, error) {
	a, err := queryAfresh(ctx, r, s, homeVariables, "--version")
	if err != nil {
		return "", err
	}
	secrets := newRedactor(passedValues(s))
	version, _, _ := strings.Cut(strings.TrimSpace(a.stdout), "\n")
	if a.exit != 0 || version == "" {
		program, install := r.program(s)
		return "", &SetupError{Fix: install, Problem: secrets.clean(fmt.Sprintf("%s --version gave no version (exit %d): %s", program[0], a.exit, a.stderr))}
	}
	return secrets.clean(version), nil
}

// probe asks a CLI about models, with none of the role's keys. One that fails is a *SetupError.
func probe(ctx context.Context, r runner, s Spec, own func(home string) []string, args ...string) (answer, error) {
	s.PassEnv = nil
	a, err := queryAfresh(ctx, r, s, own, args...)
	if err == nil && a.exit != 0 {
		program, _ := r.program(s)
		err = misconfigured("%s could not check the model (exit %d): %s", program[0], a.exit, a.stderr)
	}
	return a, err
}

// headWriter keeps the start of what is written to it.
type headWriter []byte

func (w *headWriter) Write(p []byte) (int, error) {
	*w = append(*w, p[:min(len(p), maxString-len(*w))]...)
	return len(p), nil
}
