package site

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/ledger"
)

// indexStream notes the first hash of each contract, so that none vanishes or is brought in unnoticed.
const indexStream = "index"

// NoteInIndex notes a new contract, unless a whole line of the index does already.
func (c *Site) NoteInIndex(s *state.State) error {
	notes, _ := os.ReadFile(c.Store.File(indexStream)) // Append reports an index that cannot be read.
	if _, rest, noted := bytes.Cut(notes, []byte(s.First())); noted && bytes.Contains(rest, []byte("\n")) {
		return nil
	}
	// With the contract's lock file made now, a command that is refused later leaves nothing behind.
	if lock, err := disk.Try(c.custodyLock(s.ID)); err == nil {
		lock.Release()
	}
	return c.appendNote(state.IndexedRecord{Contract: s.ID, First: s.First()})
}

func (c *Site) appendNote(note state.IndexedRecord) error {
	_, err := c.Store.Append(indexStream, time.Now().UTC(), "indexed", note)
	return c.Corrupt(err)
}

// Index returns the first hashes that were noted for each contract. An id has several if it was
// submitted again after its records were removed. It writes nothing.
func (c *Site) Index() (map[string][]string, error) {
	notes, err := c.readIndex()
	if err == nil && c.reindexing() {
		notes, err = c.rebuiltIndex()
	}
	firsts := map[string][]string{}
	for _, note := range notes {
		firsts[note.Contract] = append(firsts[note.Contract], note.First)
	}
	return firsts, err
}

func (c *Site) readIndex() ([]state.IndexedRecord, error) {
	records, err := c.Store.Read(indexStream)
	if err != nil {
		return nil, c.Corrupt(err)
	}
	notes := make([]state.IndexedRecord, len(records))
	for i, record := range records {
		if err := json.Unmarshal(record.Data, &notes[i]); err != nil || record.Type != "indexed" {
			return nil, c.Corrupt(&ledger.CorruptError{
				File: c.Store.File(indexStream), Line: i + 1, Problem: "the record is unknown to this version of runagent",
			})
		}
	}
	return notes, nil
}

// readableNotes returns the notes on those lines of an index file that match their own hash.
func readableNotes(file string) (notes []state.IndexedRecord) {
	for _, record := range ledger.Salvage(indexStream, file) {
		var note state.IndexedRecord
		if record.Type == "indexed" && json.Unmarshal(record.Data, &note) == nil && state.ValidID(note.Contract) {
			notes = append(notes, note)
		}
	}
	return notes
}

// reindexing reports whether a person has set the index aside, and no write has made a new one yet.
func (c *Site) reindexing() bool { return !disk.Gone(c.damagedDir(indexStream)) }

// rebuiltIndex returns the notes of a new index. It keeps all that is still known of the old one, so
// that setting an index aside does not make it forget a contract that was removed or replaced.
func (c *Site) rebuiltIndex() ([]state.IndexedRecord, error) {
	notes := readableNotes(filepath.Join(c.damagedDir(indexStream), filepath.Base(c.Store.File(indexStream))))
	noted := map[string]bool{}
	for _, note := range notes {
		noted[note.Contract] = true
	}
	ids, err := c.Contracts()
	if err != nil {
		return nil, err
	}
	// A contract's lock file is a second witness that it was submitted here.
	locks, _ := os.ReadDir(c.custodyLock(""))
	for _, lock := range locks {
		ids = append(ids, lock.Name())
	}
	for _, id := range ids {
		if noted[id] || !state.ValidID(id) {
			continue
		}
		noted[id] = true
		note := state.IndexedRecord{Contract: id, First: strings.Repeat("0", 64)}
		if records := ledger.Salvage(Stream(id), c.Store.File(Stream(id))); len(records) > 0 && records[0].Seq == 1 {
			note.First = records[0].Hash
		}
		notes = append(notes, note)
	}
	return notes, nil
}

// reindex writes the new index if the old one was set aside. The caller holds the lock. The old
// one's folder is renamed last, so a crash leaves the rest to the next write.
func (c *Site) reindex() error {
	if !c.reindexing() {
		return nil
	}
	written, readErr := c.readIndex()
	wanted, err := c.rebuiltIndex()
	if err := errors.Join(readErr, err); err != nil {
		return err
	}
	for _, note := range wanted {
		if slices.Contains(written, note) {
			continue
		}
		if err := c.appendNote(note); err != nil {
			return err
		}
	}
	aside := c.damagedDir(indexStream)
	if err := os.Rename(aside, disk.UnusedPath(aside+time.Now().UTC().Format("-2006-01-02"))); err != nil {
		return fmt.Errorf("keep the old index: %w", err)
	}
	return disk.SyncDir(filepath.Dir(aside))
}
