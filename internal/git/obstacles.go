package git

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Obstacles is everything that would make [Repo.FastForward] fail, or let git undo it later.
type Obstacles struct {
	// Dir is the working tree that has the branch checked out, or is rebasing it. It may be "".
	Dir string
	// Locks are git's lock files that did not go within a moment.
	Locks []string
	// Unwritable are the folders and files that git must change, and may not.
	Unwritable []string
	// Unfinished is a git command that was begun in Dir and not ended.
	Unfinished Unfinished
	// Own is the user's uncommitted work in Dir. It is not looked for where something is unwritable.
	Own OwnWork
}

// Unfinished is a git command that waits for the user. The zero value is none.
type Unfinished struct {
	// Command is merge, rebase, am, cherry-pick or revert.
	Command string
	// State is the file or folder in which git keeps its progress.
	State string
}

// Obstacles looks at all that a fast-forward of the branch needs, and changes nothing. If the new
// commit is not made yet, to equals from and paths are what it will change.
func (r Repo) Obstacles(ctx context.Context, branch, from, to string, paths []string) (found Obstacles, err error) {
	if from != to {
		if paths, err = r.ChangedPaths(ctx, from, to); err != nil {
			return found, err
		}
	}
	if from == to && len(paths) == 0 {
		return found, nil // The branch will stay where it is.
	}
	commonDir, err := r.commonDir(ctx)
	if err != nil {
		return found, err
	}
	tree, checkedOut, err := r.CheckedOut(ctx, branch)
	if err != nil {
		return found, err
	}
	ref := filepath.Join(commonDir, "refs", "heads", branch)
	locks := []string{ref + ".lock", filepath.Join(commonDir, "reftable", "tables.list.lock")}
	written := []string{filepath.Dir(ref), filepath.Join(commonDir, "logs", "refs", "heads", branch)}
	if reftable := filepath.Join(commonDir, "reftable"); exists(reftable) {
		written = []string{reftable}
	}
	if found.Dir, found.Unfinished, err = r.rebasing(ctx, branch); err != nil {
		return found, err
	}
	if found.Dir != "" {
		found.Own, err = Repo{Dir: found.Dir}.overlap(ctx, "HEAD", paths)
	}
	if found.Dir != "" || !checkedOut {
		found.Locks = lasting(ctx, locks)
		found.Unwritable = unwritable(written)
		return found, err
	}
	gitDir, err := tree.ownGitDir(ctx)
	if err != nil {
		return found, err
	}
	for _, name := range []string{"index", "HEAD", "ORIG_HEAD", "reftable/tables.list"} {
		locks = append(locks, filepath.Join(gitDir, name+".lock"))
	}
	written = append(written, gitDir, filepath.Join(gitDir, "logs", "HEAD"))
	found.Dir = tree.Dir
	found.Locks = lasting(ctx, locks)
	found.Unwritable = unwritable(append(written, foldersOf(tree.Dir, paths)...))
	if found.Unfinished, err = tree.unfinished(ctx, gitDir); err != nil || len(found.Unwritable) > 0 {
		return found, err
	}
	if from == to {
		found.Own, err = tree.overlap(ctx, "HEAD", paths)
	} else {
		found.Own, _, err = tree.ownWorkBetween(ctx, from, to)
	}
	return found, err
}

// ownGitDir returns the git folder that holds this working tree's index and HEAD.
func (r Repo) ownGitDir(ctx context.Context) (string, error) {
	if dir := r.plainDir(); dir != "" {
		return realPath(dir)
	}
	return r.line(ctx, "rev-parse", "--absolute-git-dir")
}

// lockPatience is how long a lock may be an editor's or a prompt's, refreshing its view.
const lockPatience = time.Second

// lasting returns those of the lock files that are there during all of lockPatience.
func lasting(ctx context.Context, locks []string) []string {
	slices.Sort(locks)
	locks = slices.Compact(locks)
	for deadline := time.Now().Add(lockPatience); ; time.Sleep(20 * time.Millisecond) {
		locks = slices.DeleteFunc(locks, func(lock string) bool {
			_, err := os.Lstat(lock)
			return err != nil
		})
		if len(locks) == 0 || ctx.Err() != nil || time.Now().After(deadline) {
			return locks
		}
	}
}

// foldersOf returns the existing folders of a working tree in which changing the paths adds or removes a name.
func foldersOf(root string, paths []string) []string {
	parents := map[string]bool{}
	for _, path := range paths {
		parents[filepath.Dir(path)] = true
	}
	var folders []string
	for parent := range parents {
		for parent != "." {
			if info, _ := lstatIn(root, parent); info != nil && info.IsDir() {
				break
			}
			parent = filepath.Dir(parent)
		}
		folders = append(folders, filepath.Join(root, parent))
	}
	return folders
}

