package campaign

import (
	"context"
	"errors"
	"time"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/schema"
)

// Custody is the sole right to launch on, rebase, checkpoint by hand or promote one contract.
// Other contracts go on meanwhile. The kernel releases it if its holder dies.
type Custody struct {
	// State is the contract as it was once taken.
	State *State
	lock  *disk.Lock
}

// Release gives the contract up.
func (k *Custody) Release() {
	if k.lock != nil {
		k.lock.Release()
	}
}

// Take takes custody of a contract, and closes a run that its last holder abandoned. It refuses at once
// while a run is live, and waits a moment for any other command.
func (c *Campaign) Take(ctx context.Context, id string) (*Custody, error) {
	if id == "" { // Runs without a contract do not exclude each other.
		s, err := c.Settle(ctx, id)
		return &Custody{State: s}, err
	}
	_, err := c.State(id) // Refuse an unknown id before a lock file is made for it.
	if err != nil {
		return nil, err
	}
	custody := &Custody{}
	for patience := time.Now().Add(2 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if custody.lock, err = disk.Try(c.custodyLock(id)); !errors.Is(err, disk.ErrHeld) {
			break
		}
		s, err := c.State(id)
		if err != nil {
			return nil, err
		}
		if len(s.Live()) > 0 || time.Now().After(patience) {
			return nil, schema.Refuse(s.Busy())
		}
	}
	if err != nil {
		return nil, err
	}
	if custody.State, err = c.Settle(ctx, id); err == nil {
		err = c.relink(ctx, custody.State)
	}
	if err != nil {
		custody.Release()
		return nil, err
	}
	return custody, nil
}

// relink repairs the candidate's ties to a campaign or repository that was moved.
func (c *Campaign) relink(ctx context.Context, s *State) error {
	if !s.Pinned() || s.Closed() {
		return nil
	}
	for _, name := range s.RepoNames() {
		// The operation itself reports a worktree that is gone.
		if repo, err := c.worktree(ctx, s, name); err == nil {
			if _, err := repo.Relink(); err != nil {
				return err
			}
		}
	}
	return writePointer(s.folder, c.Home, s.ID)
}

func (c *Campaign) custodyLock(id string) string { return c.runtime("locks", "contracts", id) }

// runLock is held by a run's launcher for as long as it lives.
func (c *Campaign) runLock(run string) string { return c.runtime("locks", "runs", run) }

// Alive reports whether a run has no outcome yet and its launcher lives.
func (c *Campaign) Alive(run *Run) bool {
	return run.Outcome == Running && disk.Held(c.runLock(run.ID))
}

// Settle returns a contract's state after closing, as abandoned, each run whose launcher died.
func (c *Campaign) Settle(ctx context.Context, id string) (*State, error) {
	s, err := c.State(id)
	if err != nil {
		return nil, err
	}
	for _, run := range s.Live() {
		if c.Alive(run) {
			continue
		}
		if err := c.abandon(ctx, id, run.ID); err != nil {
			return nil, err
		}
		if s, err = c.State(id); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (c *Campaign) abandon(ctx context.Context, id, runID string) error {
	lock, err := disk.Acquire(ctx, c.runtime("locks", "settle", stream(id)))
	if err != nil {
		return err
	}
	defer lock.Release()
	s, err := c.State(id)
	if err != nil {
		return err
	}
	run := s.Run(runID)
	if run.Outcome != Running {
		return nil
	}
	// Nothing of the run may still be writing when its source is read.
	if err := sandbox.Sweep(ctx, run.Tag); err != nil {
		return err
	}
	_ = disk.RemoveAll(run.TempDir())
	_, err = c.EndRun(ctx, id, runID, func(after Aftermath) RunResult {
		result := c.salvage(run)
		result.Outcome, result.Interrupted = Incomplete, true
		if len(after.Reasons) > 0 {
			result.Outcome = Failed
		}
		result.Reasons = append(after.Reasons, schema.Because(schema.Abandoned, run.Again(),
			"the launcher of run %s died; the work so far is kept", run.ID))
		return result
	})
	return err
}
