// Package guard stands before every removal or overwrite of something that may be somebody's work.
//
// runagent destroys only what it can prove is its own and saved. Anything else is set aside, and
// the user is told where, or the command is refused. Temporary folders and scratch checkouts,
// which never hold the only copy of anything, need no guard.
package guard

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
)

// Guard moves things out of harm's way. The zero value tells the standard logger.
type Guard struct {
	// Notify hears where something went. It may be called from several goroutines.
	Notify func(note string)
}

// Tell gives the user a note.
func (g Guard) Tell(format string, args ...any) {
	if g.Notify == nil {
		log.Printf(format, args...)
		return
	}
	g.Notify(fmt.Sprintf(format, args...))
}

// keptPath is an unused name beside path.
func keptPath(path string) string {
	return disk.UnusedPath(path + ".kept-" + time.Now().UTC().Format("20060102-150405"))
}

// SetAside frees a path by renaming whatever is there. what describes that to the user.
func (g Guard) SetAside(path, what string) error {
	_, err := g.setAside(path, what)
	return err
}

// setAside returns the new path, or "" if nothing was there.
func (g Guard) setAside(path, what string) (string, error) {
	if disk.Gone(path) {
		return "", nil
	}
	kept := keptPath(path)
	if err := os.Rename(path, kept); err != nil {
		return "", fmt.Errorf("set aside %s: %w", what, err)
	}
	g.Tell("%s is set aside in %s", what, kept)
	return kept, nil
}

// SetAsideWorktree frees a folder for a new worktree of checkout. If git knows the folder as a
// worktree, it stays one in its new place, and so keeps its commits and its index.
func (g Guard) SetAsideWorktree(ctx context.Context, checkout git.Repo, dir, what string) error {
	if disk.Gone(dir) {
		return nil
	}
	worktree, registered, err := checkout.WorktreeAt(ctx, dir)
	if err != nil {
		return fmt.Errorf("find the registration of %s: %w", dir, err)
	}
	if worktree.Dir, err = g.setAside(dir, what); err != nil || !registered || !disk.IsFolder(worktree.Dir) {
		return err
	}
	return g.Relink(worktree)
}

// Relink ties a worktree to its registration again, and tells of each git folder that this displaces.
func (g Guard) Relink(worktree git.Repo) error {
	_, err := worktree.Relink(func(kept string) {
		g.Tell("a git folder that was made in %s is set aside in %s", worktree.Dir, kept)
	})
	if err != nil {
		return fmt.Errorf("link the worktree %s to its repository: %w", worktree.Dir, err)
	}
	return nil
}

// SetAsideUnsaved prepares for overwriting paths of the folder root. Of all that lies at or beneath
// them, it leaves only the saved files. The rest keeps its relative path in one new folder beside root.
func (g Guard) SetAsideUnsaved(root string, paths, saved []string, what string) error {
	stays := map[string]bool{}
	for _, path := range saved {
		for ; path != "." && !stays[path]; path = filepath.Dir(path) {
			stays[path] = true
		}
	}
	unsaved, err := findUnsaved(root, inTheWay(root, paths), stays)
	if err != nil || len(unsaved) == 0 {
		return err
	}
	kept := keptPath(root)
	which := unsaved[0]
	if len(unsaved) > 1 {
		which += fmt.Sprintf(" and %d more", len(unsaved)-1)
	}
	// The note comes first, so that a failure half way does not hide where the first files went.
	g.Tell("%s (%s) are set aside in %s", what, which, kept)
	for _, path := range unsaved {
		to := filepath.Join(kept, path)
		if err := disk.MkdirAll(filepath.Dir(to)); err != nil {
			return fmt.Errorf("set aside %s: %w", path, err)
		}
		if err := os.Rename(filepath.Join(root, path), to); err != nil {
			return fmt.Errorf("set aside %s: %w", path, err)
		}
	}
	return nil
}

// inTheWay returns what exists at the paths, or in place of a folder above one.
func inTheWay(root string, paths []string) (found []string) {
	for _, path := range paths {
		at := ""
		for part := range strings.SplitSeq(path, "/") {
			if at = filepath.Join(at, part); !disk.IsFolder(filepath.Join(root, at)) {
				break
			}
		}
		if !disk.Gone(filepath.Join(root, at)) {
			found = append(found, at)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// findUnsaved returns the outermost files and folders in which nothing stays. It passes over what
// holds nothing: an empty folder, and the file that links a submodule to its git folder.
func findUnsaved(root string, paths []string, stays map[string]bool) (unsaved []string, err error) {
	for _, path := range paths {
		if !disk.IsFolder(filepath.Join(root, path)) {
			if !stays[path] && filepath.Base(path) != ".git" {
				unsaved = append(unsaved, path)
			}
			continue
		}
		entries, err := os.ReadDir(filepath.Join(root, path))
		if !stays[path] && (len(entries) > 0 || err != nil) {
			unsaved = append(unsaved, path)
			continue
		} else if err != nil {
			return nil, fmt.Errorf("look for unsaved files: %w", err)
		}
		var children []string
		for _, entry := range entries {
			children = append(children, filepath.Join(path, entry.Name()))
		}
		inner, err := findUnsaved(root, children, stays)
		if err != nil {
			return nil, err
		}
		unsaved = append(unsaved, inner...)
	}
	return unsaved, nil
}

// SaveUnder commits a tree and points ref at the commit, which it returns. What the ref held
// becomes the last parent, because it may be the only copy of earlier work.
func SaveUnder(ctx context.Context, repo git.Repo, ref, tree, message string, parents ...string) (string, error) {
	refs, err := repo.Refs(ctx, ref)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", ref, err)
	}
	earlier := ""
	if len(refs) > 0 {
		earlier = refs[0].Commit
	}
	commit, err := repo.CommitTree(ctx, tree, message, append(parents, earlier)...)
	if err == nil {
		err = repo.MoveRef(ctx, ref, earlier, commit)
	}
	if err != nil {
		return "", fmt.Errorf("save the work in %s: %w", ref, err)
	}
	return commit, nil
}
