package agent

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/runagent/runagent/internal/lazy"
)

const (
	// maxLine is the most of a line that is held in memory.
	maxLine = 1 << 20
	// maxString is what a longer line keeps of each JSON string.
	maxString = 32 << 10
)

// eachLine calls handle with every line and its newline, which it adds to a last line that has
// none. A line longer than maxLine is written to overflow, and handle gets it abridged.
func eachLine(r io.Reader, overflow io.Writer, handle func(line []byte, long bool) error) error {
	in := bufio.NewReaderSize(r, maxLine)
	var long *abridger
	for {
		part, err := in.ReadSlice('\n')
		more, last := errors.Is(err, bufio.ErrBufferFull), errors.Is(err, io.EOF)
		switch {
		case last && len(part) == 0 && long == nil:
			return nil
		case last:
			part = append(bytes.Clone(part), '\n')
		case more && long == nil:
			long = new(abridger)
		case err != nil && !more:
			return err
		}
		if long != nil {
			if _, err := overflow.Write(part); err != nil {
				return err
			}
			if long.add(part); more {
				continue
			}
			part = long.line()
		}
		if err := handle(part, long != nil); err != nil || last {
			return err
		}
		long = nil
	}
}

// abridger shortens the strings in a line of JSON, so that an event with a huge text still counts.
type abridger struct {
	kept     []byte
	inString bool
	length   int  // of the current string
	escaped  bool // the last byte began an escape
	digits   int  // left of a \u escape
	skipping bool
	isError  bool // the line holds errorType
	tail     []byte
}

var errorType = lazy.Regexp(`"type"\s*:\s*"error"`)

func (a *abridger) add(part []byte) {
	const overlap = 32
	a.tail = append(a.tail, part[:min(len(part), overlap)]...)
	a.isError = a.isError || errorType().Match(a.tail) || errorType().Match(part)
	a.tail = append(a.tail[:0], part[max(0, len(part)-overlap):]...)
	for _, c := range part {
		if len(a.kept) == maxLine {
			return
		}
		if a.step(c); !a.skipping {
			a.kept = append(a.kept, c)
		}
	}
}

// step follows JSON's strings, and starts skipping only between their escapes.
func (a *abridger) step(c byte) {
	a.length++
	switch {
	case !a.inString:
		a.inString, a.length = c == '"', 0
	case a.escaped:
		if a.escaped = false; c == 'u' {
			a.digits = 4
		}
	case a.digits > 0:
		a.digits--
	case c == '"':
		a.inString, a.skipping = false, false
	default:
		a.escaped, a.skipping = c == '\\', a.length > maxString
	}
}

// line fails closed: an object that is still too long to read, and may be an error, is one.
func (a *abridger) line() []byte {
	if len(a.kept) == maxLine && a.isError && isObject(a.kept) {
		return []byte(`{"type":"error","message":"an error event too large to read: see the log"}`)
	}
	return a.kept
}

func isObject(line []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(line), []byte("{")) }

// decodeEvent reports whether the line is a JSON object. A field of an unexpected type is left
// out, so that an error event with an odd message is still an error event.
func decodeEvent(line []byte, event any) bool {
	if !isObject(line) {
		return false
	}
	var odd *json.UnmarshalTypeError
	err := json.Unmarshal(line, event)
	return err == nil || errors.As(err, &odd)
}
