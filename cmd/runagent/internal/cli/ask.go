package cli

import (
	"context"
	"strings"

	"golang.org/x/term"

	"github.com/runagent/runagent/internal/terminal"
	"github.com/runagent/runagent/schema"
)

// canAsk reports whether a person is there to answer.
func (a *app) canAsk() bool { return !a.json && a.err.terminal && term.IsTerminal(int(a.stdin.Fd())) }

// ask returns a person's answer. Ctrl-C and the end of their input give "", as Enter does.
func (a *app) ask(ctx context.Context, question string) string {
	a.err.write(a.err.paint(bold, inert(question)) + " ")
	answer, answered := terminal.ReadLine(ctx, a.stdin)
	if !answered {
		a.err.write("\n")
		return ""
	}
	return answer
}

// words returns a command's text: its arguments as one sentence, or for "-" what is on stdin.
func (a *app) words(args []string) (string, error) {
	if len(args) != 1 || args[0] != "-" {
		return strings.Join(args, " "), nil
	}
	return schema.Text("stdin", a.stdin)
}
