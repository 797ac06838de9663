package ledger

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Store is a folder of streams and objects. Stream "a/b" is Dir/ledger/a/b.jsonl, and its head is
// Dir/heads/a/b.json. Reading takes no lock and writes nothing.
type Store struct{ Dir string }

// head names a stream's last record, and the size of the file up to its newline.
// The zero value stands for a missing head.
type head struct {
	Version int    `json:"version"`
	Seq     int    `json:"seq"`
	Hash    string `json:"hash"`
	Size    int64  `json:"size"`
}

// tail is the end of a stream.
type tail struct {
	head head
	last Record // zero if there is no record
	size int64  // where last ends
	torn []byte // what follows it
}

// File returns the path of a stream's records.
func (s Store) File(stream string) string {
	return filepath.Join(s.Dir, "ledger", stream+".jsonl")
}

// HeadFile is where a stream's last record is noted.
func (s Store) HeadFile(stream string) string {
	return filepath.Join(s.Dir, "heads", stream+".json")
}

// Files returns the paths of a stream's records and of its head.
func (s Store) Files(stream string) []string { return []string{s.File(stream), s.HeadFile(stream)} }

// StreamOf returns the stream whose records or head a path is, or "".
func (s Store) StreamOf(file string) string {
	_, name, _ := strings.Cut(strings.TrimPrefix(file, s.Dir+"/"), "/")
	if stream := strings.TrimSuffix(name, path.Ext(name)); slices.Contains(s.Files(stream), file) {
		return stream
	}
	return ""
}

// Salvage returns the records of a stream on those lines of a file that match their own hash,
// whatever has become of the chain.
func Salvage(stream, file string) (records []Record) {
	data, _ := os.ReadFile(file) // Nothing is left of a file that cannot be read.
	for line := range bytes.Lines(data) {
		if record, err := decode(stream, line); err == nil {
			records = append(records, record)
		}
	}
	return records
}

// Read returns a stream's records, or none if it does not exist. A torn last line is ignored, and
// chained records beyond the head count. Any other damage is a *CorruptError.
func (s Store) Read(stream string) ([]Record, error) {
	return steadily(stream, s.read)
}

// Last returns a stream's last record, if it has any. It reads and checks only the tail.
func (s Store) Last(stream string) (Record, bool, error) {
	t, err := steadily(stream, s.tail)
	return t.last, t.last.Seq > 0, err
}

// First returns a stream's first record, if that is whole and matches its own hash. It reads no other.
func (s Store) First(stream string) (Record, bool) {
	f, err := os.Open(s.File(stream))
	if err != nil {
		return Record{}, false
	}
	defer func() { _ = f.Close() }()
	line, err := bufio.NewReader(f).ReadBytes('\n')
	if err != nil {
		return Record{}, false
	}
	record, err := decode(stream, line)
	return record, err == nil && record.Seq == 1
}

// steadily believes damage only when it is seen repeatedly. A writer can overtake a reader once by
// creating the head, and once by replacing a torn line.
func steadily[T any](stream string, read func(string) (T, error)) (result T, err error) {
	for range 3 {
		result, err = read(stream)
		if _, corrupt := errors.AsType[*CorruptError](err); !corrupt {
			break
		}
	}
	return result, err
}

func (s Store) read(stream string) ([]Record, error) {
	h, f, err := s.open(stream)
	if f == nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	data, err := readFrom(f, 0)
	if err != nil {
		return nil, err
	}
	records, _, err := chain(f.Name(), stream, Record{}, data)
	switch {
	case err != nil:
		return nil, err
	case len(records) < h.Seq:
		problem := fmt.Sprintf("the head counts %d records, but only %d are left", h.Seq, len(records))
		return nil, &CorruptError{f.Name(), len(records) + 1, problem}
	case h.Seq == 0 && len(records) > 1:
		return nil, s.headless(stream)
	case h.Seq > 0 && (records[h.Seq-1].Hash != h.Hash || !endsLine(data, h)):
		return nil, notAtHead(f.Name(), h)
	}
	return records, nil
}

// endsLine reports whether the head's size is where its record ends.
func endsLine(data []byte, h head) bool {
	return h.Size <= int64(len(data)) && bytes.HasSuffix(data[:h.Size], ending(h.Hash))
}

