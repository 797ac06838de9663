package campaign

import (
	"cmp"
	"context"
	"slices"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// Land finishes a promotion under the lock. gate sees the state as it is then, and may refuse.
// The intent is recorded before move touches a branch, so that a crash leaves it to be finished.
// The caller has [Custody]. With a nil move, nothing is to be committed.
func (c *Campaign) Land(ctx context.Context, id string, p Promotion, gate func(*State) error, move func() error) error {
	return c.update(ctx, id, func(s *State) (entry, error) {
		if err := gate(s); err != nil || move == nil {
			return promoted(p), err
		}
		if err := c.append(s, landing(p)); err != nil {
			return nil, err
		}
		return promoted(p), move()
	})
}

// DropLanding forgets an interrupted promotion that moved no branch.
func (c *Campaign) DropLanding(ctx context.Context, id string) error {
	return c.update(ctx, id, func(*State) (entry, error) { return landingDropped{}, nil })
}

// HoldScratch waits for the contract's scratch checkout, which one check uses at a time, and for its
// turn in each repository with `serial_checks`. It brings the evidence in s up to date with the checks that went first.
func (c *Campaign) HoldScratch(ctx context.Context, s *State) (release func(), err error) {
	if err := c.prepare(); err != nil {
		return nil, err
	}
	paths := []string{c.runtime("locks", "scratch", cmp.Or(s.ID, "_campaign"))}
	names := c.Config.RepoNames()
	for _, name := range names { // All take them in this order, so none waits for another for ever.
		repo := c.Config.Repos[name]
		if repo.SerialChecks && (s.Contract.uses(name) || s.Contract.StartRepo(names) == name || repo.Setup != "" || repo.Teardown != "") {
			paths = append(paths, c.serialLock(name))
		}
	}
	var locks []*disk.Lock
	release = func() {
		for _, lock := range locks {
			lock.Release()
		}
	}
	for _, path := range paths {
		lock, err := disk.Acquire(ctx, path)
		if err != nil {
			release()
			return nil, err
		}
		locks = append(locks, lock)
	}
	now, err := c.State(s.ID)
	if err != nil {
		release()
		return nil, err
	}
	s.Evidence = now.Evidence
	return release, nil
}

func (c *Campaign) serialLock(repo string) string { return c.runtime("locks", "checks", repo) }

// AddEvidence records the result of a check whose log is sealed, and brings s up to date with it.
func (c *Campaign) AddEvidence(ctx context.Context, s *State, e Evidence) error {
	e.Env = slices.Sorted(slices.Values(c.Config.Env))
	err := c.update(ctx, s.ID, func(now *State) (entry, error) { return e, schema.Refuse(now.whileOpen()...) })
	if err == nil {
		s.Evidence = append(s.Evidence, e)
	}
	return err
}
