package landed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/ledger"
)

// RecordMerge records a merge that happened at the given time, unless that is done already, and reports
// whether it did. The merge is against the gate if the offer was withdrawn then or at any time since:
// neither a late sync nor a later approval may make it proved.
func RecordMerge(ctx context.Context, c *site.Site, id string, merge state.PullMerge, at time.Time) (recorded bool, err error) {
	err = c.Update(ctx, id, func(s *state.State) (state.Record, error) {
		if s.Promotion != nil || state.HasMerge(s, merge.Name) {
			return nil, site.ErrUnchanged
		}
		past := &state.State{ID: id}
		state.SetEnv(past, c.Config.Env)
		err := state.Journal.Read(c.Store, site.Stream(id), func(r ledger.Record, data state.Record) {
			if merge.AgainstGate == "" && !at.IsZero() && r.Time.After(at) && couldHaveMerged(past, merge) {
				merge.AgainstGate = state.WithdrawnFor(past, *c.Config, merge)
			}
			state.Apply(past, r, data)
		})
		merge.AgainstGate = cmp.Or(merge.AgainstGate, state.WithdrawnFor(s, *c.Config, merge))
		recorded = true
		return state.MergedRecord(merge), c.Corrupt(err)
	})
	return recorded && err == nil, err
}

// couldHaveMerged reports whether what was merged had been offered by then. A forge's clock may be behind ours.
func couldHaveMerged(then *state.State, merge state.PullMerge) bool {
	newest := func(l state.Landing) bool { return l.To == merge.Offered[0] }
	return len(merge.Offered) == 0 || slices.ContainsFunc(state.OfferedIn(then, merge.Repo), newest)
}

// ExamineMerge fills in what a merge brought in, from its Head and Commit, which repo must have.
// offered are the commits that it may be of, newest first.
//
// A merge is of an offered commit if its head is only that change on some commit of the branch, and
// its commit only that head's change on the branch's tip. So it does not matter how the head was
// updated, or whether it was merged, squashed, rebased or fast-forwarded.
func ExamineMerge(ctx context.Context, repo git.Repo, merge state.PullMerge, offered []state.Landing) (state.PullMerge, error) {
	for i, l := range offered {
		if l.Branch != merge.Branch || !repo.HasCommit(ctx, l.To) {
			continue
		}
		work := git.Span{From: l.From, To: l.To}
		onto, differing, err := mergedOnto(ctx, repo, work, merge.Head, merge.Commit)
		if err != nil {
			return merge, fmt.Errorf("compare the merge %.12s with the offered commit %.12s: %w", merge.Commit, l.To, err)
		}
		if onto == "" {
			if i == 0 {
				merge.Unreviewed = remedy.Brief(inRepo(merge.Repo, differing))
			}
			continue
		}
		if merge.Offered = append(merge.Offered, l.To); merge.Onto != "" {
			continue
		}
		merge.Onto = onto
		merge.Unreviewed = nil
		both, err := changedByBoth(ctx, repo, work, onto)
		if err != nil {
			return merge, err
		}
		merge.ByLines = remedy.Brief(inRepo(merge.Repo, both))
	}
	return merge, nil
}

func inRepo(repo string, names []string) (files []evidence.Path) {
	for _, path := range evidence.Paths(names) {
		files = append(files, path.In(repo))
	}
	return files
}

// mergedOnto returns the commit that the branch had before it got the work through this head and
// commit. If they bring in anything else, it returns "" and the paths that differ.
func mergedOnto(ctx context.Context, repo git.Repo, work git.Span, head, commit string) (onto string, differing []string, err error) {
	if commit == work.To {
		return work.From, nil, nil
	}
	parents, err := repo.Parents(ctx, commit)
	if err != nil || len(parents) == 0 {
		return "", nil, err
	}
	if commit == head { // A fast-forward, so the branch's tip was the head's own base.
		bases, err := basesOf(ctx, repo, work, commit, parents)
		if err != nil {
			return "", nil, err
		}
		// A commit that has the work already is someone's addition to it, and no base.
		var others []string
		for _, base := range bases {
			if has, err := repo.IsAncestor(ctx, work.To, base); err != nil {
				return "", nil, err
			} else if !has {
				others = append(others, base)
			}
		}
		if len(others) == 0 {
			others = []string{work.From}
		}
		return appliedOnto(ctx, repo, work, others, commit)
	}
	fork, err := repo.MergeBase(ctx, head, parents[0])
	if err != nil || fork == "" {
		return "", nil, err
	}
	if onto, differing, err = appliedOnto(ctx, repo, work, []string{fork}, head); onto == "" {
		return "", differing, err
	}
	pulled := git.Span{From: fork, To: head}
	bases, err := basesOf(ctx, repo, pulled, commit, parents[:1])
	if err != nil {
		return "", nil, err
	}
	return appliedOnto(ctx, repo, pulled, bases, commit)
}

// basesOf lists the commits on which a span may have been put to give commit: the given parents and,
// since a rebase copies each commit of the span, as many more of its ancestors.
func basesOf(ctx context.Context, repo git.Repo, span git.Span, commit string, parents []string) ([]string, error) {
	copied, err := repo.Commits(ctx, span.From, span.To)
	if err != nil || len(copied) <= 1 {
		return parents, err
	}
	line, err := repo.FirstParents(ctx, parents[0], len(copied))
	if err != nil {
		return nil, fmt.Errorf("list the ancestors of %.12s: %w", commit, err)
	}
	// The oldest comes first, so that the first to fit leaves none of the copies out.
	slices.Reverse(line)
	return append(line, parents[1:]...), nil
}

// appliedOnto returns the first of the bases that, merged cleanly with a span's change, has the tree
// of commit. With none, it returns the paths in which commit differs from the closest of those merges.
func appliedOnto(ctx context.Context, repo git.Repo, span git.Span, bases []string, commit string) (onto string, differing []string, err error) {
	for _, base := range bases {
		if same, err := repo.SameChange(ctx, span, git.Span{From: base, To: commit}); err != nil {
			return "", nil, err
		} else if same {
			return base, nil, nil
		}
	}
	for _, base := range bases {
		tree, conflicts, err := repo.Merge(ctx, span.From, span.To, base)
		if err != nil {
			return "", nil, err
		}
		paths, err := repo.ChangedPaths(ctx, tree, commit)
		if err != nil {
			return "", nil, err
		}
		if paths = slices.Compact(slices.Sorted(slices.Values(append(paths, conflicts...)))); len(paths) == 0 {
			return base, nil, nil
		} else if differing == nil || len(paths) < len(differing) {
			differing = paths
		}
	}
	return "", differing, nil
}

// changedByBoth lists the paths that the work changes, and that onto has otherwise than the work found them.
func changedByBoth(ctx context.Context, repo git.Repo, work git.Span, onto string) ([]string, error) {
	own, err := repo.ChangedPaths(ctx, work.From, work.To)
	if err != nil {
		return nil, err
	}
	moved, err := repo.ChangedPaths(ctx, work.From, onto)
	slices.Sort(moved)
	return slices.DeleteFunc(own, func(path string) bool {
		_, found := slices.BinarySearch(moved, path)
		return !found
	}), err
}
