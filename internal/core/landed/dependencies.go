// Package landed finds out whether promoted work is on a branch now.
package landed

import (
	"cmp"
	"context"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// RequireDependencies refuses until every dependency is promoted and its bytes are committed.
func RequireDependencies(ctx context.Context, c *site.Site, s *state.State) error {
	var found schema.Findings
	for _, id := range s.Contract.DependsOn {
		promotion, gone, err := c.Ending(id)
		switch {
		case err != nil:
			found.Take(err)
		case gone:
			found.Add(schema.Because(schema.DependencyPending, "runagent contract amend --help",
				"%s depends on %s, which was cancelled or closed: amend its depends_on", s.ID, id))
		case promotion == nil:
			found.Add(remedy.Wait(id).Because(schema.DependencyPending, "%s depends on %s, which is not promoted yet", s.ID, id))
		case promotion.Integrated || promotion.ByPull:
			for _, l := range promotion.Repos {
				found.Take(uncommitted(ctx, c, id, l, promotion.ByPull))
			}
		}
	}
	return found.Err()
}

// uncommitted refuses until some commit on the branch holds what an integrated promotion, or one by pull request, approved.
func uncommitted(ctx context.Context, c *site.Site, id string, l state.Landing, byPull bool) error {
	checkout, err := c.Checkout(ctx, l.Repo)
	if err != nil {
		return err
	}
	tip, err := checkout.Tip(ctx, l.Branch)
	if err != nil {
		return err
	}
	// The commit that was promoted on may since have been amended, squashed or rebased.
	shared, err := checkout.MergeBase(ctx, l.To, tip)
	if err != nil {
		return err
	}
	if shared != "" {
		if done, err := held(ctx, checkout, shared, tip, cmp.Or(l.Tree, l.To)); done || err != nil {
			return err
		}
	}
	if byPull {
		next := state.PullCommand(checkout.Dir, l.Branch)
		return schema.Refuse(schema.Because(schema.DependencyPending, next, "%s was merged on the forge, and %s of %s does not have it yet: pull it", id, l.Branch, l.Repo))
	} else if shared != l.To {
		next := remedy.Command("git", "-C", checkout.Dir, "switch", l.Branch) + " && " + remedy.Command("git", "-C", checkout.Dir, "merge", "--no-edit", l.To)
		return schema.Refuse(schema.Because(schema.DependencyPending, next,
			"%s was promoted on commit %.12s of %s, which is not on %s yet: merge it", id, l.To, l.Repo, l.Branch))
	}
	var files []evidence.Path
	for _, path := range l.Uncommitted {
		files = append(files, path.In(l.Repo))
	}
	onPaths := func(words ...string) string {
		return remedy.Command(slices.Concat([]string{"git", "-C", checkout.Dir, "--literal-pathspecs"}, words, []string{"--"}, evidence.Strings(l.Uncommitted))...)
	}
	return schema.Refuse(remedy.About(schema.Because(schema.DependencyPending, onPaths("add", "-A")+" && "+onPaths("commit", "-m", id),
		"%s was promoted as integrated, and these bytes are not committed on %s yet: commit them as they were approved, or amend depends_on", id, l.Branch), files))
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
