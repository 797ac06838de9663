package agent

import (
	"context"
	"io"
	"time"

	"github.com/runagent/runagent/internal/sandbox"
)

// KindAbandoned is the Event that says why a run cannot finish, though its agent has reported no error.
const KindAbandoned = "abandoned"

// farewell is how long a program has to save its session and exit, once its dialog is over.
const farewell = 3 * time.Second

// A dialog is the decoder of a program that is talked to while it runs.
type dialog interface {
	decoder
	// lead does our part of the talk. It returns when that is over, and soon after ctx has ended or stdin is closed.
	// Its error is the run's.
	lead(ctx context.Context, stdin io.Writer) error
	// withheld reports whether the last line of stdout is to stay out of the log.
	withheld() bool
}

// converse runs a command for as long as its dialog lasts. A program that lingers after that is ended, which
// does not count against it.
func converse(ctx context.Context, d dialog, command sandbox.Command) (exit int, err error) {
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	talk, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer context.AfterFunc(talk, func() { time.AfterFunc(farewell, kill) })()

	theirs, ours := io.Pipe()
	led := make(chan error, 1)
	go func() {
		defer hangUp()
		led <- d.lead(talk, ours)
		_ = ours.Close()
	}()
	command.Stdin = theirs
	if exit, err = sandbox.Run(alive, command); alive.Err() != nil && ctx.Err() == nil {
		exit = 0
	}
	hangUp()
	_ = theirs.Close()
	if failure := <-led; err == nil {
		err = failure
	}
	return exit, err
}
