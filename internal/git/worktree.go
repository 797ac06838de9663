package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/internal/disk"
)

// Worktree returns the linked worktree in dir that AddWorktree registered under name.
func Worktree(commonDir, name, dir string) Repo {
	return Repo{Dir: dir, GitDir: filepath.Join(commonDir, "worktrees", name)}
}

// AddWorktree checks a commit out in an empty or missing folder, detached and complete even if r is
// sparse, and returns the name of its registration. Filters run; hooks do not. Each submodule that
// is filled in r becomes a linked worktree of r's own copy. A failure leaves nothing behind.
func (r Repo) AddWorktree(ctx context.Context, dir, commit string) (name string, err error) {
	if dir, err = realPath(dir); err != nil {
		return "", err
	}
	if err := requireEmpty(dir); err != nil {
		return "", err
	}
	tree, err := r.register(ctx, dir, commit)
	if err != nil {
		return "", err
	}
	if err := r.fillWorktree(ctx, tree, commit); err != nil {
		return "", errors.Join(err, r.RemoveWorktree(context.WithoutCancel(ctx), dir))
	}
	return filepath.Base(tree.GitDir), nil
}

// lockWorktrees serialises changes to the registrations: git fails on one that is half written.
func lockWorktrees(ctx context.Context, commonDir string) (*disk.Lock, error) {
	return disk.Acquire(ctx, filepath.Join(commonDir, "runagent-worktrees.flock"))
}

// register makes dir a worktree with no files yet, replacing what a crash left registered for it.
func (r Repo) register(ctx context.Context, dir, commit string) (Repo, error) {
	commonDir, err := r.commonDir(ctx)
	if err != nil {
		return Repo{}, err
	}
	lock, err := lockWorktrees(ctx, commonDir)
	if err != nil {
		return Repo{}, err
	}
	defer lock.Release()
	if r.plainDir() != "" && isObjectID(commit) && !exists(filepath.Join(commonDir, "config.worktree")) {
		if tree, err := registerPlainly(commonDir, dir, commit); tree.GitDir != "" || err != nil {
			return tree, err
		}
	}
	if err := unregisterDir(commonDir, dir); err != nil {
		return Repo{}, err
	}
	add := r.whole(ctx, "-c", "worktree.useRelativePaths=false", "worktree", "add", "-q", "--detach", "--no-checkout", "--", dir, commit)
	if _, err := output(add, nil); err != nil {
		return Repo{}, err
	}
	link, err := os.ReadFile(filepath.Join(dir, ".git"))
	gitDir := strings.TrimSuffix(strings.TrimPrefix(string(link), "gitdir: "), "\n")
	return Repo{Dir: dir, GitDir: gitDir}, err
}

func (r Repo) fillWorktree(ctx context.Context, tree Repo, commit string) error {
	if _, err := output(tree.whole(ctx, "read-tree", "--reset", "-u", "HEAD"), nil); err != nil {
		return err
	}
	links, err := r.gitlinks(ctx, commit)
	if err != nil {
		return err
	}
	for path, link := range links {
		sub, ok := r.submoduleAt(path)
		if !ok {
			continue
		}
		inner, err := sub.register(ctx, filepath.Join(tree.Dir, path), link.id)
		if err == nil {
			err = tree.noteSubmodule(path, inner.GitDir)
		}
		if err == nil {
			err = sub.fillWorktree(ctx, inner, link.id)
		}
		if err != nil {
			return r.submoduleError(ctx, path, link.id, err)
		}
	}
	return nil
}

// RemoveWorktree removes a linked worktree's folder and registration, and those of its submodules.
// Either may be gone already. It refuses a folder that holds r or its git folder.
func (r Repo) RemoveWorktree(ctx context.Context, dir string) error {
	if dir == "" {
		return errors.New("no worktree was named for removal")
	}
	commonDir, err := r.commonDir(ctx)
	if err != nil {
		return err
	}
	// A symlink in the worktree's place is removed, not followed.
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	parent, err := realPath(filepath.Dir(dir))
	if err != nil {
		return err
	}
	dir = filepath.Join(parent, filepath.Base(dir))
	own, err := realPath(r.Dir)
	if err != nil {
		return err
	}
	if isWithin(commonDir, dir) || isWithin(own, dir) {
		return fmt.Errorf("%s holds the repository itself, and is not removed", dir)
	}
	if err := disk.RemoveAll(dir); err != nil {
		return err
	}
	lock, err := lockWorktrees(ctx, commonDir)
	if err != nil {
		return err
	}
	defer lock.Release()
	return unregisterDir(commonDir, dir)
}

