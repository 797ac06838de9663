package git

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
)

// indexEntry is what the index holds at a path.
type indexEntry struct {
	treeEntry
	skipped  bool // marked skip-worktree, as by a sparse checkout
	assumed  bool // marked assume-unchanged
	unmerged bool
}

// Overlap returns the sorted paths of the user's own work that replacing or deleting these paths
// would touch: staged and unstaged changes, untracked and ignored files, and filled submodules,
// whether at a path, below it, or in place of a folder above it. It reads the files' bytes, so
// neither assume-unchanged nor a restored modification time hides a change.
func (r Repo) Overlap(ctx context.Context, paths []string) ([]string, error) {
	own, err := r.overlap(ctx, "HEAD", paths)
	return own.Paths, err
}

// OwnWork is the user's uncommitted work in a working tree.
type OwnWork struct {
	// Paths are in the way, as [Repo.Overlap] finds them.
	Paths []string
	// Unmerged are all the paths with an unresolved conflict. Any of them stops a fast-forward.
	Unmerged []string

	committed map[string]treeEntry
	staged    map[string]indexEntry
	found     map[string]fs.FileMode
}

func (r Repo) overlap(ctx context.Context, commit string, paths []string) (OwnWork, error) {
	if err := checkPaths(paths); err != nil || len(paths) == 0 {
		return OwnWork{}, err
	}
	var committed map[string]treeEntry
	var staged map[string]indexEntry
	var group errgroup.Group
	group.Go(func() (err error) { committed, err = r.treeEntries(ctx, commit); return err })
	group.Go(func() (err error) { staged, err = r.indexEntries(ctx); return err })
	if err := group.Wait(); err != nil {
		return OwnWork{}, err
	}
	found, err := inTheWay(r.Dir, paths, staged)
	if err != nil {
		return OwnWork{}, err
	}
	touched := touchedBy(paths)
	var own, unmerged, compare []string
	for path := range committed {
		if _, kept := staged[path]; !kept && touched(path) {
			own = append(own, path)
		}
	}
	for path, entry := range staged {
		if entry.unmerged {
			unmerged = append(unmerged, path)
		}
		if !touched(path) {
			continue
		}
		_, exists := found[path]
		switch {
		case entry.unmerged || entry.treeEntry != committed[path]:
			own = append(own, path)
		case exists:
			compare = append(compare, path)
		case !entry.skipped && entry.mode != modeGitlink:
			own = append(own, path)
		}
	}
	for path := range found {
		if _, tracked := staged[path]; !tracked {
			own = append(own, path)
		}
	}
	edited, err := r.edited(ctx, compare, staged, found)
	own = append(own, edited...)
	slices.Sort(own)
	slices.Sort(unmerged)
	return OwnWork{slices.Compact(own), unmerged, committed, staged, found}, err
}

func (r Repo) indexEntries(ctx context.Context) (map[string]indexEntry, error) {
	out, err := r.line(ctx, "ls-files", "-z", "-v", "--stage")
	entries := map[string]indexEntry{}
	for _, line := range splitNUL(out) {
		about, path, _ := strings.Cut(line, "\t")
		if f := strings.Fields(about); len(f) == 4 {
			entries[path] = indexEntry{
				treeEntry: treeEntry{f[1], f[2]},
				skipped:   strings.EqualFold(f[0], "S"),
				assumed:   f[0] == strings.ToLower(f[0]),
				unmerged:  f[3] != "0",
			}
		}
	}
	return entries, err
}

// touchedBy returns a test for being one of the paths, or above or below one.
func touchedBy(paths []string) func(string) bool {
	above, named := parentSet(paths), map[string]bool{}
	for _, path := range paths {
		named[path] = true
	}
	return func(path string) bool {
		for parent := range parentsOf(path) {
			if named[parent] {
				return true
			}
		}
		return named[path] || above[path]
	}
}

