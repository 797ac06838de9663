package landed

import (
	"cmp"
	"context"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
)

// integratedLoss returns nil once some commit on the branch holds what an integrated promotion
// approved, unless the branch has undone that since.
func (p part) integratedLoss(ctx context.Context, c *site.Site, checkout site.Checkout, tip string) (*Loss, error) {
	if !checkout.HasCommit(ctx, p.To) {
		return p.loss(checkout.Dir, fate{absent: true, pruned: true}), nil
	}
	// The commit that was promoted on may since have been amended, squashed or rebased.
	shared, err := checkout.MergeBase(ctx, p.To, tip)
	if err != nil {
		return nil, err
	}
	if shared != "" {
		if committed, err := held(ctx, checkout, shared, tip, cmp.Or(p.Tree, p.To)); err != nil {
			return nil, err
		} else if committed {
			return p.integratedRevert(ctx, c, checkout, tip)
		}
	}
	if shared != p.To {
		return lossOf(p.onBranch(checkout.Dir, "merge", "--no-edit", p.To),
			"%s was promoted on commit %.12s of %s, which is not on %s yet, or was reset away: merge it", p.id, p.To, p.Repo, p.Branch), nil
	}
	var files []evidence.Path
	for _, path := range p.Uncommitted {
		files = append(files, path.In(p.Repo))
	}
	onPaths := func(words ...string) string {
		git := []string{"git", "-C", checkout.Dir, "--literal-pathspecs"}
		return remedy.Command(slices.Concat(git, words, []string{"--"}, evidence.Strings(p.Uncommitted))...)
	}
	loss := lossOf(onPaths("add", "-A")+" && "+onPaths("commit", "-m", p.id),
		"%s was promoted as integrated, and these files are not committed on %s yet: commit them as they were approved", p.id, p.Branch)
	loss.Reason = remedy.About(loss.Reason, files)
	return loss, nil
}

// integratedRevert finds work whose files in the contract's scope are all back as they were before it.
func (p part) integratedRevert(ctx context.Context, c *site.Site, checkout site.Checkout, tip string) (*Loss, error) {
	s, err := c.State(p.id)
	if err != nil {
		return nil, err
	}
	before, after := cmp.Or(s.Baselines[p.Repo].Commit, p.From), cmp.Or(p.Tree, p.To)
	if before == after { // It was committed by hand, with no candidate, so its last commit stands for it.
		before += "^"
	}
	if !checkout.HasCommit(ctx, before) {
		return nil, nil
	}
	work, err := checkout.ChangedPaths(ctx, before, after)
	work = slices.DeleteFunc(work, func(path string) bool { return !evidence.Match(s.Contract.Write[p.Repo], evidence.Path(path)) })
	if err != nil || len(work) == 0 {
		return nil, err
	}
	changed, err := checkout.ChangedPaths(ctx, before, tip)
	if err != nil || slices.ContainsFunc(evidence.Paths(changed), candidate.Overlaps(work)) {
		return nil, err
	}
	restore := slices.Concat([]string{"--literal-pathspecs", "restore", "--staged", "--worktree", "--source", after, "--"}, work)
	commit := slices.Concat([]string{"git", "-C", checkout.Dir, "--literal-pathspecs", "commit", "-m", p.id, "--"}, work)
	return lossOf(p.onBranch(checkout.Dir, restore...)+" && "+remedy.Command(commit...), "%s was reverted on %s of %s", p.id, p.Branch, p.Repo), nil
}

// held reports whether one commit after base, up to tip, has all that tree changes in base.
func held(ctx context.Context, k site.Checkout, base, tip, tree string) (bool, error) {
	paths, err := k.ChangedPaths(ctx, base, tree)
	if err != nil || len(paths) == 0 {
		return err == nil, err
	}
	commits, err := k.Commits(ctx, base, tip)
	if err != nil {
		return false, err
	}
	wanted := candidate.Overlaps(paths)
	for _, commit := range commits {
		differing, err := k.ChangedPaths(ctx, commit, tree)
		if err != nil || !slices.ContainsFunc(evidence.Paths(differing), wanted) {
			return err == nil, err
		}
	}
	return false, nil
}
