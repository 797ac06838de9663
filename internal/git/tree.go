package git

import (
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"strings"
)

const (
	modeFile       = "100644"
	modeExecutable = "100755"
	modeSymlink    = "120000"
	modeGitlink    = "160000"
)

// treeEntry is what a tree or the index holds at a path. The zero value is an absent path.
type treeEntry struct{ mode, id string }

func listTree(tree string, flags ...string) []string {
	return slices.Concat([]string{"ls-tree", "-r", "-z", "--full-tree"}, flags, []string{"--end-of-options", tree})
}

// treeEntries returns a tree's files, symlinks and gitlinks by path.
func (r Repo) treeEntries(ctx context.Context, tree string) (map[string]treeEntry, error) {
	if _, known := r.recall(listTree(tree)); !known {
		if entries, err := r.objects(0).entries(ctx, tree); err == nil {
			return entries, nil
		}
	}
	return r.readEntries(ctx, tree)
}

func (r Repo) readEntries(ctx context.Context, tree string, flags ...string) (map[string]treeEntry, error) {
	out, err := r.about(ctx, []string{tree}, listTree(tree, flags...)...)
	if err != nil {
		return nil, err
	}
	return parseEntries(out), nil
}

// parseEntries reads the output of [listTree], less the folders.
func parseEntries(out string) map[string]treeEntry {
	entries := make(map[string]treeEntry, strings.Count(out, "\x00"))
	for line := range strings.SplitSeq(out, "\x00") {
		about, name, _ := strings.Cut(line, "\t")
		mode, about, _ := strings.Cut(about, " ")
		if kind, id, found := strings.Cut(about, " "); found && kind != "tree" {
			entries[name] = treeEntry{mode, id}
		}
	}
	return entries
}

// gitlinks is treeEntries for the submodules alone, which is much less to list.
func (r Repo) gitlinks(ctx context.Context, tree string) (map[string]treeEntry, error) {
	if all, known := r.recall(listTree(tree)); known && !strings.Contains(all, modeGitlink+" commit ") {
		return nil, nil
	}
	if _, known := r.recall(listTree(tree, "-d")); !known {
		if entries, err := r.objects(0).entries(ctx, tree); err == nil {
			maps.DeleteFunc(entries, func(_ string, entry treeEntry) bool { return entry.mode != modeGitlink })
			return entries, nil
		}
	}
	return r.readEntries(ctx, tree, "-d")
}

// gitlinkAbove returns the submodule that a path lies in, or "".
func gitlinkAbove(entries map[string]treeEntry, path string) string {
	for parent := range parentsOf(path) {
		if entries[parent].mode == modeGitlink {
			return parent
		}
	}
	return ""
}

// Submodules returns the sorted paths of a commit's gitlinks.
func (r Repo) Submodules(ctx context.Context, commit string) ([]string, error) {
	links, err := r.gitlinks(ctx, commit)
	return slices.Sorted(maps.Keys(links)), err
}

// ChangedPaths returns the paths that differ between two commits or trees. A rename is two paths.
func (r Repo) ChangedPaths(ctx context.Context, from, to string) ([]string, error) {
	if changes, err := r.objects(0).changes(ctx, Span{from, to}); err == nil {
		var paths []string
		for _, change := range changes {
			paths = append(paths, change.Path)
		}
		return paths, nil
	}
	out, err := r.about(ctx, []string{from, to}, "diff-tree", "-r", "-z", "--name-only", "--no-renames", "--ignore-submodules=none", "--end-of-options", from, to, "--")
	if err != nil {
		return nil, err
	}
	return splitNUL(out), nil
}

// FilesAt lists the files of a commit, without its submodules.
func (r Repo) FilesAt(ctx context.Context, commit string) (paths []string, err error) {
	entries, err := r.treeEntries(ctx, commit)
	for path, entry := range entries {
		if entry.mode != modeGitlink {
			paths = append(paths, path)
		}
	}
	return paths, err
}

// Diff writes a unified diff of two commits or trees, with paths shown as a/PREFIX/path.
// It shows renames as such. With paths, it shows only those. It runs no external diff or textconv program.
func (r Repo) Diff(ctx context.Context, from, to string, w io.Writer, prefix string, paths ...string) error {
	cmd := r.whole(ctx, "-c", "diff.suppressBlankEmpty=false", "diff-tree", "-r", "-p", "--find-renames", "--no-rename-empty",
		"--ignore-submodules=none", "--no-ext-diff", "--no-textconv", "--no-color",
		"--src-prefix="+path.Join("a", prefix)+"/", "--dst-prefix="+path.Join("b", prefix)+"/", "--end-of-options", from, to, "--")
	cmd.Args = append(cmd.Args, paths...)
	_, err := execute(cmd, nil, w)
	return err
}
