package site

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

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
func (c *Site) Contracts() ([]string, error) {
	if err := c.Store.CheckPresent(); err != nil { // A command that keeps running opened the campaign long ago.
		return nil, c.Corrupt(err)
	}
	ids, err := c.Store.Streams("contracts")
	if err != nil {
		return nil, fmt.Errorf("list the contracts: %w", err)
	}
	return ids, nil
}

// Size is the length of a contract's records in bytes, which changes with each new record.
func (c *Site) Size(id string) int64 { return statOf(c.Store.File(Stream(id))).Size }

// Stamp changes with any write to a contract's records or to their head, also one that keeps their size and their time.
type Stamp struct {
	Size int64 `json:"size"`
	// Written and HeadSet are when each of the two files last changed, in nanoseconds.
	Written int64 `json:"written"`
	HeadSet int64 `json:"head_set"`
}

// Stamp is that of a contract's records now.
func (c *Site) Stamp(id string) Stamp {
	records, head := statOf(c.Store.File(Stream(id))), statOf(c.Store.HeadFile(Stream(id)))
	return Stamp{records.Size, records.Ctim.Nano(), head.Ctim.Nano()}
}

// statOf gives the size -1 for a file that cannot be found. Reading the contract says what is wrong.
func statOf(file string) (info unix.Stat_t) {
	if unix.Stat(file, &info) != nil {
		return unix.Stat_t{Size: -1}
	}
	return info
}

// Sizes returns the [Site.Size] of every contract.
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
			"%q is not a contract id: give the `id` of a submitted contract, and not its file. "+
				"An id has letters, digits, dots, - and _", id))
	}
	s, err := c.Fold(id)
	if err != nil || s.Records > 0 || id == "" {
		return s, err
	}
	known, err := c.Contracts()
	if err != nil {
		return nil, err
	}
	return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status",
		"%s (a new one needs `runagent contract submit FILE` first)", config.Unknown("contract", id, known)))
}

// Unclosed reads the open contracts whose id has a prefix, and keeps those that are wanted.
// It goes on past one that is damaged.
func (c *Site) Unclosed(prefix string, wanted func(*state.State) bool) (states []*state.State, err error) {
	var found schema.Findings
	ids, err := c.Contracts()
	found.Take(err)
	for _, id := range ids {
		if !strings.HasPrefix(id, prefix) {
			continue
		} else if promotion, gone, _ := c.Ending(id); promotion != nil || gone {
			continue
		}
		s, err := c.State(id)
		if found.Take(err); err == nil && wanted(s) {
			states = append(states, s)
		}
	}
	return states, found.Err()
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
	state.SetRequirement(s, *c.Config)
	CompareBaselines(c, s)
	ReadChanges(c, s)
	if !s.Closed() {
		c.TraceInputs(s)
		c.readForRequireChange(s)
	}
	return s, nil
}

// readForRequireChange tells s how the candidate, as last recorded, differs from its baseline.
// If that object is damaged, the gate's audit refuses the work.
func (c *Site) readForRequireChange(s *state.State) {
	if !c.Config.RequireChange || !s.Pinned() {
		return
	}
	if source, err := c.Source(s.Identity.Source); err == nil {
		state.SetSource(s, state.Subject{Binding: s.Identity.Source.Binding}, source)
	}
}

// Locked runs fn under the campaign's lock. No agent or check may work inside fn.
func (c *Site) Locked(ctx context.Context, fn func() error) error {
	if err := c.Store.Prepare(); err != nil {
		return c.Corrupt(err)
	}
	lock, err := disk.Acquire(ctx, c.Runtime("lock"))
	if err != nil {
		return fmt.Errorf("lock the campaign: %w", err)
	}
	defer lock.Release()
	if err := c.reindex(); err != nil {
		return err
	}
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
		if err == nil {
			err = MeetsExpectation(ctx, s, data)
		}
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
	apply := func(stored ledger.Record, data state.Record) { state.Apply(s, stored, data) }
	return c.Corrupt(state.Journal.Append(c.Store, Stream(s.ID), data, apply))
}

// Ending reads how a contract ended from its last record alone, as far as that tells: nothing follows
// a promotion, and only news of its pull requests a cancellation.
func (c *Site) Ending(id string) (promotion *state.Promotion, gone bool, err error) {
	last, ok, err := c.Store.Last(Stream(id))
	if err != nil || !ok {
		return nil, !ok, c.Corrupt(err)
	}
	data, err := state.Journal.Decode(last)
	if p, ok := data.(*state.PromotedRecord); ok && err == nil {
		return (*state.Promotion)(p), false, nil
	}
	if last.Type == "offered" || last.Type == "merged" {
		s, err := c.Fold(id)
		return nil, err == nil && s.Closed(), err
	}
	_, gone = data.(*state.CancelledRecord)
	return nil, gone || last.Type == "closed", nil
}
