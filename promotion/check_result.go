package promotion

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// checkResult tests the tree that will land, unless evidence for exactly those bytes exists.
func (p *promoter) checkResult(ctx context.Context, result *campaign.Snapshot, origins map[string]origin) error {
	lacking := p.s.LackOfEvidence(result.Subject)
	if lacking == nil {
		return nil
	}
	failed := slices.DeleteFunc(lacking, func(reason schema.Reason) bool { return !state.FailsWork(reason.Code) })
	if len(failed) > 0 && p.By.Automatic && state.Requeued(p.s) { // That sent it to the back, and the tree is still the same.
		return p.failedOnResult(failed)
	}
	checks := &checker{c: p.c, s: p.s, snap: result, req: p.Request, origins: origins, tentative: p.ahead()}
	err := checks.check(ctx)
	// A refusal with no recorded failure is not about the work, as when `setup` cannot reach a registry.
	if refusal, ok := errors.AsType[schema.Refusal](err); ok && checks.failures.Err() != nil {
		return p.failedOnResult(refusal)
	}
	return err
}

// failedOnResult says where the checks failed, and leads to the work's repair.
func (p *promoter) failedOnResult(reasons []schema.Reason) error {
	// With no tip moved, the result differs only as git stores it, and a rebase would change nothing.
	where, next := "on a fresh checkout of this work, ", remedy.Run(p.s.WorkCommand(p.c.Config))
	if p.tipMoved() {
		where, next = "on the tip with this work laid over it, ", remedy.Rebase(p.Contract)
	}
	for i, reason := range reasons {
		if state.FailsWork(reason.Code) {
			reason.Message = where + reason.Message + " (see " + reason.Next + ")"
			reasons[i] = next.For(reason)
		}
	}
	return schema.Refuse(reasons...)
}

// tipMoved reports whether any branch has gained other commits than the work's own since the baseline.
func (p *promoter) tipMoved() bool {
	for repo, tip := range p.tips {
		earlier, done := p.landed[repo]
		if done && tip == earlier.To {
			tip = earlier.From
		}
		if tip != p.s.Baselines[repo].Commit {
			return true
		}
	}
	return false
}

// checkBesideLanded also tests the rest of a half-landed contract with the commits that have
// followed the half that landed, since that is how the branches will stand. work is a folder for checkouts.
func (p *promoter) checkBesideLanded(ctx context.Context, result *campaign.Snapshot, repos []campaign.Landing, work string) error {
	if len(p.landed) == 0 || !slices.ContainsFunc(repos, p.stillToMove) {
		return nil
	}
	dirs, manifests, origins := maps.Clone(result.Dirs), maps.Clone(result.Manifests), p.origins(repos)
	followed := false
	for repo, earlier := range p.landed {
		tip := p.tips[repo]
		if tip == earlier.To {
			continue
		}
		followed = true
		dirs[repo] = filepath.Join(work, ".tips", repo)
		files, err := export(ctx, p.c, repo, tip, dirs[repo])
		if err != nil {
			return err
		}
		manifests[repo] = files.Without(p.c.Config.Exclude[repo])
		origins[repo] = origin{commit: tip}
	}
	if !followed {
		return nil
	}
	together, err := candidate.DescribeOnTips(ctx, site.Of(p.c), p.s, dirs, manifests, p.tips)
	if err != nil {
		return err
	}
	return p.checkResult(ctx, together, origins)
}