// unregisterDir removes the registrations of one folder, locked or not.
// `git worktree prune` would also take those of the user's unmounted worktrees.
func unregisterDir(commonDir, dir string) error {
	entries, err := os.ReadDir(filepath.Join(commonDir, "worktrees"))
	if err != nil && !isMissing(err) {
		return err
	}
	for _, entry := range entries {
		if tree := Worktree(commonDir, entry.Name(), dir); tree.registered() {
			if err := tree.unregister(); err != nil {
				return err
			}
		}
	}
	return nil
}

// registered reports whether GitDir names Dir as its worktree.
func (r Repo) registered() bool {
	return holdsLine(filepath.Join(r.GitDir, "gitdir"), filepath.Join(r.Dir, ".git"))
}

func (r Repo) unregister() error {
	subs, err := r.notedSubmodules()
	if err != nil {
		return err
	}
	for _, sub := range subs {
		if sub.registered() {
			if err := sub.unregister(); err != nil {
				return err
			}
		}
	}
	return disk.RemoveAll(r.GitDir)
}

// holdsLine reports whether path is a regular file of just that line.
func holdsLine(path, line string) bool {
	return line != "" && readLine(path) == line
}

// Relink makes a linked worktree's .git and its registration point at each other again, after
// either was moved or rewritten, and likewise for its submodules. A folder in place of .git may
// hold commits, so it is moved next to Dir. Nothing is written if all is well.
func (r Repo) Relink() (changed bool, err error) {
	if info, err := os.Lstat(r.Dir); err != nil {
		return false, err
	} else if !info.IsDir() {
		return false, fmt.Errorf("the worktree %s is no longer a folder", r.Dir)
	}
	if _, err := os.Stat(filepath.Join(r.GitDir, "commondir")); err != nil {
		return false, fmt.Errorf("the worktree %s is not registered: %w", r.Dir, err)
	}
	if r.Dir, err = realPath(r.Dir); err != nil {
		return false, err
	}
	if r.GitDir, err = realPath(r.GitDir); err != nil {
		return false, err
	}
	return r.relink(r.Dir)
}

func (r Repo) relink(top string) (changed bool, err error) {
	dotGit := filepath.Join(r.Dir, ".git")
	if isWithin(r.GitDir, dotGit) {
		return false, fmt.Errorf("%s is not a linked worktree", r.Dir)
	}
	if err := setAside(dotGit, top); err != nil {
		return false, err
	}
	for file, line := range map[string]string{dotGit: "gitdir: " + r.GitDir, filepath.Join(r.GitDir, "gitdir"): dotGit} {
		if !holdsLine(file, line) {
			if err := disk.WriteFile(file, []byte(line+"\n")); err != nil {
				return changed, err
			}
			changed = true
		}
	}
	subs, err := r.notedSubmodules()
	if err != nil {
		return changed, err
	}
	for path, sub := range subs {
		if info, _ := lstatIn(r.Dir, path); info == nil || !info.IsDir() {
			continue
		}
		inner, err := sub.relink(top)
		if changed = changed || inner; err != nil {
			return changed, err
		}
	}
	return changed, nil
}

// setAside moves dotGit, if it is a folder, into a new sibling of top.
func setAside(dotGit, top string) error {
	if info, err := lstatOrNil(dotGit); info == nil || !info.IsDir() {
		return err
	}
	aside, err := os.MkdirTemp(filepath.Dir(top), filepath.Base(top)+".git-aside-")
	if err != nil {
		return err
	}
	return os.Rename(dotGit, filepath.Join(aside, ".git"))
}
