package site

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// ErrUnchanged tells [Site.Update] that there is nothing to record, which is no failure.
var ErrUnchanged = errors.New("nothing to record")

// Stream names a contract's records. Runs without a contract share the campaign's own stream.
func Stream(id string) string {
	if id == "" {
		return "campaign"
	}
	return "contracts/" + id
}

// Contracts lists the ids of all contracts, sorted.
func (c *Site) Contracts() ([]string, error) { return c.Store.Streams("contracts") }

// Size is the length of a contract's records in bytes, which changes with each new record.
func (c *Site) Size(id string) int64 {
	info, err := os.Stat(c.Store.File(Stream(id)))
	if err != nil {
		return -1 // Reading the contract says what is wrong.
	}
	return info.Size()
}

// Sizes returns the campaign.Campaign.Size of every contract.
func (c *Site) Sizes() (map[string]int64, error) {
	ids, err := c.Contracts()
	sizes := make(map[string]int64, len(ids))
	for _, id := range ids {
		sizes[id] = c.Size(id)
	}
	return sizes, err
}

// Exists reports whether a contract has records, sound or not.
func (c *Site) Exists(id string) bool {
	_, ok, err := c.Store.Last(Stream(id))
	return ok || err != nil
}

// State reads one contract's records, and no other's. The id "" gives the runs that have no contract.
func (c *Site) State(id string) (*state.State, error) {
	if id != "" && !state.ValidID(id) {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status",
			"%q is not a contract id: give the `id` of a submitted contract, and not its file. An id has letters, digits, dots, - and _", id))
	}
	s, err := c.Fold(id)
	if err != nil || s.Records > 0 || id == "" {
		return s, err
	}
	known, err := c.Contracts()
	if err != nil {
		return nil, err
	}
	return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status", "%s (a new one needs `runagent contract submit FILE` first)", config.Unknown("contract", id, known)))
}

// Fold is [Site.State], but gives an empty state for an id with no records.
func (c *Site) Fold(id string) (*state.State, error) {
	records, err := c.Store.Read(Stream(id))
	if err != nil {
		return nil, c.Corrupt(err)
	}
	s, err := state.Fold(id, c.Store.File(Stream(id)), records)
	if err != nil {
		return nil, c.Corrupt(err)
	}
	state.SetEnv(s, c.Config.Env)
	CompareBaselines(c, s)
	return s, nil
}

// Corrupt turns damage into a refusal, and passes any other error through.
func (c *Site) Corrupt(err error) error {
	damage, ok := errors.AsType[*ledger.CorruptError](err)
	if !ok {
		return err
	}
	file, relErr := filepath.Rel(c.Home, damage.File)
	if relErr != nil {
		file = damage.File
	}
	where := file
	if damage.Line > 0 {
		where = fmt.Sprintf("%s:%d", file, damage.Line)
	}
	return schema.Refuse(schema.Because(schema.LedgerCorrupt, "runagent verify-evidence",
		"%s: %s. Restore the file from a backup, or submit the work under a new id", where, damage.Problem).About(file))
}

// Locked runs fn under the campaign's lock. No agent or check may work inside fn.
func (c *Site) Locked(ctx context.Context, fn func() error) error {
	if err := c.Store.Prepare(); err != nil {
		return err
	}
	lock, err := disk.Acquire(ctx, c.Runtime("lock"))
	if err != nil {
		return err
	}
	defer lock.Release()
	return fn()
}

// Update reads the state under the lock, and appends the record that decide returns for it.
func (c *Site) Update(ctx context.Context, id string, decide func(*state.State) (state.Record, error)) error {
	if id != "" && (!state.ValidID(id) || !c.Exists(id)) {
		_, err := c.State(id) // Refuse before the lock file is made.
		return err
	}
	return c.Locked(ctx, func() error {
		s, err := c.State(id)
		if err != nil {
			return err
		}
		data, err := decide(s)
		if errors.Is(err, ErrUnchanged) {
			return nil
		} else if err != nil {
			return err
		}
		if id != "" && s.Records == 1 { // Its submission may have died before the note.
			if err := c.NoteInIndex(s); err != nil {
				return err
			}
		}
		return c.Append(s, data)
	})
}

// Append makes a record durable and applies it to s. The caller holds the lock.
func (c *Site) Append(s *state.State, data state.Record) error {
	err := state.Journal.Append(c.Store, Stream(s.ID), data, func(r ledger.Record, data state.Record) { state.Apply(s, r, data) })
	return c.Corrupt(err)
}

// NoteInIndex notes a new contract, unless a whole line of the index does already.
func (c *Site) NoteInIndex(s *state.State) error {
	notes, _ := os.ReadFile(c.Store.File("index")) // Append reports an index that cannot be read.
	if _, rest, noted := bytes.Cut(notes, []byte(s.First())); noted && bytes.Contains(rest, []byte("\n")) {
		return nil
	}
	// With the contract's lock file made now, a command that is refused later leaves nothing behind.
	if lock, err := disk.Try(c.custodyLock(s.ID)); err == nil {
		lock.Release()
	}
	_, err := c.Store.Append("index", time.Now().UTC(), "indexed", state.IndexedRecord{Contract: s.ID, First: s.First()})
	return c.Corrupt(err)
}

// Ending reads how a contract ended from its last record alone: nothing follows a promotion or
// a cancellation.
func (c *Site) Ending(id string) (promotion *state.Promotion, gone bool, err error) {
	last, ok, err := c.Store.Last(Stream(id))
	if err != nil || !ok {
		return nil, !ok, c.Corrupt(err)
	}
	data, err := state.Journal.Decode(last)
	if p, ok := data.(*state.PromotedRecord); ok && err == nil {
		return (*state.Promotion)(p), false, nil
	}
	_, gone = data.(*state.CancelledRecord)
	return nil, gone || last.Type == "closed", nil
}
