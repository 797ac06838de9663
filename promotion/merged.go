package promotion

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// promoteMerged promotes a contract whose pull requests are merged, once the checks have passed on the
// merged commits. It moves no branch. Only a person runs a check again that has failed there.
func promoteMerged(ctx context.Context, c *campaign.Campaign, req Request, preview bool) (*campaign.Promotion, error) {
	custody, err := c.Take(ctx, req.Contract)
	if err != nil {
		return nil, err
	}
	defer custody.Release()
	s := custody.State
	if s.Promotion != nil {
		return s.Promotion, nil
	}
	promotion, err := state.MergedPromotion(s, c.Config)
	if err != nil {
		return nil, err
	}
	if err := c.AdmitAutomatic(req.By, s, "", campaign.ToCheckMerge); err != nil {
		return nil, err
	}
	if err := c.Audit(s); err != nil || preview {
		return promotion, err
	}
	if err := checkMerged(ctx, c, s, req, promotion); err != nil {
		return nil, err
	}
	return promotion, c.Land(ctx, req.Contract, *promotion, func(now *campaign.State) error {
		if _, err := state.MergedPromotion(now, c.Config); err != nil {
			return err
		} else if len(state.Merges(now)) != len(state.Merges(s)) {
			return schema.Refuse(now.Busy())
		}
		return schema.Refuse(now.LackOfEvidence(campaign.Subject{Binding: promotion.Landed.Binding})...)
	}, nil)
}

// checkMerged makes the merged commits the promotion's Landed, and runs the checks unless they have passed on those bytes.
func checkMerged(ctx context.Context, c *campaign.Campaign, s *campaign.State, req Request, promotion *campaign.Promotion) error {
	same, err := mergedAsOffered(ctx, c, promotion.Repos)
	if err != nil || same && s.LackOfEvidence(campaign.Subject{Binding: promotion.Landed.Binding}) == nil {
		return err
	}
	work, release, err := workDir(c, s)
	if err != nil {
		return err
	}
	defer release()
	merged, origins, err := checkOutMerged(ctx, c, s, promotion.Repos, work)
	if err != nil {
		return err
	}
	if merged.Binding != promotion.Landed.Binding {
		promotion.Offered = promotion.Landed
		if promotion.Landed, err = c.Keep(merged); err != nil {
			return err
		}
	}
	if s.LackOfEvidence(merged.Subject) == nil {
		return nil
	}
	checks := &checker{c: c, s: s, snap: merged, req: req, origins: origins, ofMerge: true}
	if err = checks.check(ctx); err == nil || checks.failures.Err() == nil {
		return err
	}
	// The records now give the failure with the ways on from it.
	if now, unread := c.State(s.ID); unread == nil && len(state.MergeFindings(now, c.Config)) > 0 {
		return schema.Refuse(state.MergeFindings(now, c.Config)...)
	}
	return err
}

// mergedAsOffered reports whether each merged commit has the tree that was offered.
func mergedAsOffered(ctx context.Context, c *campaign.Campaign, repos []campaign.Landing) (bool, error) {
	for _, l := range repos {
		if l.MergeCommit == "" {
			continue
		}
		checkout, err := checkoutOf(ctx, c, l.Repo)
		if err != nil {
			return false, err
		}
		if paths, err := checkout.ChangedPaths(ctx, l.To, l.MergeCommit); err != nil {
			return false, fmt.Errorf("compare the merged commit of %s with the offered one: %w", l.Repo, err)
		} else if len(paths) > 0 {
			return false, nil
		}
	}
	return true, nil
}

// checkOutMerged fills the folder work with the merged commits. A repository that the offer did not change is as it was then.
func checkOutMerged(ctx context.Context, c *campaign.Campaign, s *campaign.State, repos []campaign.Landing,
	work string) (*campaign.Snapshot, map[string]origin, error) {
	dirs, commits := map[string]string{}, map[string]string{}
	manifests, origins := map[string]evidence.Manifest{}, map[string]origin{}
	for _, l := range repos {
		dirs[l.Repo] = filepath.Join(work, l.Repo)
		commits[l.Repo] = state.LandedCommit(l)
		files, err := export(ctx, c, l.Repo, commits[l.Repo], dirs[l.Repo])
		if err != nil {
			return nil, nil, fmt.Errorf("check out the merged commit %.12s of %s: %w", commits[l.Repo], l.Repo, err)
		}
		manifests[l.Repo] = files.Without(c.Config.Exclude[l.Repo])
		checkout, err := checkoutOf(ctx, c, l.Repo)
		if err != nil {
			return nil, nil, err
		}
		from, to := state.LandedSpan(l)
		changed, err := checkout.ChangedPaths(ctx, from, to)
		if err != nil {
			return nil, nil, err
		}
		origins[l.Repo] = origin{commit: from, changed: slices.Sorted(slices.Values(evidence.Paths(changed)))}
	}
	merged, err := candidate.DescribeOnTips(ctx, site.Of(c), s, dirs, manifests, commits)
	return merged, origins, err
}

// pullMerges says how the contract's pull requests were merged. It returns why that is no proof of the
// work, if it is not, and leaves it to the caller whether that is a finding.
func (r *report) pullMerges(s *campaign.State, cfg campaign.Config) []schema.Reason {
	findings := state.MergeFindings(s, cfg)
	for _, note := range state.MergeNotes(s) {
		if !slices.ContainsFunc(findings, func(finding schema.Reason) bool { return finding.Message == note }) {
			r.note("%s", note)
		}
	}
	if state.IsMerged(s) && findings == nil {
		r.note("%s was merged on the forge, and the merged commit is still to be checked", s.ID)
	}
	return findings
}

// landedTree names the tree that a promotion's evidence is about.
func landedTree(p *campaign.Promotion) string {
	if p.ByPull && slices.ContainsFunc(p.Repos, func(l campaign.Landing) bool { return moves(l) && l.MergeCommit == "" }) {
		return "the tree that was offered"
	}
	return "the tree that landed"
}

// mergeCommits names, as the end of a sentence, the commits that the merges of a promotion made.
func mergeCommits(p *campaign.Promotion) (text string) {
	for _, l := range p.Repos {
		if l.MergeCommit != "" {
			text += fmt.Sprintf(", in %s as the merged commit %.12s", l.Repo, l.MergeCommit)
		}
	}
	return text
}