// unwritable returns the paths that this user may not change. The nearest folder stands in for a missing one.
func unwritable(paths []string) []string {
	denied := map[string]bool{}
	for _, path := range paths {
		info, err := os.Stat(path)
		for ; err != nil && path != filepath.Dir(path); info, err = os.Stat(path) {
			path = filepath.Dir(path)
		}
		need := uint32(unix.W_OK)
		if err == nil && info.IsDir() {
			need |= unix.X_OK
		}
		if unix.Access(path, need) != nil {
			denied[path] = true
		}
	}
	return slices.Sorted(maps.Keys(denied))
}

// unfinished finds a command in progress on the branch that is checked out. An open merge or
// cherry-pick makes git refuse the fast-forward; aborting a series of patches or picks can undo it.
// A bisection does neither.
func (r Repo) unfinished(ctx context.Context, gitDir string) (Unfinished, error) {
	if exists(filepath.Join(gitDir, "rebase-apply", "applying")) {
		return Unfinished{"am", filepath.Join(gitDir, "rebase-apply")}, nil
	}
	for _, open := range []Unfinished{{"merge", "MERGE_HEAD"}, {"cherry-pick", "CHERRY_PICK_HEAD"}, {"revert", "REVERT_HEAD"}} {
		state := filepath.Join(gitDir, open.State)
		begun := exists(state)
		if !begun && exists(filepath.Join(gitDir, "reftable")) {
			_, err := r.line(ctx, "rev-parse", "-q", "--verify", open.State)
			if err != nil && !saidNo(err) {
				return Unfinished{}, err
			}
			begun = err == nil
		}
		if begun {
			return Unfinished{open.Command, state}, nil
		}
	}
	series := filepath.Join(gitDir, "sequencer")
	switch todo := readSmall(filepath.Join(series, "todo")); {
	case strings.HasPrefix(todo, "revert"):
		return Unfinished{"revert", series}, nil
	case todo != "":
		return Unfinished{"cherry-pick", series}, nil
	}
	return Unfinished{}, nil
}

// rebasing finds the working tree that is rebasing a branch. The branch looks free meanwhile, but
// aborting the rebase would put it back, and drop what had landed. A tree whose folder is gone does not count.
func (r Repo) rebasing(ctx context.Context, branch string) (dir string, rebase Unfinished, err error) {
	commonDir, err := r.commonDir(ctx)
	if err != nil {
		return "", rebase, err
	}
	if rebase = rebaseOf(commonDir, branch); rebase.Command != "" {
		if own, err := r.ownGitDir(ctx); own == commonDir || err != nil {
			return r.Dir, rebase, err
		}
		return filepath.Dir(commonDir), rebase, nil
	}
	entries, err := os.ReadDir(filepath.Join(commonDir, "worktrees"))
	if err != nil && !isMissing(err) {
		return "", rebase, fmt.Errorf("list the working trees: %w", err)
	}
	for _, entry := range entries {
		gitDir := filepath.Join(commonDir, "worktrees", entry.Name())
		if rebase = rebaseOf(gitDir, branch); rebase.Command == "" {
			continue
		}
		dotGit := readLine(filepath.Join(gitDir, "gitdir"))
		if !filepath.IsAbs(dotGit) {
			dotGit = filepath.Join(gitDir, dotGit)
		}
		if exists(dotGit) {
			return filepath.Dir(dotGit), rebase, nil
		}
	}
	return "", Unfinished{}, nil
}

// rebaseOf returns the rebase in one git folder that will set the branch when it ends.
func rebaseOf(gitDir, branch string) Unfinished {
	for _, name := range []string{"rebase-merge/head-name", "rebase-merge/update-refs", "rebase-apply/head-name"} {
		file := filepath.Join(gitDir, name)
		if slices.Contains(strings.Split(readSmall(file), "\n"), "refs/heads/"+branch) {
			return Unfinished{"rebase", filepath.Dir(file)}
		}
	}
	return Unfinished{}
}

// readSmall returns the text of a regular file, or "". It opens nothing else, because a FIFO would block.
func readSmall(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	data, _ := os.ReadFile(path)
	return string(data)
}

// metLock reports whether a git command failed because another held a lock.
func metLock(err error) bool {
	failed, ok := errors.AsType[*commandError](err)
	return ok && strings.Contains(failed.stderr, ".lock': File exists")
}
