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

// LineCount is how much of one file differs.
type LineCount struct {
	// RenamedFrom is "" unless the file was moved.
	Path, RenamedFrom string
	Added, Removed    int
	Binary            bool
}

// LineCounts counts the lines of [Repo.Diff], in its order.
func (r Repo) LineCounts(ctx context.Context, from, to string) (counts []LineCount, err error) {
	out, err := output(r.whole(ctx, "diff-tree", "-r", "-z", "--numstat", "--find-renames", "--no-rename-empty", "--ignore-submodules=none",
		"--no-ext-diff", "--no-textconv", "--end-of-options", from, to, "--"), nil)
	for fields := splitNUL(out); len(fields) > 0 && err == nil; fields = fields[1:] {
		added, rest, _ := strings.Cut(fields[0], "\t")
		removed, path, _ := strings.Cut(rest, "\t")
		count := LineCount{Path: path, Binary: added == "-"}
		count.Added, _ = strconv.Atoi(added)
		count.Removed, _ = strconv.Atoi(removed)
		if path == "" && len(fields) >= 3 {
			count.RenamedFrom, count.Path, fields = fields[1], fields[2], fields[2:]
		}
		counts = append(counts, count)
	}
	return counts, err
}
