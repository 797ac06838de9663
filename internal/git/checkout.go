package git

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Export fills an empty or missing folder with the files that a fresh, full checkout of the commit
// would hold, those of r's filled submodules included, and no .git. It returns their sorted paths.
func (r Repo) Export(ctx context.Context, commit, dir string) (paths []string, err error) {
	if err := requireEmpty(dir); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	index, err := r.newTempIndex(dir)
	if err != nil {
		return nil, err
	}
	defer index.remove()
	entries, err := index.load(ctx, commit, r.treeEntries, "--reset", "-u")
	if err != nil {
		return nil, err
	}
	for name, entry := range entries {
		if entry.mode != modeGitlink {
			paths = append(paths, name)
		} else if sub, ok := r.submoduleAt(name); ok {
			inner, err := sub.Export(ctx, entry.id, filepath.Join(dir, name))
			if err != nil {
				return nil, r.submoduleError(ctx, name, entry.id, err)
			}
			for _, file := range inner {
				paths = append(paths, name+"/"+file)
			}
		}
	}
	slices.Sort(paths)
	return paths, nil
}

// ExportFiles writes to an existing folder those of the paths that are files of the commit itself.
func (r Repo) ExportFiles(ctx context.Context, commit, dir string, paths []string) error {
	index, err := r.newTempIndex(dir)
	if err != nil {
		return err
	}
	defer index.remove()
	entries, err := index.load(ctx, commit, r.treeEntries)
	if err != nil {
		return err
	}
	paths = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return entries[path].id == "" || entries[path].mode == modeGitlink })
	_, err = index.run(ctx, strings.NewReader(strings.Join(paths, "\x00")), "checkout-index", "-z", "--stdin")
	return err
}

// Detach points a detached HEAD and the index at a commit. It changes no file and moves no branch.
func (r Repo) Detach(ctx context.Context, commit string) error {
	if _, err := output(r.whole(ctx, "read-tree", "--reset", "--end-of-options", commit+"^{commit}"), nil); err != nil {
		return err
	}
	_, err := output(r.writing(ctx, "update-ref", "--no-deref", "-m", "runagent: detach", "--", "HEAD", commit), nil)
	return err
}

// Ignored returns those of the paths that exist, and that git ignores.
func (r Repo) Ignored(ctx context.Context, paths []string) ([]string, error) {
	var files []string
	for _, name := range paths {
		if info, err := lstatIn(r.Dir, name); err != nil {
			return nil, err
		} else if info != nil && !info.IsDir() {
			// check-ignore refuses literal pathspecs; "./" keeps a leading colon from being read as magic.
			files = append(files, "./"+name)
		}
	}
	if len(files) == 0 {
		return nil, nil
	}
	out, err := output(r.command(ctx, "--no-literal-pathspecs", "check-ignore", "-z", "--stdin"), joinNUL(files))
	if saidNo(err) {
		return nil, nil
	}
	ignored := splitNUL(out)
	for i, name := range ignored {
		ignored[i] = strings.TrimPrefix(name, "./")
	}
	return ignored, err
}

// IntendToAdd notes files in the index as to be added, so that git no longer ignores them.
func (r Repo) IntendToAdd(ctx context.Context, files []string) error {
	if len(files) == 0 {
		return nil
	}
	_, err := output(r.whole(ctx, "add", "--force", "--intent-to-add", "--pathspec-from-file=-", "--pathspec-file-nul"), joinNUL(files))
	return err
}

// Restore makes just these paths of the working tree as they are in tree. A path that tree lacks is
// removed, along with the folders that this empties; a filled submodule is moved to its commit.
// It never writes through a symlink, leaves the index alone, and can be repeated.
func (r Repo) Restore(ctx context.Context, tree string, paths []string) error {
	if err := checkPaths(paths); err != nil || len(paths) == 0 {
		return err
	}
	index, err := r.newTempIndex(r.Dir)
	if err != nil {
		return err
	}
	defer index.remove()
	entries, err := index.load(ctx, tree, r.treeEntries)
	if err != nil {
		return err
	}
	var write []string
	// In reverse order, a folder's files go before the folder does.
	for _, name := range slices.Backward(slices.Sorted(slices.Values(paths))) {
		wanted, err := r.clearFor(ctx, entries, name)
		if err != nil {
			return err
		}
		if wanted != "" {
			write = append(write, wanted)
		}
	}
	if len(write) == 0 {
		return nil
	}
	slices.Sort(write)
	_, err = index.run(ctx, joinNUL(slices.Compact(write)), "checkout-index", "--force", "-z", "--stdin")
	return err
}

