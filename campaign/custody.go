package campaign

import (
	"context"
	"errors"
	"time"

	"github.com/runagent/runagent/internal/disk"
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
