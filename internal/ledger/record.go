// Package ledger keeps hash-chained streams of JSON lines, and content-addressed objects.
//
// A stream is one file with a record on each line. A record's hash is the hex BLAKE3 of the line's
// bytes before the final `,"hash":`, and the next record repeats it as prev. A chain cannot show
// that its end was cut off, so a second file, the head, names the last record and where it ends.
//
// A record is made durable before its head is replaced. The head may therefore lag after a crash,
// but it never leads.
package ledger

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"

	"github.com/zeebo/blake3"
)

const (
	version   = 1
	maxRecord = 16 << 20
)

// Record is one line of a stream. Seq counts from 1, and the first record's Prev is empty.
type Record struct {
	Version int             `json:"version"`
	Stream  string          `json:"stream"`
	Seq     int             `json:"seq"`
	Prev    string          `json:"prev"`
	Time    time.Time       `json:"time"`
	Type    string          `json:"type"`
	Data    json.RawMessage `json:"data"`
	Hash    string          `json:"hash"`
}

// CorruptError reports stored bytes that are not the ones that were written.
// Line counts from 1, and is 0 when the problem is with the whole file.
type CorruptError struct {
	File    string
	Line    int
	Problem string
}

func (e *CorruptError) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %s", e.File, e.Problem)
	}
	return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Problem)
}

// Parse checks that data is a whole chain of the stream, and returns its records. With no head to
// excuse it, a last line without a newline is a *CorruptError too.
func Parse(stream string, data []byte) ([]Record, error) {
	records, size, err := chain(stream, stream, Record{}, data)
	if err != nil {
		return nil, err
	}
	if size < len(data) {
		return nil, &CorruptError{stream, len(records) + 1, "the last line is cut short"}
	}
	return records, nil
}

// chain returns the records that follow last in the complete lines of data, and those lines' size.
func chain(file, stream string, last Record, data []byte) (records []Record, size int, err error) {
	size = bytes.LastIndexByte(data, '\n') + 1
	for line := range bytes.Lines(data[:size]) {
		r, err := decode(stream, line)
		if err == nil {
			err = r.follows(last)
		}
		if err != nil {
			return nil, 0, &CorruptError{file, last.Seq + 1, err.Error()}
		}
		records, last = append(records, r), r
	}
	return records, size, nil
}

func (r Record) follows(last Record) error {
	if r.Seq != last.Seq+1 {
		return fmt.Errorf("record %d stands where record %d belongs", r.Seq, last.Seq+1)
	}
	if r.Prev != last.Hash {
		return fmt.Errorf("record %d does not follow from the one before it", r.Seq)
	}
	return nil
}

// decode checks all that one line, with its newline, can show by itself.
func decode(stream string, line []byte) (Record, error) {
	var r Record
	if len(line) > maxRecord {
		return r, fmt.Errorf("the line is longer than %d MiB", maxRecord>>20)
	}
	if err := json.Unmarshal(line, &r); err != nil {
		return r, fmt.Errorf("not a record: %w", err)
	}
	if r.Version != version {
		return r, fmt.Errorf("format version %d is unknown; this runagent reads version %d", r.Version, version)
	}
	if body, ok := bytes.CutSuffix(line, ending(r.Hash)); !ok || sum(body) != r.Hash {
		return r, fmt.Errorf("record %d does not match its hash", r.Seq)
	}
	if r.Stream != stream {
		return r, fmt.Errorf("the record belongs to stream %q", r.Stream)
	}
	return r, nil
}

// encode returns the line of a record that has no hash yet.
func encode(r Record) ([]byte, error) {
	line, err := marshal(r)
	if err != nil {
		return nil, err
	}
	body := bytes.TrimSuffix(line, ending(""))
	return append(body, ending(sum(body))...), nil
}

// marshal returns one line, and leaves <, > and & as grep would look for them.
func marshal(v any) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return line.Bytes(), err
}

func ending(hash string) []byte {
	return []byte(`,"hash":"` + hash + "\"}\n")
}

func sum(data []byte) string {
	hash := blake3.Sum256(data)
	return hex.EncodeToString(hash[:])
}
