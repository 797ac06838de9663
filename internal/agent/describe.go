package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/sandbox"
)

// description is the effective configuration of a run. Its bytes are hashed, so a change to its
// form changes every digest.
type description struct {
	Runner      string          `json:"runner"`
	Command     []string        `json:"command"`
	Version     string          `json:"cli_version,omitempty"`
	Model       string          `json:"model,omitempty"`
	Writes      bool            `json:"writes"`
	Permissions json.RawMessage `json:"permissions,omitempty"`
	Settings    any             `json:"settings,omitempty"`
	Switches    []string        `json:"switches,omitempty"`
	Env         []string        `json:"env,omitempty"`
	Tools       json.RawMessage `json:"tools,omitempty"`
}

// Describe returns the effective configuration as stable JSON, free of secrets, times and the
// run's folders. It needs only Runner, Command, Model, Settings, PassEnv, Policy and whether Write is
// empty. A missing program or an unusable spec is a *SetupError. Only a CLI is started, to ask
// for its version.
func Describe(ctx context.Context, s Spec) ([]byte, error) {
	r, err := findRunner(s.Runner)
	if err != nil {
		return nil, err
	}
	s, _ = withConsoleKey(withCountedSubagents(s))
	d := description{
		Runner: s.Runner,
		Model:  s.Model,
		Writes: len(s.Write) > 0,
		Env:    slices.Compact(slices.Sorted(slices.Values(s.PassEnv))),
	}
	if d.Settings, err = parseSettings(s.Settings); err != nil {
		return nil, err
	}
	if d.Tools, err = describeTools(s); err != nil {
		return nil, err
	}
	if _, err := sealed(r, s); err != nil {
		return nil, err
	}
	if err := r.describe(ctx, s, &d); err != nil {
		return nil, explain(r, s, err)
	}
	program, _ := r.program(s)
	m := masker{passed: newRedactor(passedValues(s))}
	d.Command, d.Settings = m.arguments(program), m.value(d.Settings, false)
	data, err := json.MarshalIndent(d, "", "  ")
	return append(data, '\n'), err
}

// Resolve returns a *SetupError unless the model, the role and the grants of a full spec resolve
// in the CLI, as far as it can tell without calling a model. That may take seconds, and leaves
// files in State and Temp.
func Resolve(ctx context.Context, s Spec) error {
	if _, err := Describe(ctx, s); err != nil {
		return err
	}
	r := runners[s.Runner]
	if cli, ok := r.(resolver); ok {
		return explain(r, s, cli.resolve(ctx, s))
	}
	return nil
}

// findProgram checks that a program exists. A relative path can only be checked in the run's folder.
func findProgram(s Spec, name string) error {
	if strings.Contains(name, "/") && !filepath.IsAbs(name) {
		return nil
	}
	_, err := sandbox.LookPath(name, "", environ(s))
	return err
}

// explain turns a failure to start the program into a *SetupError, and leaves other errors alone.
func explain(r runner, s Spec, err error) error {
	var failed *exec.Error
	if !errors.As(err, &failed) {
		return err
	}
	problem := fmt.Sprintf("runner %s cannot start %q: %v", s.Runner, failed.Name, failed.Err)
	if errors.Is(err, os.ErrPermission) {
		return &SetupError{Problem: problem, Fix: shellquote.Join("chmod", "+x", failed.Name)}
	}
	if _, install := r.program(s); len(s.Command) == 0 {
		return &SetupError{Problem: problem, Fix: install}
	}
	return misconfigured("%s", problem)
}
