package campaign

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Submit proposes a contract from [Campaign.ReadContract]. Submitting the same proposal again
// changes nothing. What a pilot submits that was launched on an issue is that contract.
func (c *Campaign) Submit(ctx context.Context, by Caller, contract Contract) error {
	if err := by.May(roles.Submit); err != nil {
		return err
	}
	return site.Submit(ctx, c.site, state.SubmittedRecord{By: by, Contract: contract})
}

// Amend replaces a contract with a new version. The candidate stays and the inputs are pinned
// again; evidence and verdicts for another version no longer count.
func (c *Campaign) Amend(ctx context.Context, by Caller, contract Contract) error {
	if err := by.May(roles.Amend); err != nil {
		return err
	}
	s, err := c.Settle(ctx, contract.ID)
	if err != nil {
		return err
	}
	record := state.AmendedRecord{By: by, Contract: contract, Digest: state.DigestOf(contract)}
	pinned := s.Pinned()
	if pinned {
		if record.Inputs, err = candidate.ReadInputs(ctx, c.site, contract); err != nil {
			return err
		}
	}
	return c.site.Update(ctx, contract.ID, func(s *State) (state.Record, error) {
		if s.Pinned() != pinned {
			return nil, schema.Refuse(s.Busy())
		}
		if s.Pull != nil && len(contract.Write) > 0 {
			return nil, schema.Refuse(s.NeverLands()...)
		}
		return record, schema.Refuse(slices.Concat(state.RequireOpen(s), state.RequireIdle(s, by), state.AdmitAmendment(s, by, contract))...)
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
		branch, _, err := c.site.NewTarget(ctx, name)
		if err != nil {
			return err
		}
		branches[name] = branch
	}
	err := c.site.Update(ctx, id, func(s *State) (state.Record, error) {
		if s.Branches != nil && !s.Closed() {
			return nil, site.ErrUnchanged
		}
		record := state.AcceptedRecord{By: by, Branches: branches, PullBranch: newPullBranch(id)}
		return record, schema.Refuse(append(state.RequireOpen(s), state.AdmitAcceptance(s, by)...)...)
	})
	if err != nil {
		return err
	}
	return c.announce(ctx)
}

// announce lets commands find the campaign from the checkouts of its other repositories, and
// from the home repository while another branch is checked out.
func (c *Campaign) announce(ctx context.Context) error {
	if err := c.site.RememberBranch(ctx); err != nil {
		return fmt.Errorf("note the campaign's branch: %w", err)
	}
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
			return fmt.Errorf("let %s find the campaign: %w", name, err)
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
		reasons := state.RequireOpen(s)
		if step := s.Next(c.Config, nil, time.Now()); step != nil && step.Action == ToPromote {
			reasons = s.WhileLanding() // One that the gate would refuse cannot be finished, and may be given up.
		}
		return state.CancelledRecord{By: by}, schema.Refuse(reasons...)
	})
}
