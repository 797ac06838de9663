package git

import (
	"context"
	"slices"
	"strconv"
	"strings"
)

// Changes returns what a span does to each path, sorted by path. Either end may be a tree.
func (r Repo) Changes(ctx context.Context, span Span) ([]FileChange, error) {
	out, err := r.line(ctx, "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none",
		"--end-of-options", span.From, span.To, "--")
	changes := parseRaw(out)[""]
	slices.SortFunc(changes, func(a, b FileChange) int { return strings.Compare(a.Path, b.Path) })
	return changes, err
}

// SameChange reports whether two spans change the same paths, from the same blobs and modes to the same.
func (r Repo) SameChange(ctx context.Context, a, b Span) (bool, error) {
	first, err := r.Changes(ctx, a)
	if err != nil {
		return false, err
	}
	second, err := r.Changes(ctx, b)
	return err == nil && slices.Equal(first, second), err
}

// Parents returns a commit's parents, in order.
func (r Repo) Parents(ctx context.Context, commit string) ([]string, error) {
	out, err := r.line(ctx, "rev-list", "--no-walk", "--parents", "--end-of-options", commit, "--")
	_, parents, _ := strings.Cut(out, " ")
	return strings.Fields(parents), err
}

// FirstParents returns at most n commits: the given one, its first parent, and so on.
func (r Repo) FirstParents(ctx context.Context, commit string, n int) ([]string, error) {
	out, err := r.line(ctx, "rev-list", "--first-parent", "--max-count="+strconv.Itoa(n), "--end-of-options", commit, "--")
	return strings.Fields(out), err
}