func (s Store) tail(stream string) (tail, error) {
	h, f, err := s.open(stream)
	if f == nil {
		return tail{}, err
	}
	defer func() { _ = f.Close() }()
	var last Record
	if h.Seq > 0 {
		if last, err = recordAtHead(f, stream, h); err != nil {
			return tail{}, err
		}
	}
	rest, err := readFrom(f, h.Size)
	if err != nil {
		return tail{}, err
	}
	records, size, err := chain(f.Name(), stream, last, rest)
	if err != nil {
		return tail{}, err
	}
	if h.Seq == 0 && len(records) > 1 {
		return tail{}, s.headless(stream)
	}
	if len(records) > 0 {
		last = records[len(records)-1]
	}
	return tail{h, last, h.Size + int64(size), rest[size:]}, nil
}

// recordAtHead reads backwards from the head's size, in growing steps, to the start of that line.
func recordAtHead(f *os.File, stream string, h head) (Record, error) {
	for window := int64(8 << 10); ; window *= 8 {
		data := make([]byte, min(window, h.Size))
		if _, err := f.ReadAt(data, h.Size-int64(len(data))); errors.Is(err, io.EOF) {
			return Record{}, &CorruptError{f.Name(), h.Seq, "the file is shorter than its head says"}
		} else if err != nil {
			return Record{}, err
		}
		start := bytes.LastIndexByte(data[:len(data)-1], '\n') + 1
		if start == 0 && window < h.Size && window <= maxRecord {
			continue
		}
		r, err := decode(stream, data[start:])
		if err != nil {
			return Record{}, &CorruptError{f.Name(), h.Seq, err.Error()}
		}
		if r.Seq != h.Seq || r.Hash != h.Hash {
			return Record{}, notAtHead(f.Name(), h)
		}
		return r, nil
	}
}

func notAtHead(file string, h head) error {
	return &CorruptError{file, h.Seq, "the record is not the one that the head names"}
}

func (s Store) headless(stream string) error {
	return &CorruptError{s.HeadFile(stream), 0, "the stream's head is missing"}
}

// open returns a nil file for a stream that does not exist.
// It reads the head first, so that a writer can only make the file longer than the head says.
func (s Store) open(stream string) (head, *os.File, error) {
	if !fs.ValidPath(stream) || stream == "." {
		return head{}, nil, fmt.Errorf("%q is not a stream name", stream)
	}
	h, err := readHead(s.HeadFile(stream))
	if err != nil {
		return h, nil, err
	}
	f, err := os.Open(s.File(stream))
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return h, f, err
	case h.Seq > 0:
		return h, nil, &CorruptError{s.File(stream), 0, fmt.Sprintf("the file is missing, but its head counts %d records", h.Seq)}
	}
	return h, nil, nil
}

func readHead(file string) (head, error) {
	var h head
	data, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return h, nil
	} else if err != nil {
		return h, err
	}
	if json.Unmarshal(data, &h) != nil || h.Version != version || h.Seq < 1 || h.Size < 1 {
		return head{}, &CorruptError{file, 0, fmt.Sprintf("not a head of format version %d", version)}
	}
	return h, nil
}

func readFrom(f *os.File, offset int64) ([]byte, error) {
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, max(0, info.Size()-offset))
	n, err := f.ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], err
}

// Streams returns the sorted base names of the streams in a folder. A stream of which only the
// records or only the head are left is listed, so that reading it reports the loss. One whose
// first record was never finished is not.
func (s Store) Streams(folder string) ([]string, error) {
	names, err := stems(filepath.Join(s.Dir, "heads", folder), ".json")
	if err != nil {
		return nil, err
	}
	files, err := stems(filepath.Join(s.Dir, "ledger", folder), ".jsonl")
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(name string) bool {
		if _, headed := slices.BinarySearch(names, name); headed {
			return true
		}
		_, found, err := s.Last(path.Join(folder, name))
		return !found && err == nil
	})
	names = append(names, files...)
	slices.Sort(names)
	return names, nil
}

// stems returns, sorted and without it, the names in dir that have the extension.
func stems(dir, extension string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), extension); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, nil
}
