package landed

import (
	"context"
	"slices"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// Earlier returns the parts of a promoted contract's work that landed before its promotion, which does not name them:
// through a promotion that was interrupted, or the merge of one pull request among several. unknown names the
// ways by which a part may have landed whose commits cannot be told.
func Earlier(ctx context.Context, c *site.Site, s *state.State) (landings []state.Landing, unknown []string, err error) {
	interrupted, merges := state.BeforePromotion(s)
	for _, last := range s.Promotion.Repos {
		tried := slices.DeleteFunc(slices.Clone(interrupted), func(l state.Landing) bool { return l.Repo != last.Repo || l.From == l.To })
		if _, listed := c.Config.Repos[last.Repo]; !listed || len(tried) == 0 {
			continue
		}
		checkout, err := c.Checkout(ctx, last.Repo)
		if err != nil {
			return nil, nil, err
		}
		made, known, err := madeBefore(ctx, checkout.Repo, tried, last)
		if err != nil {
			return nil, nil, err
		} else if landings = append(landings, made...); !known {
			unknown = append(unknown, "an interrupted promotion in "+last.Repo)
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

// madeBefore picks, of the landings that were tried in one repository, those whose work its branch had when the
// last one began. What has become of the branch since does not change that.
func madeBefore(ctx context.Context, repo git.Repo, tried []state.Landing, last state.Landing) (made []state.Landing, known bool, err error) {
	if !repo.HasCommit(ctx, last.From) {
		return nil, false, nil
	}
	var rewritten []state.Landing
	known = true
	for _, l := range tried {
		all, err := fates(ctx, repo, last.From, []git.Span{{From: l.From, To: l.To}})
		if err != nil {
			return nil, false, err
		}
		if fate := all[l.To]; fate.absent || fate.reverted {
			known = known && fate.leftNoTrace() // Otherwise it may have landed, and been amended.
			continue
		}
		if itself, err := repo.IsAncestor(ctx, l.To, last.From); err != nil {
			return nil, false, err
		} else if !itself {
			rewritten = []state.Landing{l}
		} else if !slices.ContainsFunc(made, func(other state.Landing) bool { return other.To == l.To }) {
			made = append(made, l) // Two tries within one second make the very same commit.
		}
	}
	if made == nil { // Otherwise it is a try that failed, and looks like one that did not.
		made = rewritten
	}
	return made, known || made != nil, nil
}
