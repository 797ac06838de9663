package campaign

import (
	"context"
	"errors"
	"reflect"
	"time"

	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// AdmitAutomatic is the boundary that every automatic launch, check, rebase and promotion passes
// before it makes or spends anything. It lets through only the step that the ledger calls for
// now, whatever the caller planned. role is "" where the step is no run. A person always passes.
func (c *Campaign) AdmitAutomatic(by Caller, s *State, role string, actions ...Action) error {
	return state.AdmitAutomatic(c.Config, by, s, role, time.Now(), actions...)
}

// UnrecordedFor refuses an automatic caller bytes that nobody has answered for.
func (c *Campaign) UnrecordedFor(by Caller, s *State, snap *Snapshot) error {
	if !by.Automatic {
		return nil
	}
	return candidate.SourceChanged(c.site, s, s.Identity.Source, snap)
}

// Hold records why an automatic step could not be taken, so that `status` says it until the next
// record. It records nothing if the contract has moved on since it had this many records.
func (c *Campaign) Hold(ctx context.Context, by Caller, seen *State, reasons []schema.Reason) error {
	return c.site.Update(ctx, seen.ID, func(s *State) (state.Record, error) {
		if s.Closed() || s.Records != seen.Records || reflect.DeepEqual(state.Held(s), reasons) {
			return nil, site.ErrUnchanged
		}
		return state.HeldRecord{By: by, Reasons: reasons}, nil
	})
}

// TakeDrive takes the sole right to drive the campaign, or refuses.
func (c *Campaign) TakeDrive() (release func(), err error) {
	if err := c.site.Store.Prepare(); err != nil {
		return nil, err
	}
	// The children of a drive that was just killed keep its lock for an instant.
	for patience := time.Now().Add(time.Second); time.Now().Before(patience); time.Sleep(20 * time.Millisecond) {
		if lock, err := disk.Try(c.driveLock()); !errors.Is(err, disk.ErrHeld) {
			return lock.Release, err
		}
	}
	return nil, schema.Refuse(schema.Because(schema.RunActive, "runagent status", "another `runagent drive` is at work on this campaign, and takes up new contracts by itself"))
}

// Driven reports whether a drive is at work on the campaign.
func (c *Campaign) Driven() bool { return disk.Held(c.driveLock()) }

func (c *Campaign) driveLock() string { return c.site.Runtime("locks", "drive") }
