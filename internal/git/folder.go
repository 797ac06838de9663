package git

import (
	"context"
	"maps"
	"slices"
	"strings"
)

// Folder is a folder as a commit has it.
type Folder struct {
	// Tree is the id of its tree, or "" if the commit has no such folder.
	Tree string
	// Names are those of its entries.
	Names []string
}

// FolderAt returns a top-level folder of a revision. A revision that does not exist has none.
func (r Repo) FolderAt(ctx context.Context, revision, name string) (Folder, error) {
	out, err := output(r.command(ctx, "cat-file", "--batch-check"), strings.NewReader(revision+":"+name+"\n"))
	fields := strings.Fields(out)
	if err != nil || len(fields) != 3 || fields[1] != "tree" {
		return Folder{}, err
	}
	tree := fields[0]
	out, err = r.about(ctx, []string{tree}, "ls-tree", "-z", "--name-only", "--full-tree", tree)
	return Folder{tree, splitNUL(out)}, err
}

// FileIn returns the stored bytes of a file in a tree.
func (r Repo) FileIn(ctx context.Context, tree, name string) (string, error) {
	return r.about(ctx, []string{tree}, "cat-file", "blob", tree+":"+name)
}

// PathsOf returns the sorted paths of a commit's files and links.
func (r Repo) PathsOf(ctx context.Context, commit string) ([]string, error) {
	entries, err := r.treeEntries(ctx, commit)
	return slices.Sorted(maps.Keys(entries)), err
}