// InTheWay returns the sorted paths of the files and folders that [Repo.Restore] would replace or
// remove, each with all that it holds.
func (r Repo) InTheWay(ctx context.Context, tree string, paths []string) (found []string, err error) {
	entries, err := r.treeEntries(ctx, tree)
	if err != nil {
		return nil, err
	}
	subs, err := r.notedSubmodules()
	if err != nil {
		return nil, err
	}
	for _, name := range paths {
		entry, wanted := entries[name]
		at, info, err := firstNonFolder(r.Dir, name)
		switch {
		case err != nil:
			return nil, err
		case info == nil, at != name && !wanted:
		case !info.IsDir():
			found = append(found, at)
		case entry.mode == modeGitlink:
			inner, err := r.inTheWayOfSubmodule(ctx, name, entry.id)
			if err != nil {
				return nil, r.submoduleError(ctx, name, entry.id, err)
			}
			found = append(found, inner...)
		case wanted || subs[name].GitDir != "":
			found = append(found, name)
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

// inTheWayOfSubmodule is InTheWay for moving the submodule at a path, if it is filled, to a commit.
func (r Repo) inTheWayOfSubmodule(ctx context.Context, name, commit string) ([]string, error) {
	sub, filled := r.submoduleAt(name)
	if !filled {
		return nil, nil
	}
	changed, err := sub.ChangedPaths(ctx, "HEAD", commit)
	if err != nil {
		return nil, err
	}
	found, err := sub.InTheWay(ctx, commit, changed)
	for i := range found {
		found[i] = name + "/" + found[i]
	}
	return found, err
}

// firstNonFolder describes the file or symlink that stands where a path needs a folder, or else the path itself.
func firstNonFolder(root, name string) (at string, info os.FileInfo, err error) {
	for parent := range parentsOf(name) {
		if info, err := lstatOrNil(filepath.Join(root, parent)); info == nil || !info.IsDir() {
			return parent, info, err
		}
	}
	info, err = lstatOrNil(filepath.Join(root, name))
	return name, info, err
}

// clearFor does the part of restoring a path that checkout-index cannot do, and returns the path
// that is left for it to write, if any.
func (r Repo) clearFor(ctx context.Context, entries map[string]treeEntry, name string) (string, error) {
	if link := gitlinkAbove(entries, name); link != "" {
		if sub, ok := r.submoduleAt(link); ok {
			return "", sub.Restore(ctx, entries[link].id, []string{strings.TrimPrefix(name, link+"/")})
		}
		return link, removePath(r.Dir, name)
	}
	entry, present := entries[name]
	if entry.mode == modeGitlink {
		if sub, ok := r.submoduleAt(name); ok {
			return "", r.submoduleError(ctx, name, entry.id, sub.moveTo(ctx, entry.id))
		}
		return name, nil
	}
	if err := r.dropSubmodule(name); err != nil {
		return "", err
	}
	if !present {
		return "", removePath(r.Dir, name)
	}
	// checkout-index would follow the old attributes on disk rather than the new ones in the index.
	if path.Base(name) == ".gitattributes" {
		return name, removePath(r.Dir, name)
	}
	return name, nil
}

// moveTo changes the files that differ between HEAD and the commit, and then HEAD.
func (r Repo) moveTo(ctx context.Context, commit string) error {
	paths, err := r.ChangedPaths(ctx, "HEAD", commit)
	if err != nil {
		return err
	}
	if err := r.Restore(ctx, commit, paths); err != nil {
		return err
	}
	return r.Detach(ctx, commit)
}

// removePath removes a file or an empty folder below root, and then the parents that are empty.
func removePath(root, name string) error {
	for at := name; at != "."; at = path.Dir(at) {
		info, err := lstatIn(root, at)
		switch {
		case err != nil:
			return err
		case info == nil:
		case info.IsDir():
			if os.Remove(filepath.Join(root, at)) != nil {
				return nil // It holds other paths.
			}
		case at != name:
			return nil
		default:
			if err := os.Remove(filepath.Join(root, at)); err != nil {
				return fmt.Errorf("restore %q: %w", name, err)
			}
		}
	}
	return nil
}
