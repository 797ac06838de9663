package site

import (
	"cmp"
	"context"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// Custody is the sole right to launch on, rebase, checkpoint by hand or promote one contract.
// Other contracts go on meanwhile. The kernel releases it if its holder dies.
type Custody struct {
	// State is the contract as it was once taken.
	State *state.State
	lock  *disk.Lock
}

// Release gives the contract up.
func (custody *Custody) Release() { custody.lock.Release() }

// TryCustody takes a contract's lock, or fails with [disk.ErrHeld]. The caller fills in the state.
func (c *Site) TryCustody(id string) (*Custody, error) {
	lock, err := disk.Try(c.custodyLock(id))
	return &Custody{lock: lock}, err
}

// InCustody reports whether some command has taken a contract.
func (c *Site) InCustody(id string) bool { return disk.Held(c.custodyLock(id)) }

func (c *Site) custodyLock(id string) string { return c.Runtime("locks", "contracts", id) }

// HoldScratch waits for the contract's scratch checkout, which one check uses at a time, and for its
// turn in each repository with `serial_checks`. It brings the evidence in s up to date with the
// checks that went first.
func (c *Site) HoldScratch(ctx context.Context, s *state.State) (release func(), err error) {
	if err := c.Store.Prepare(); err != nil {
		return nil, err
	}
	paths := []string{c.ScratchLock(s.ID)}
	names := c.Config.RepoNames()
	for _, name := range names { // All take them in this order, so none waits for another for ever.
		repo := c.Config.Repos[name]
		used := state.Uses(s.Contract, name) || s.Contract.StartRepo(names) == name
		if repo.SerialChecks && (used || repo.Setup != "" || repo.Teardown != "") {
			paths = append(paths, c.SerialLock(name))
		}
	}
	if release, err = disk.AcquireAll(ctx, paths); err != nil {
		return nil, err
	}
	now, err := c.State(s.ID)
	if err != nil {
		release()
		return nil, err
	}
	s.Evidence = now.Evidence
	s.BaselineResults = now.BaselineResults
	return release, nil
}

// Checking reports whether an open contract's checks are running, or wait for `serial_checks`.
func (c *Site) Checking(id string) bool { return disk.Held(c.ScratchLock(id)) }

// ScratchLock is the file of the lock on a contract's scratch checkout.
func (c *Site) ScratchLock(id string) string {
	return c.Runtime("locks", "scratch", cmp.Or(id, "_campaign"))
}

// SerialLock is the file of the lock that a repository with `serial_checks` is used under.
func (c *Site) SerialLock(repo string) string { return c.Runtime("locks", "checks", repo) }
