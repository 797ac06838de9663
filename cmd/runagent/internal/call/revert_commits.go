package call

import (
	"context"
	"maps"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/landed"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// landingsOf returns all that a contract has landed, or refuses if that is nothing, or is not known.
func landingsOf(ctx context.Context, at *site.Site, s *state.State) ([]state.Landing, error) {
	refuse := func(next, format string, args ...any) ([]state.Landing, error) {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, next, format, args...))
	}
	status := campaign.Command("runagent", "status", s.ID)
	switch {
	case s.Promotion == nil:
		return refuse(status, "%s is %s, and only promoted work can be reverted. An open contract can be cancelled", s.ID, s.Stage())
	case s.Promotion.Integrated:
		return nil, leaveToWorker(s, "was merged by hand, so runagent does not know which commits are its work")
	}
	earlier, unknown, err := landed.Earlier(ctx, at, s)
	if err != nil {
		return nil, err
	} else if unknown != nil {
		return nil, leaveToWorker(s, "landed in part through "+unknown[0]+", and runagent does not know which of those changes are its work")
	}
	landings := slices.Concat(s.Promotion.Repos, earlier)
	if landings = slices.DeleteFunc(landings, func(l state.Landing) bool { return l.From == l.To }); len(landings) == 0 {
		return refuse(status, "%s changed no file, so there is nothing to revert", s.ID)
	}
	for _, l := range landings {
		if _, listed := at.Config.Repos[l.Repo]; !listed {
			return refuse(at.Config.EditCommand(), "%s changed the repository %s, which the campaign no longer has: add it again", s.ID, l.Repo)
		}
	}
	return landings, nil
}

// leaveToWorker refuses work that no rebase can take back. why goes on from the contract's id.
func leaveToWorker(s *state.State, why string) error {
	next := campaign.Command("runagent", "do", "Undo the change of the contract "+s.ID+", whose goal was: "+s.Contract.Goal)
	return schema.Refuse(schema.Because(schema.InvalidInput, next, "%s %s: have a worker undo it, or use `git revert`", s.ID, why))
}

// stillOnTarget returns, by repository, those of the landings that the branches have on which a revert would land.
// It refuses if there is none, and if another would or might outlive the revert.
func stillOnTarget(ctx context.Context, at *site.Site, s *state.State, landings []state.Landing) (map[string]state.Span, error) {
	spans := map[string]state.Span{}
	var gone []schema.Reason
	for _, l := range landings {
		onTarget := l
		var err error
		if onTarget.Branch, _, err = at.Target(ctx, &state.State{}, l.Repo); err != nil {
			return nil, err
		}
		loss, err := lossOn(ctx, at, s, onTarget)
		if err != nil {
			return nil, err
		}
		from, to := state.LandedSpan(l)
		switch _, twice := spans[l.Repo]; {
		case loss == nil && twice:
			return nil, leaveToWorker(s, "landed in "+l.Repo+" in several steps, and a revert takes back only one")
		case loss == nil:
			spans[l.Repo] = state.Span{From: from, To: to}
			continue
		}
		if err := requireGoneFromOwnBranch(ctx, at, s, l, onTarget.Branch); err != nil {
			return nil, err
		} else if byPull(s, l) && awaitsPull(ctx, at, onTarget) {
			return nil, schema.Refuse(loss.Reason)
		} else if !loss.NoTrace {
			return nil, leaveToWorker(s, "has had its commit in "+l.Repo+" rewritten or removed, and the files there may still hold some of that work")
		}
		gone = append(gone, schema.Because(schema.NoChange, campaign.Command("runagent", "status", s.ID), "there is nothing to revert: %s", loss.Message))
	}
	if len(spans) == 0 {
		return nil, schema.Refuse(gone...)
	}
	return spans, nil
}

func byPull(s *state.State, l state.Landing) bool { return s.Promotion.ByPull || l.MergeCommit != "" }

// lossOn returns nil if a landing's branch has its work.
func lossOn(ctx context.Context, at *site.Site, s *state.State, l state.Landing) (*landed.Loss, error) {
	part := &state.Promotion{ByPull: byPull(s, l), Repos: []state.Landing{l}}
	losses, err := landed.Losses(ctx, at, map[string]*state.Promotion{s.ID: part})
	if err != nil || len(losses[s.ID]) == 0 {
		return nil, err
	}
	return &losses[s.ID][0], nil
}

// requireGoneFromOwnBranch refuses if work that the target lacks is still on the other branch where it landed.
func requireGoneFromOwnBranch(ctx context.Context, at *site.Site, s *state.State, l state.Landing, target string) error {
	own, _, err := at.BranchNow(ctx, l.Repo, l.Branch)
	if err != nil || own == "" || own == target {
		return err
	}
	if loss, err := lossOn(ctx, at, s, l); err != nil || loss != nil {
		return err
	}
	repo := at.Config.Repos[l.Repo]
	next := campaign.Command("git", "-C", repo.Dir(), "switch", own)
	if repo.Branch != "" || config.OnForge(*at.Config, l.Repo) {
		next = at.Config.EditCommand()
	}
	return schema.Refuse(schema.Because(schema.BaselineMoved, next,
		"%s is on the branch %s of %s, and a revert would land on %s, which lacks it: make %[2]s the branch where work lands", s.ID, own, l.Repo, target))
}

// awaitsPull reports whether a merge on the forge has yet to reach a target branch that is here.
func awaitsPull(ctx context.Context, at *site.Site, l state.Landing) bool {
	if config.OnForge(*at.Config, l.Repo) {
		return false
	}
	checkout, err := at.Checkout(ctx, l.Repo)
	if err != nil {
		return true
	}
	on, _ := checkout.OnBranch(ctx, state.LandedCommit(l), l.Branch) // Git need not know the commit yet.
	return !on
}

// requireUnprotected refuses a revert that could never land, before a review is spent on it.
func requireUnprotected(ctx context.Context, at *site.Site, request state.Request) error {
	var protected []evidence.Path
	for _, repo := range slices.Sorted(maps.Keys(request.Undo)) {
		checkout, err := at.Checkout(ctx, repo)
		if err != nil {
			return err
		}
		paths, err := checkout.ChangedPaths(ctx, request.Undo[repo].From, request.Undo[repo].To)
		if err != nil {
			return err
		}
		for _, path := range paths {
			if file := evidence.Path(path).In(repo); state.ProtectionOf(*at.Config, &state.State{}, file) == state.ProtectedByCampaign {
				protected = append(protected, file)
			}
		}
	}
	if protected == nil {
		return nil
	}
	return schema.Refuse(campaign.About(schema.Because(schema.ScopeViolation, at.Config.EditCommand(),
		"%s changed these files, which the campaign's `protect` now covers: take them out of that, or use `git revert`", request.Reverts), protected))
}
