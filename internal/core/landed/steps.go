package landed

import (
	"context"
	"errors"
	"slices"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// Earlier returns the parts of a promoted contract's work that landed before its promotion, which does not name them:
// through a promotion that was interrupted, or the merge of one pull request among several. unknown names
// the pull requests whose merges may hold more than that work.
func Earlier(ctx context.Context, c *site.Site, s *state.State) (landings []state.Landing, unknown []string, err error) {
	interrupted, merges := state.BeforePromotion(s)
	for _, l := range interrupted {
		// A landing that is tried again within the second makes the very same commit.
		counted := slices.ContainsFunc(slices.Concat(s.Promotion.Repos, landings), func(other state.Landing) bool {
			return other.Repo == l.Repo && other.From == l.From && other.To == l.To
		})
		if _, listed := c.Config.Repos[l.Repo]; !listed || l.From == l.To || counted {
			continue
		}
		if tip, err := tipWith(ctx, c, l); err != nil {
			return nil, nil, err
		} else if tip != "" {
			landings = append(landings, l)
		}
	}
	for _, merge := range merges {
		if merge.Commit == "" || len(merge.Offered) == 0 {
			unknown = append(unknown, merge.Name)
			continue
		}
		landings = append(landings, state.Landing{
			Repo: merge.Repo, Branch: merge.Branch, From: merge.Onto, To: merge.Commit, MergedOnto: merge.Onto, MergeCommit: merge.Commit,
		})
	}
	return landings, unknown, nil
}

// OnBranch reports whether a branch has the commit of one landing, and has not reverted it.
func OnBranch(ctx context.Context, c *site.Site, l state.Landing) (bool, error) {
	tip, err := tipWith(ctx, c, l)
	if err != nil || tip == "" {
		return false, err
	}
	checkout, err := c.Checkout(ctx, l.Repo)
	if err != nil {
		return false, err
	}
	all, err := fates(ctx, checkout.Repo, tip, []git.Span{{From: l.From, To: l.To}})
	return !all[l.To].reverted, err
}

// tipWith returns the tip of a landing's branch if that has its commit, and otherwise "".
func tipWith(ctx context.Context, c *site.Site, l state.Landing) (string, error) {
	checkout, err := c.Checkout(ctx, l.Repo)
	if err != nil {
		return "", err
	}
	tip, err := checkout.Tip(ctx, l.Branch)
	if errors.Is(err, git.ErrNoCommit) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	if on, err := checkout.OnBranch(ctx, l.To, l.Branch); err != nil || !on {
		return "", err
	}
	return tip, nil
}
