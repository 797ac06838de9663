package campaign

import (
	"context"
	"path/filepath"

	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Submit proposes a contract from [Campaign.ReadContract]. Submitting the same proposal again
// changes nothing.
func (c *Campaign) Submit(ctx context.Context, by Caller, k Contract) error {
	if err := by.May(roles.Submit); err != nil {
		return err
	}
	return c.site.Locked(ctx, func() error {
		s, err := c.site.Fold(k.ID)
		switch {
		case err != nil:
			return err
		case s.Records == 0:
			err = c.site.Append(s, state.SubmittedRecord{By: by, Contract: k, Digest: state.DigestOf(k)})
		case s.Digest != state.DigestOf(k) || s.Closed():
			return schema.Refuse(schema.Because(schema.InvalidInput, Command("runagent", "status", k.ID),
				"the id %q is taken by a contract that is %s: choose another id, or, while that one is open, change it with `runagent contract amend FILE`", k.ID, s.Stage()))
		}
		if err != nil || s.Records > 1 {
			return err
		}
		return c.site.NoteInIndex(s)
	})
}

// Amend replaces a contract with a new version. The candidate stays and the inputs are pinned
// again; evidence and verdicts for another version no longer count.
func (c *Campaign) Amend(ctx context.Context, by Caller, k Contract) error {
	if err := by.May(roles.Amend); err != nil {
		return err
	}
	s, err := c.Settle(ctx, k.ID)
	if err != nil {
		return err
	}
	record := state.AmendedRecord{By: by, Contract: k, Digest: state.DigestOf(k)}
	pinned := s.Pinned()
	if pinned {
		if record.Inputs, err = candidate.ReadInputs(ctx, c.site, k); err != nil {
			return err
		}
	}
	return c.site.Update(ctx, k.ID, func(s *State) (state.Record, error) {
		if s.Pinned() != pinned {
			return nil, schema.Refuse(s.Busy())
		}
		if s.Pull != nil && len(k.Write) > 0 {
			return nil, schema.Refuse(s.NeverLands()...)
		}
		return record, schema.Refuse(append(state.RequireOpen(s), state.RequireIdle(s, by)...)...)
	})
}

// Accept lets work on a proposed contract start, and fixes each repository's target branch.
func (c *Campaign) Accept(ctx context.Context, by Caller, id string) error {
	if err := by.May(roles.Accept); err != nil {
		return err
	}
	if err := c.CheckRepos(ctx); err != nil {
		return err
	}
	branches := map[string]string{}
	for _, name := range c.Config.RepoNames() {
		branch, _, err := c.Target(ctx, &State{}, name)
		if err != nil {
			return err
		}
		branches[name] = branch
	}
	err := c.site.Update(ctx, id, func(s *State) (state.Record, error) {
		if s.Branches != nil && !s.Closed() {
			return nil, site.ErrUnchanged
		}
		return state.AcceptedRecord{By: by, Branches: branches, PullBranch: newPullBranch(id)}, schema.Refuse(state.RequireOpen(s)...)
	})
	if err != nil {
		return err
	}
	return c.announce(ctx)
}

// announce lets commands find the campaign from the checkouts of its other repositories.
func (c *Campaign) announce(ctx context.Context) error {
	for _, name := range c.Config.RepoNames() {
		checkout, err := c.site.Checkout(ctx, name)
		if err != nil {
			return err
		} else if checkout.Dir == c.Home {
			continue
		}
		// A repository that is named from the home repository moves with it.
		home := c.Home
		if filepath.Join(c.Home, c.Config.Repos[name].Path, ".git") == checkout.CommonDir {
			home, _ = filepath.Rel(checkout.CommonDir, home) // Both are absolute.
		}
		if err := site.WritePointer(checkout.CommonDir, home, ""); err != nil {
			return err
		}
	}
	return nil
}

// Cancel closes a contract for good. Its candidate stays on disk.
func (c *Campaign) Cancel(ctx context.Context, by Caller, id string) error {
	if err := by.May(roles.Cancel); err != nil {
		return err
	}
	custody, err := c.Take(ctx, id)
	if err != nil {
		return err
	}
	defer custody.Release()
	return c.site.Update(ctx, id, func(s *State) (state.Record, error) {
		if s.Stage() == Cancelled {
			return nil, site.ErrUnchanged
		}
		return state.CancelledRecord{By: by}, schema.Refuse(append(state.RequireOpen(s), s.WhileLanding()...)...)
	})
}
