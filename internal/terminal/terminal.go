// Package terminal lets a person use a confined program, and answer a question.
package terminal

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"github.com/creack/pty"
	"github.com/muesli/cancelreader"
	"golang.org/x/term"

	"github.com/runagent/runagent/internal/lazy"
)

// leaveModes ends the modes that a full-screen program has set: the other screen, the hidden cursor, and the
// reports of the mouse, the focus, pastes and keys.
const leaveModes = "\x1b[?1049l\x1b[?25h\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\x1b[?2004l\x1b[<u\r\n"

// Lend calls run with a new terminal that passes on the person's keys and size, and whose output goes to them
// and to transcript. The program never holds the person's own, so it cannot type into their shell afterwards.
// The end of ctx means that the program was killed, and had no chance to tidy the screen.
func Lend(ctx context.Context, person *os.File, screen, transcript io.Writer, run func(tty *os.File)) error {
	ours, theirs, err := pty.Open()
	if err != nil {
		return fmt.Errorf("make a terminal: %w", err)
	}
	defer func() { _, _ = ours.Close(), theirs.Close() }()
	keys, err := cancelreader.NewReader(person)
	if err != nil {
		return fmt.Errorf("read from the terminal: %w", err)
	}
	defer func() { _ = keys.Close() }()
	before, err := term.MakeRaw(int(person.Fd()))
	if err != nil {
		return fmt.Errorf("take over the terminal: %w", err)
	}
	defer func() { _ = term.Restore(int(person.Fd()), before) }()

	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	copySize(person, theirs)
	var sizing, reading, showing sync.WaitGroup
	sizing.Go(func() {
		for range resized {
			copySize(person, theirs)
		}
	})
	// Keys go through a pipe, so that a program that does not read them cannot keep the reading from ending.
	typed, typing := io.Pipe()
	reading.Go(func() { _, _ = io.Copy(typing, keys) })
	go func() { _, _ = io.Copy(ours, typed) }()
	showing.Go(func() { _, _ = io.Copy(io.MultiWriter(transcript, regardless{screen}), ours) })

	run(theirs)
	signal.Stop(resized)
	close(resized)
	sizing.Wait()
	keys.Cancel()
	_, _ = typing.Close(), theirs.Close() // With that, reading ours ends once all is shown.
	reading.Wait()
	showing.Wait()
	if ctx.Err() != nil {
		_, _ = io.WriteString(screen, leaveModes)
	}
	return nil
}

// copySize gives the usual size where the person's terminal states none.
func copySize(from, to *os.File) {
	size, err := pty.GetsizeFull(from)
	if err != nil || size.Cols == 0 || size.Rows == 0 {
		size = &pty.Winsize{Rows: 24, Cols: 80}
	}
	_ = pty.Setsize(to, size)
}

// regardless goes on when a screen is gone, so that the transcript stays whole.
type regardless struct{ io.Writer }

func (r regardless) Write(p []byte) (int, error) {
	_, _ = r.Writer.Write(p)
	return len(p), nil
}

var escape = lazy.Regexp(`\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]P_][^\a\x1b]*(?:\a|\x1b\\)|[ -/]*[0-~])|[\r\a]`)

// Plain returns a terminal's output without what only moves the cursor or sets a colour or a mode.
func Plain(output []byte) []byte { return escape().ReplaceAll(output, nil) }

// ReadLine returns the next line that the person types, trimmed. answered is false if their input or ctx has ended first.
func ReadLine(ctx context.Context, person *os.File) (line string, answered bool) {
	keys, err := cancelreader.NewReader(person)
	if err != nil {
		return "", false
	}
	defer func() { _ = keys.Close() }()
	defer context.AfterFunc(ctx, func() { keys.Cancel() })()
	line, err = bufio.NewReader(keys).ReadString('\n') // A terminal gives one line at a time, so no later one is lost.
	return strings.TrimSpace(line), err == nil
}
