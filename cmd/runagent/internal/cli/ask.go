package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"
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

// dropTypedAhead discards what was typed while the work went on, which is no answer to what is shown only now.
func (a *app) dropTypedAhead() {
	if !a.canAsk() {
		return
	}
	keys := int(a.stdin.Fd())
	before, err := term.MakeRaw(keys) // That also hands over a line that has no Enter yet.
	if err != nil {
		return
	}
	defer func() { _ = term.Restore(keys, before) }()
	for typed := make([]byte, 4096); ; {
		var waiting unix.FdSet
		waiting.Set(keys)
		ready, err := unix.Select(keys+1, &waiting, nil, nil, &unix.Timeval{})
		if errors.Is(err, unix.EINTR) {
			continue
		} else if ready <= 0 {
			return
		}
		if n, _ := unix.Read(keys, typed); n <= 0 {
			return
		}
	}
}

// textWithDash adds to the error about an unknown flag how to give a text that looks like one.
func textWithDash(_ *cobra.Command, err error) error {
	if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown {
		return fmt.Errorf("%w. If that is your text, put -- before it", err)
	}
	return err
}

// words returns a command's text: its arguments as one sentence, or for "-" what is on stdin.
func (a *app) words(args []string) (string, error) {
	if len(args) != 1 || args[0] != "-" {
		return strings.Join(args, " "), nil
	}
	return schema.Text("stdin", a.stdin)
}