// inTheWay returns the mode of everything but folders at, below and above the paths.
// A submodule that holds anything is one item.
func inTheWay(root string, paths []string, staged map[string]indexEntry) (map[string]fs.FileMode, error) {
	found := map[string]fs.FileMode{}
	var visit func(path string, descend bool) error
	visit = func(path string, descend bool) error {
		info, err := lstatIn(root, path)
		if info != nil && !info.IsDir() {
			found[path] = info.Mode()
		}
		if info == nil || !info.IsDir() || !descend {
			return err
		}
		entries, err := os.ReadDir(filepath.Join(root, path))
		if len(entries) > 0 && (staged[path].mode == modeGitlink || isFilled(root, path)) {
			found[path] = info.Mode()
			return nil
		}
		for _, entry := range entries {
			if err := visit(path+"/"+entry.Name(), true); err != nil {
				return err
			}
		}
		return err
	}
	descend := map[string]bool{}
	for parent := range parentSet(paths) {
		descend[parent] = false
	}
	for _, path := range paths {
		descend[path] = true
	}
	for _, path := range slices.Sorted(maps.Keys(descend)) {
		if err := visit(path, descend[path]); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// edited returns those of the paths whose kind, executable bit or content is not what is staged.
func (r Repo) edited(ctx context.Context, paths []string, staged map[string]indexEntry, found map[string]fs.FileMode) ([]string, error) {
	var edited, flipped, unlinked, converted []string
	for _, path := range paths {
		entry, mode := staged[path], found[path]
		link := mode&fs.ModeSymlink != 0
		if entry.mode == modeGitlink || link && entry.mode != modeSymlink || !link && !mode.IsRegular() {
			edited = append(edited, path)
			continue
		}
		id, err := blobID(filepath.Join(r.Dir, path), link, len(entry.id))
		switch {
		case err != nil:
			return nil, err
		case id != entry.id && entry.mode == modeSymlink:
			edited = append(edited, path)
		case id != entry.id:
			converted = append(converted, path)
		}
		if !link && entry.mode == modeSymlink {
			unlinked = append(unlinked, path)
		} else if !link && (mode&0o100 != 0) != (entry.mode == modeExecutable) {
			flipped = append(flipped, path)
		}
	}
	// These differences are the file system's doing where git has been told that it lacks the feature.
	for setting, suspects := range map[string][]string{"core.fileMode": flipped, "core.symlinks": unlinked} {
		if len(suspects) == 0 {
			continue
		}
		if on, err := r.line(ctx, "config", "--type=bool", "--default=true", setting); err != nil {
			return nil, err
		} else if on == "true" {
			edited = append(edited, suspects...)
		}
	}
	different, err := r.differAsAdded(ctx, converted, staged)
	return append(edited, different...), err
}

// differAsAdded returns the paths that still differ from the index after line endings and filters.
func (r Repo) differAsAdded(ctx context.Context, paths []string, staged map[string]indexEntry) ([]string, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	var quoted strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, path := range paths {
		quoted.WriteString(`"` + escape.Replace(path) + "\"\n")
	}
	out, err := output(r.command(ctx, "hash-object", "--stdin-paths"), strings.NewReader(quoted.String()))
	if err != nil {
		return nil, err
	}
	ids := strings.Fields(out)
	var different []string
	for i, path := range paths {
		if i >= len(ids) || ids[i] != staged[path].id {
			different = append(different, path)
		}
	}
	return different, nil
}

// blobID returns git's id, of that many digits, for a file's own bytes or a symlink's target.
func blobID(file string, link bool, digits int) (string, error) {
	hash := sha1.New()
	if digits == 2*sha256.Size {
		hash = sha256.New()
	}
	if link {
		target, err := os.Readlink(file)
		_, _ = fmt.Fprintf(hash, "blob %d\x00%s", len(target), target)
		return hex.EncodeToString(hash.Sum(nil)), err
	}
	f, err := os.Open(file)
	if err != nil {
		return "", err
	}
	defer func() { _ = f.Close() }()
	info, err := f.Stat()
	if err != nil {
		return "", err
	}
	_, _ = fmt.Fprintf(hash, "blob %d\x00", info.Size())
	_, err = io.Copy(hash, f)
	return hex.EncodeToString(hash.Sum(nil)), err
}
