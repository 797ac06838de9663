// Package landed finds out whether promoted work is on a branch now.
package landed

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/git"
)

// fate is what has become of one commit on one branch. The zero value means that its work is there.
type fate struct {
	// absent says that the branch has neither the commit nor a rewritten one with its changes.
	absent bool
	// asBefore goes with absent if each of its files is as it was before the commit.
	asBefore bool
	// pruned says that git no longer has the commit at all.
	pruned bool
	// reverted says that the branch has had the work, and has undone it. revert is the commit that says so, if one does.
	reverted bool
	revert   string
}

// leftNoTrace reports whether the branch is known to have nothing of the work.
func (f fate) leftNoTrace() bool { return f.reverted || f.asBefore }

// fates looks for the work of each span in the history of tip, and returns its fate by the span's To.
// The number of git processes grows only with the commits that were rewritten or reverted.
func fates(ctx context.Context, repo git.Repo, tip string, spans []git.Span) (map[string]fate, error) {
	all := map[string]fate{}
	spans = slices.DeleteFunc(slices.Clone(spans), func(span git.Span) bool { return span.To == tip })
	if len(spans) == 0 {
		return all, nil
	}
	changes, err := repo.SpanChanges(ctx, spans)
	if err != nil {
		return nil, err
	}
	files, err := repo.FileIDs(ctx, tip, pathsOf(slices.Concat(slices.Collect(maps.Values(changes))...)))
	if err != nil {
		return nil, err
	}
	var touched []git.Span // Those whose files are no longer as they left them.
	for _, span := range spans {
		own, known := changes[span.To]
		if !known {
			all[span.To] = fate{absent: true, pruned: true}
		} else if slices.ContainsFunc(own, func(change git.FileChange) bool { return files[change.Path] != change.After }) {
			touched = append(touched, span)
		}
	}
	if len(touched) == 0 {
		return all, nil
	}
	branch, err := readHistory(ctx, repo, tip, touched)
	if err != nil {
		return nil, err
	}
	for _, span := range touched {
		if all[span.To], err = branch.fateOf(ctx, span, changes[span.To], files); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func pathsOf(changes []git.FileChange) (paths []string) {
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// history is what one branch's commits say about some spans.
type history struct {
	repo    git.Repo
	tip     string
	lacks   map[string]bool
	reverts []git.Revert
	// undid has the changes of each revert, and lines the files that were read, by version.
	undid map[string][]git.FileChange
	lines map[string]map[string]bool
}

func readHistory(ctx context.Context, repo git.Repo, tip string, spans []git.Span) (h history, err error) {
	h = history{repo: repo, tip: tip, lines: map[string]map[string]bool{}}
	var commits []string
	for _, span := range spans {
		commits = append(commits, span.To)
	}
	if h.lacks, err = repo.NotIn(ctx, tip, commits); err != nil {
		return h, err
	}
	if h.reverts, err = repo.Reverts(ctx, tip, commits); err != nil || len(h.reverts) == 0 {
		return h, err
	}
	var reverts []git.Span
	for _, revert := range h.reverts {
		reverts = append(reverts, revert.Span)
	}
	h.undid, err = repo.SpanChanges(ctx, reverts)
	return h, err
}

// fateOf is for a span of whose files some have changed since. files has them as they are at the tip.
func (h history) fateOf(ctx context.Context, span git.Span, changes []git.FileChange, files map[string]string) (fate, error) {
	undone := !slices.ContainsFunc(changes, func(change git.FileChange) bool { return files[change.Path] != change.Before })
	if h.lacks[span.To] {
		rewritten, err := h.madeSince(ctx, span.To, changes)
		if err == nil && !rewritten {
			rewritten, err = h.repo.HasEquivalent(ctx, h.tip, span)
		}
		if err != nil || !rewritten {
			return fate{absent: true, asBefore: undone}, err
		}
	}
	if undone {
		return fate{reverted: true}, nil
	}
	for _, revert := range h.reverts {
		if h.isReverted(revert.To) {
			continue
		}
		if undoes, err := h.undoes(ctx, revert, span, changes); err != nil {
			return fate{}, err
		} else if undoes {
			again, err := h.madeSince(ctx, revert.To, changes)
			return fate{reverted: !again, revert: revert.To}, err
		}
	}
	return fate{}, nil
}

// isReverted reports whether a revert names the commit, and is not reverted itself.
func (h history) isReverted(commit string) bool {
	return slices.ContainsFunc(h.reverts, func(revert git.Revert) bool {
		return strings.HasPrefix(commit, revert.Of) && revert.To != commit && !h.isReverted(revert.To)
	})
}

// undoes reports whether a revert names the span's commit, or else takes each of its changes back,
// as the revert of a rewritten commit or of a merge does.
func (h history) undoes(ctx context.Context, revert git.Revert, span git.Span, changes []git.FileChange) (bool, error) {
	if strings.HasPrefix(span.To, revert.Of) {
		return true, nil
	}
	undid := map[string]git.FileChange{}
	for _, change := range h.undid[revert.To] {
		undid[change.Path] = change
	}
	for _, change := range changes {
		own, touched := undid[change.Path]
		if !touched {
			return false, nil
		}
		had, err := h.holds(ctx, own.Before, change)
		if err != nil || !had {
			return false, err
		}
		if gone, err := h.holds(ctx, own.After, git.FileChange{Before: change.After, After: change.Before}); err != nil || !gone {
			return false, err
		}
	}
	return true, nil
}

// madeSince reports whether commits that the branch has, and since lacks, made each of the changes.
func (h history) madeSince(ctx context.Context, since string, changes []git.FileChange) (bool, error) {
	later, err := h.repo.ChangesSince(ctx, since, h.tip, pathsOf(changes))
	if err != nil {
		return false, err
	}
	versions := map[string][]string{}
	for _, change := range later {
		versions[change.Path] = append(versions[change.Path], change.After)
	}
	for _, change := range changes {
		made := slices.Contains(versions[change.Path], change.After)
		for i := 0; !made && err == nil && i < len(versions[change.Path]); i++ {
			made, err = h.holds(ctx, versions[change.Path][i], change)
		}
		if !made {
			return false, err
		}
	}
	return true, nil
}
