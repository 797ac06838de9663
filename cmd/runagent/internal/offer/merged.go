package offer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/notify"
	"github.com/runagent/runagent/internal/core/landed"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// noteMerge records what the merge of one of an offer's pull requests brought in. It runs no check.
func noteMerge(ctx context.Context, c *campaign.Campaign, a account.Account, s *campaign.State, pull campaign.OfferedPull, p forge.Pull) error {
	s, err := c.State(s.ID) // The head may be of an offer that was made while the forge was being asked.
	if err != nil || s.Promotion != nil || state.HasMerge(s, pull.Name) {
		return err
	}
	if p.MergeCommit == "" {
		return fmt.Errorf("%s is merged, but the forge does not say as which commit", pull.Name)
	}
	at, err := placeOf(ctx, c, a, pull.Repo)
	if err != nil {
		return err
	}
	if err := at.fetchMerge(ctx, s.ID, p); err != nil {
		return fmt.Errorf("fetch the merge of %s: %w", pull.Name, err)
	}
	merge := campaign.PullMerge{Repo: pull.Repo, Name: pull.Name, Branch: p.Base, Head: p.Head, Commit: p.MergeCommit}
	if merge, err = landed.ExamineMerge(ctx, at.Repo, merge, state.OfferedIn(s, pull.Repo)); err != nil {
		return err
	}
	if len(merge.Offered) > 0 { // The checks check it out, and have no way to the forge.
		if err := at.FetchLFS(ctx, at.remote, merge.Commit); err != nil {
			return fmt.Errorf("fetch the large files of the merge of %s: %w", pull.Name, err)
		}
	}
	if recorded, err := landed.RecordMerge(ctx, site.Of(c), s.ID, merge, p.MergedAt); !recorded {
		return err
	}
	return tellPerson(ctx, c, s.ID)
}

// fetchMerge brings the merged commit and the head into runagent's own refs. The branch comes too, so
// that whoever sees the promotion finds its work there.
func (at place) fetchMerge(ctx context.Context, id string, p forge.Pull) error {
	_, unfetched := at.fetchTarget(ctx, p.Base)
	for ref, commit := range map[string]string{"refs/runagent/merged/" + id: p.MergeCommit, "refs/runagent/merged-head/" + id: p.Head} {
		var err error
		if at.HasCommit(ctx, commit) {
			err = at.Keep(ctx, ref, commit)
		} else { // No branch need lead to it: a squashed head is on none, and the target may have been rewound.
			_, err = at.Fetch(ctx, at.remote, commit, ref)
		}
		if err != nil {
			return errors.Join(unfetched, err)
		}
	}
	return nil
}

// conclude checks and promotes a contract whose pull requests are merged, if that is its next step.
// It leaves alone one that another command is working on, and tries nothing again that was refused.
func conclude(ctx context.Context, c *campaign.Campaign, by campaign.Caller, id string) error {
	s, err := c.Settle(ctx, id)
	if err != nil {
		return err
	}
	if step := s.Next(c.Config, nil, time.Now()); step == nil || step.Action != campaign.ToCheckMerge || step.NeedsPerson {
		return nil
	}
	if c.Cluster == nil && c.Config.Cluster.Address != "" && c.Driven() {
		return nil // That drive has the machines, and this one may lack the checks' programs.
	}
	by.Automatic = true
	_, err = promotion.Promote(ctx, c, promotion.Request{By: by, Contract: id})
	refusal, refused := errors.AsType[schema.Refusal](err)
	switch {
	case !refused || ctx.Err() != nil:
		return err
	case slices.ContainsFunc(refusal, func(r schema.Reason) bool { return r.Code == schema.RunActive || r.Code == schema.ManualStartRequired }):
		return nil // Another command has it, or has just dealt with it.
	}
	// A refusal that left no record, as when `setup` fails, would otherwise be met again by every sync.
	return errors.Join(err, c.Hold(ctx, by, s, refusal), tellPerson(ctx, c, id))
}

// tellPerson notifies if a merge has left a contract to a person. A drive does that itself, but not for a closed contract.
func tellPerson(ctx context.Context, c *campaign.Campaign, id string) error {
	s, err := c.State(id)
	if err != nil {
		return err
	}
	if findings := state.MergeFindings(s, c.Config); s.Closed() && len(findings) > 0 {
		return notify.Send(ctx, c, id, campaign.ToDecide, findings[len(findings)-1])
	}
	if step := s.Next(c.Config, nil, time.Now()); state.IsMerged(s) && step.NeedsPerson && !c.Driven() {
		return notify.Send(ctx, c, id, step.Action, step.Reason)
	}
	return nil
}
