package agent

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"

	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/terminal"
)

// Terminal is where a person sits.
type Terminal struct {
	Keys   *os.File
	Screen io.Writer
}

// terminalVariables tell a program what the terminal can do, and which editor the person likes.
var terminalVariables = []string{"TERM", "COLORTERM", "TERM_PROGRAM", "TERMINFO", "NO_COLOR", "EDITOR", "VISUAL"}

// forTerminal returns the spec of a run that a person leads, who gives the first message themselves.
func forTerminal(s Spec) Spec {
	s.RolePrompt, s.Prompt, s.OnEvent = s.FullPrompt(), "", nil
	s.Env = slices.Clone(s.Env)
	for _, name := range terminalVariables {
		if value, ok := os.LookupEnv(name); ok {
			s.Env = append(s.Env, name+"="+value)
		}
	}
	return s
}

// run runs a command for the person, and writes what they are shown to transcript.
func (t *Terminal) run(ctx context.Context, command sandbox.Command, transcript io.Writer) (exit int, err error) {
	failure := terminal.Lend(ctx, t.Keys, t.Screen, transcript, func(tty *os.File) {
		command.Terminal = tty
		exit, err = sandbox.Run(ctx, command)
	})
	return exit, cmp.Or(failure, err)
}

// screenDecoder reads what a person was shown, of which nothing is an event.
type screenDecoder struct{}

func (screenDecoder) stdout([]byte) bool { return false }
func (screenDecoder) stderr([]byte)      {}
func (screenDecoder) end()               {}
