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
	// pruned says that git no longer has the commit at all.
	pruned bool
	// reverted says that the branch has the commit, and has undone it. revert is the commit that says so, if one does.
	reverted bool
	revert   string
}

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
}

func readHistory(ctx context.Context, repo git.Repo, tip string, spans []git.Span) (h history, err error) {
	h = history{repo: repo, tip: tip}
	var commits []string
	for _, span := range spans {
		commits = append(commits, span.To)
	}
	if h.lacks, err = repo.NotIn(ctx, tip, commits); err != nil {
		return h, err
	}
	if commits = slices.DeleteFunc(commits, func(commit string) bool { return h.lacks[commit] }); len(commits) > 0 {
		h.reverts, err = repo.Reverts(ctx, tip, commits)
	}
	return h, err
}

// fateOf is for a span of whose files some have changed since. files has them as they are at the tip.
func (h history) fateOf(ctx context.Context, span git.Span, changes []git.FileChange, files map[string]string) (fate, error) {
	undone := !slices.ContainsFunc(changes, func(change git.FileChange) bool { return files[change.Path] != change.Before })
	if h.lacks[span.To] {
		if undone {
			return fate{absent: true}, nil
		}
		rewritten, err := h.madeSince(ctx, span.To, changes)
		if err == nil && !rewritten {
			rewritten, err = h.repo.HasEquivalent(ctx, h.tip, span)
		}
		return fate{absent: !rewritten}, err
	}
	revert := h.revertOf(span.To)
	if undone {
		return fate{reverted: true}, nil
	} else if revert == "" {
		return fate{}, nil
	}
	again, err := h.madeSince(ctx, revert, changes)
	return fate{reverted: !again, revert: revert}, err
}

// revertOf returns a commit that reverts the given one and is not reverted itself, or "".
func (h history) revertOf(commit string) string {
	for _, revert := range h.reverts {
		if strings.HasPrefix(commit, revert.Of) && revert.Commit != commit && h.revertOf(revert.Commit) == "" {
			return revert.Commit
		}
	}
	return ""
}

// madeSince reports whether commits that the branch has, and since lacks, gave every file its changed content.
func (h history) madeSince(ctx context.Context, since string, changes []git.FileChange) (bool, error) {
	later, err := h.repo.ChangesSince(ctx, since, h.tip, pathsOf(changes))
	made := map[git.FileChange]bool{}
	for _, change := range later {
		made[git.FileChange{Path: change.Path, After: change.After}] = true
	}
	return !slices.ContainsFunc(changes, func(change git.FileChange) bool {
		return !made[git.FileChange{Path: change.Path, After: change.After}]
	}), err
}
