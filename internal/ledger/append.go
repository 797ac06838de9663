package ledger

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/runagent/runagent/internal/disk"
)

// errTooLarge refuses a record whose line would be longer than 16 MiB.
var errTooLarge = errors.New("a record may be at most 16 MiB")

// Append adds a record, and returns once it is durable. The caller holds a lock that excludes the
// stream's other writers. A torn last line is first moved to Dir/torn. After an error the stream
// has the records that it had before.
func (s Store) Append(stream string, now time.Time, typ string, data any) (Record, error) {
	t, err := s.tail(stream)
	if err != nil {
		return Record{}, err
	}
	r, line, err := next(t.last, stream, now, typ, data)
	if err == nil {
		err = s.recover(stream, t)
	}
	if err == nil {
		err = s.write(stream, t.size, line, head{version, r.Seq, r.Hash, t.size + int64(len(line))})
	}
	if err != nil {
		return Record{}, fmt.Errorf("append to %s: %w", s.File(stream), err)
	}
	if r.Seq == 1 {
		s.protect() // Now there is something to lose.
	}
	return r, nil
}

// next returns the record after last and its line. It reads the line back, so that nothing is ever
// written that Read would refuse.
func next(last Record, stream string, now time.Time, typ string, data any) (Record, []byte, error) {
	raw, err := marshal(data)
	if err != nil {
		return Record{}, nil, err
	}
	if len(raw) > maxRecord {
		return Record{}, nil, errTooLarge
	}
	line, err := encode(Record{version, stream, last.Seq + 1, last.Hash, now.UTC(), typ, raw, ""})
	if err != nil {
		return Record{}, nil, err
	}
	if len(line) > maxRecord {
		return Record{}, nil, errTooLarge
	}
	r, err := decode(stream, line)
	return r, line, err
}

// recover clears up after a writer that died.
func (s Store) recover(stream string, t tail) error {
	if len(t.torn) > 0 {
		name := fmt.Sprintf("%s.%d.%s", stream, t.last.Seq+1, sum(t.torn)[:16])
		if err := disk.WriteFile(filepath.Join(s.Dir, "torn", name), t.torn); err != nil {
			return err
		}
		if err := s.cut(stream, t.size); err != nil {
			return err
		}
	}
	if t.last.Seq != 1 {
		return nil
	}
	// Two records without a head are corrupt, so the head must be durable before the second.
	if t.head.Seq == 1 {
		return disk.SyncDir(filepath.Dir(s.HeadFile(stream)))
	}
	if err := s.sync(stream); err != nil {
		return err
	}
	data, err := marshal(head{version, 1, t.last.Hash, t.size})
	if err != nil {
		return err
	}
	return disk.WriteFile(s.HeadFile(stream), data)
}

// write prepares the head before it adds the line, so that a full disk is met while there is
// nothing to undo. The head's folder is not synced: an older head is still a valid one.
func (s Store) write(stream string, size int64, line []byte, h head) error {
	data, err := marshal(h)
	if err != nil {
		return err
	}
	staged := s.HeadFile(stream) + ".next"
	if err = fill(staged, os.O_TRUNC, data); err == nil {
		err = fill(s.File(stream), os.O_APPEND, line)
		if err == nil && size == 0 {
			err = disk.SyncDir(filepath.Dir(s.File(stream)))
		}
		if err == nil {
			err = os.Rename(staged, s.HeadFile(stream))
		}
		if err != nil {
			err = errors.Join(err, s.cut(stream, size))
		}
	}
	if err != nil {
		_ = os.Remove(staged)
	}
	return err
}

func fill(file string, flag int, data []byte) error {
	if err := disk.MkdirAll(filepath.Dir(file)); err != nil {
		return err
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|flag, 0o644)
	if err != nil {
		return err
	}
	return disk.Fill(f, data)
}

// cut durably drops whatever the stream's file holds beyond size.
func (s Store) cut(stream string, size int64) error {
	if info, err := os.Stat(s.File(stream)); errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == size {
		return nil
	}
	if err := os.Truncate(s.File(stream), size); err != nil {
		return err
	}
	return s.sync(stream)
}

// sync makes the stream's file and its name durable.
func (s Store) sync(stream string) error {
	if err := fill(s.File(stream), os.O_APPEND, nil); err != nil {
		return err
	}
	return disk.SyncDir(filepath.Dir(s.File(stream)))
}
