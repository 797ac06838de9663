package git

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

// Span leads from one commit to another.
type Span struct{ From, To string }

// FileChange is what a span does to one path. Before and After are each a mode and an object id, or "" for no file.
type FileChange struct{ Path, Before, After string }

// SpanChanges returns the changes of each span, by its To. It leaves out a span whose commits the
// repository lacks.
func (r Repo) SpanChanges(ctx context.Context, spans []Span) (map[string][]FileChange, error) {
	if changes, err := r.objects(0).spanChanges(ctx, spans); err == nil {
		return changes, nil
	}
	var names []string
	for _, span := range spans {
		names = append(names, span.From, span.To)
	}
	ids, err := r.objectIDs(ctx, names)
	if err != nil {
		return nil, err
	}
	var pairs strings.Builder
	for i, span := range spans {
		if ids[2*i] != "" && ids[2*i+1] != "" {
			fmt.Fprintln(&pairs, span.To, span.From)
		}
	}
	args := []string{"diff-tree", "--stdin", "--always", "-r", "-z", "--raw", "--no-abbrev", "--no-renames"}
	out, err := output(r.command(ctx, args...), strings.NewReader(pairs.String()))
	return parseRaw(out), err
}

// ChangesSince returns what the commits that tip has and other lacks did to the given paths.
func (r Repo) ChangesSince(ctx context.Context, other, tip string, paths []string) (changes []FileChange, err error) {
	args := []string{"log", "--format=%H", "-z", "--raw", "--no-abbrev", "--no-renames", "--no-show-signature", "--diff-merges=first-parent"}
	out, err := r.line(ctx, append(args, tip, "^"+other, "--")...)
	paths = slices.Sorted(slices.Values(paths))
	for _, ofCommit := range parseRaw(out) {
		for _, change := range ofCommit {
			if _, wanted := slices.BinarySearch(paths, change.Path); wanted {
				changes = append(changes, change)
			}
		}
	}
	return changes, err
}

// parseRaw reads git's raw diffs, each after the id of its commit.
func parseRaw(out string) map[string][]FileChange {
	changes := map[string][]FileChange{}
	commit := ""
	for rest := out; rest != ""; {
		var head, path string
		head, rest, _ = strings.Cut(rest, "\x00")
		switch fields := strings.Fields(head); len(fields) {
		case 1:
			commit = fields[0]
			changes[commit] = nil
		case 5: // Two modes, two ids and a letter.
			path, rest, _ = strings.Cut(rest, "\x00")
			changes[commit] = append(changes[commit], rawChange(fields, path))
		}
	}
	return changes
}

// FileIDs returns the mode and object id of each path in a commit. One that is no file there has none.
func (r Repo) FileIDs(ctx context.Context, commit string, paths []string) (map[string]string, error) {
	if ids, err := r.objects(0).fileIDs(ctx, commit, paths); err == nil {
		return ids, nil
	}
	const tooManyArguments = 200
	args := listTree(commit)
	if len(paths) < tooManyArguments {
		args = append(args, paths...)
	}
	out, err := r.line(ctx, args...)
	ids := map[string]string{}
	for path, entry := range parseEntries(out) {
		ids[path] = entry.version()
	}
	return ids, err
}

// objectIDs resolves each name to an id, or to "" if the repository lacks it.
func (r Repo) objectIDs(ctx context.Context, names []string) ([]string, error) {
	out, err := output(r.command(ctx, "cat-file", "--batch-check=%(objectname)"), strings.NewReader(strings.Join(names, "\n")+"\n"))
	if err != nil {
		return nil, err
	}
	ids := strings.Split(strings.TrimSuffix(out, "\n"), "\n")
	if len(ids) != len(names) {
		return nil, fmt.Errorf("git in %s gave %d answers for %d objects", r.Dir, len(ids), len(names))
	}
	for i, id := range ids {
		if strings.HasSuffix(id, " missing") {
			ids[i] = ""
		}
	}
	return ids, nil
}

// NotIn returns the given commits, and their ancestors, that tip lacks.
func (r Repo) NotIn(ctx context.Context, tip string, commits []string) (map[string]bool, error) {
	out, err := output(r.command(ctx, "rev-list", "--stdin"), strings.NewReader(strings.Join(commits, "\n")+"\n^"+tip+"\n"))
	lacking := map[string]bool{}
	for _, commit := range strings.Fields(out) {
		lacking[commit] = true
	}
	return lacking, err
}

// HasEquivalent reports whether tip has a commit with the same patch as a span of one commit.
func (r Repo) HasEquivalent(ctx context.Context, tip string, span Span) (bool, error) {
	out, err := r.line(ctx, "cherry", tip, span.To, span.From)
	return strings.HasPrefix(out, "- "), err
}

// SmallBlob returns a blob's content, unless it has more bytes than limit.
func (r Repo) SmallBlob(ctx context.Context, id string, limit int) (content string, small bool, err error) {
	out, err := r.line(ctx, "cat-file", "-s", id)
	if size, _ := strconv.Atoi(out); err != nil || size > limit {
		return "", false, err
	}
	content, err = output(r.command(ctx, "cat-file", "blob", id), nil)
	return content, err == nil, err
}

// Revert leads to a commit whose message says that it reverts another. Of may be a shortened id.
type Revert struct {
	Span
	Of string
}

var revertLine = lazy.Regexp(`(?m)^This reverts commit ([0-9a-f]{7,64})`)

// Reverts lists those that tip has after the oldest of the commits, newest first.
func (r Repo) Reverts(ctx context.Context, tip string, commits []string) (reverts []Revert, err error) {
	args := []string{"log", "--topo-order", "-z", "--format=%H %P%n%B", "--no-show-signature", "--min-parents=1", "--grep=^This reverts commit ", tip}
	if oldest, err := r.line(ctx, append([]string{"merge-base", "--octopus", tip}, commits...)...); err == nil {
		args = append(args, "^"+oldest)
	} else if !saidNo(err) {
		return nil, err
	}
	out, err := r.line(ctx, append(args, "--")...)
	for entry := range strings.SplitSeq(out, "\x00") {
		ids, message, _ := strings.Cut(entry, "\n")
		for _, match := range revertLine().FindAllStringSubmatch(message, -1) {
			commits := strings.Fields(ids)
			reverts = append(reverts, Revert{Span{From: commits[1], To: commits[0]}, match[1]})
		}
	}
	return reverts, err
}

// rawChange reads the two modes and two ids of one entry of `git diff-tree --raw`.
func rawChange(fields []string, path string) FileChange {
	file := func(mode, id string) string {
		if strings.Trim(id, "0") == "" {
			return ""
		}
		return strings.TrimPrefix(mode, ":") + " " + id
	}
	return FileChange{Path: path, Before: file(fields[0], fields[2]), After: file(fields[1], fields[3])}
}
