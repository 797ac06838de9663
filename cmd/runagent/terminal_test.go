package main

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"

	"github.com/creack/pty"

	"github.com/runagent/runagent/internal/terminal"
)

// screen is runagent on a real terminal, with a person's eyes and hands.
type screen struct {
	l    *lead
	cmd  *exec.Cmd
	keys *os.File
	// ended is closed once all that it printed has been read.
	ended chan struct{}

	mu    sync.Mutex
	shown []byte
	// read is how much of the text earlier waits have used up.
	read int
}

func (l *lead) onTerminal(args ...string) *screen {
	l.Helper()
	s := &screen{l: l, cmd: l.Command("runagent", args...), ended: make(chan struct{})}
	s.cmd.Env = append(s.cmd.Env, "TERM=xterm-256color", "SHELL=/bin/sh")
	var err error
	s.keys, err = pty.StartWithSize(s.cmd, &pty.Winsize{Rows: 50, Cols: 160})
	l.Check(err)
	go func() {
		defer close(s.ended)
		_, _ = io.Copy(s, s.keys)
	}()
	l.Cleanup(func() { _, _ = s.cmd.Process.Kill(), s.keys.Close() })
	return s
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shown = append(s.shown, p...)
	return len(p), nil
}

func (s *screen) raw() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return string(s.shown)
}

func (s *screen) text() string { return string(terminal.Plain([]byte(s.raw()))) }

// sees waits for each text in turn, after those that it has seen before.
func (s *screen) sees(texts ...string) *screen {
	s.l.Helper()
	for _, text := range texts {
		for over, deadline := false, time.After(3*time.Minute); ; {
			all := s.text()
			if at := strings.Index(all[min(s.read, len(all)):], text); at >= 0 {
				s.read += at + len(text)
				break
			} else if over {
				s.l.Fatalf("the screen never showed %q:\n%s", text, all)
			}
			select {
			case <-s.ended:
				over = true
			case <-deadline:
				over = true
			case <-time.After(20 * time.Millisecond):
			}
		}
	}
	return s
}

func (s *screen) types(keys string) *screen {
	s.l.Helper()
	_, err := io.WriteString(s.keys, keys)
	s.l.Check(err)
	return s
}

// exits wants the command to end with this code, and returns all that it showed.
func (s *screen) exits(want int) string {
	s.l.Helper()
	select {
	case <-s.ended:
	case <-time.After(3 * time.Minute):
		s.l.Fatalf("it never ended:\n%s", s.text())
	}
	if _ = s.cmd.Wait(); s.cmd.ProcessState.ExitCode() != want {
		s.l.Fatalf("exit code %d, want %d:\n%s", s.cmd.ProcessState.ExitCode(), want, s.text())
	}
	return s.text()
}
