package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
)

const (
	redacted = "[redacted]"
	// minSecret keeps values such as 1 and true from shredding the log.
	minSecret = 6
)

// redactor is the forms in which secrets may be printed, longest first.
type redactor [][]byte

// newRedactor covers each value, each of its lines, and those as JSON would write them, once or twice.
func newRedactor(values []string) (r redactor) {
	for _, value := range values {
		for _, text := range append(strings.Split(value, "\n"), value) {
			if text = strings.TrimSpace(text); len(text) >= minSecret {
				r = append(r, []byte(text), jsonForm(text, true), jsonForm(text, false), jsonForm(string(jsonForm(text, false)), false))
			}
		}
	}
	slices.SortFunc(r, func(a, b []byte) int {
		if len(a) != len(b) {
			return len(b) - len(a)
		}
		return bytes.Compare(a, b)
	})
	return slices.CompactFunc(r, bytes.Equal)
}

// jsonForm returns what stands between the quotes when text is written as JSON.
func jsonForm(text string, escapeHTML bool) []byte {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(escapeHTML)
	_ = e.Encode(text) // A string always encodes.
	return b.Bytes()[1 : b.Len()-2]
}

func passedValues(s Spec) (values []string) {
	for _, name := range s.PassEnv {
		values = append(values, os.Getenv(name))
	}
	return values
}

// Redact masks the values of the named variables in a text, as Run does in its log.
func Redact(passEnv []string, text string) string {
	return string(newRedactor(passedValues(Spec{PassEnv: passEnv})).redact([]byte(text)))
}

// Redacting returns a writer that does what Redact does on the way to w. Close writes the last of it.
func Redacting(passEnv []string, w io.Writer) io.WriteCloser {
	from, to := io.Pipe()
	done := make(chan error, 1)
	go func() {
		err := newRedactor(passedValues(Spec{PassEnv: passEnv})).copy(w, from)
		_ = from.CloseWithError(err)
		done <- err
	}()
	return redactingWriter{to, done}
}

type redactingWriter struct {
	*io.PipeWriter
	done chan error
}

func (w redactingWriter) Close() error { return errors.Join(w.PipeWriter.Close(), <-w.done) }

// secretsOf covers the passed variables, and the keys written out in the settings and the command.
func secretsOf(s Spec, more ...string) (redactor, error) {
	settings, err := parseSettings(s.Settings)
	if err != nil {
		return nil, err
	}
	var m masker
	m.value(settings, false)
	m.arguments(s.Command)
	return newRedactor(slices.Concat(passedValues(s), m.found, more)), nil
}

func (r redactor) redact(data []byte) []byte {
	for _, secret := range r {
		if bytes.Contains(data, secret) {
			data = bytes.ReplaceAll(data, secret, []byte(redacted))
		}
	}
	return data
}

// clean redacts a text before cutting it to maxText, so that the cut leaves no half of a secret.
func (r redactor) clean(text string) string {
	if len(r) > 0 {
		text = string(r.redact([]byte(text)))
	}
	if len(text) > maxText {
		text = text[:maxText] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// copy redacts a stream, holding back as much as could be the start of a secret.
func (r redactor) copy(w io.Writer, from io.Reader) error {
	hold := 0
	if len(r) > 0 {
		hold = len(r[0]) - 1
	}
	var pending []byte
	chunk := make([]byte, 256<<10)
	for {
		n, err := from.Read(chunk)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		pending = r.redact(append(pending, chunk[:n]...))
		if err != nil {
			_, err := w.Write(pending)
			return err
		}
		ready := max(0, len(pending)-hold)
		if _, err := w.Write(pending[:ready]); err != nil {
			return err
		}
		pending = append(pending[:0], pending[ready:]...)
	}
}
