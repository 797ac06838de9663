package agent

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/runagent/runagent/internal/terminal"
)

// output joins a program's two streams, line by line, into one log and one tally.
type output struct {
	readers sync.WaitGroup
	temp    string
	// screen says that the program writes to a terminal.
	screen bool
	// addresses is for the tally.
	addresses *strings.Replacer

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
	o.record("runagent: " + o.tally.secrets.clean(text))
}

// record adds a line to the log. The caller holds mu.
func (o *output) record(line string) {
	if o.log == nil {
		return
	}
	if _, err := o.log.Write(o.tally.secrets.redact([]byte(line + "\n"))); err != nil {
		o.tally.abort(fmt.Errorf("write the run's log: %w", err))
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
		if o.screen {
			line = terminal.Plain(line)
		}
		o.decode(line, stdout)
		if talk, ok := o.decoder.(dialog); o.log == nil || ok && stdout && talk.withheld() {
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
