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

// OwnsRegistration reports whether GitDir still stands for the linked worktree in Dir, which may
// be gone. Git gives the name of a removed registration to the next worktree that is added.
func (r Repo) OwnsRegistration() (bool, error) {
	named, err := r.registeredDir()
	if named == "" || err != nil {
		return false, err
	}
	own, err := realPath(r.Dir)
	return named == own, err
}

// RegistrationTaken reports whether GitDir has come to stand for another folder, which exists.
func (r Repo) RegistrationTaken() bool {
	if r.registered() {
		return false
	}
	named, _ := r.registeredDir() // One that cannot be read is nobody else's, and Relink mends it.
	own, _ := realPath(r.Dir)
	return named != own && disk.IsFolder(named)
}

// registeredDir returns the folder that GitDir stands for, or "" if there is no registration.
func (r Repo) registeredDir() (string, error) {
	data, err := os.ReadFile(filepath.Join(r.GitDir, "gitdir"))
	if isMissing(err) || err == nil && len(data) == 0 {
		return "", nil
	} else if err != nil {
		return "", err
	}
	named := filepath.Dir(strings.TrimSuffix(string(data), "\n"))
	if !filepath.IsAbs(named) {
		named = filepath.Join(r.GitDir, named)
	}
	return realPath(named)
}

// WorktreeAt finds the linked worktree that is registered for dir, which may be gone.
func (r Repo) WorktreeAt(ctx context.Context, dir string) (worktree Repo, found bool, err error) {
	commonDir, err := r.commonDir(ctx)
	if err != nil {
		return Repo{}, false, err
	}
	entries, err := os.ReadDir(filepath.Join(commonDir, "worktrees"))
	if err != nil && !isMissing(err) {
		return Repo{}, false, err
	}
	for _, entry := range entries {
		worktree = Worktree(commonDir, entry.Name(), dir)
		if own, _ := worktree.OwnsRegistration(); own { // Another worktree's damage is no matter here.
			return worktree, true, nil
		}
	}
	return Repo{}, false, nil
}

// Unregister removes the registration of a linked worktree whose folder is gone, and those of its
// submodules. It can be repeated after a crash, and leaves another worktree's alone.
func (r Repo) Unregister(ctx context.Context) error {
	commonDir := filepath.Dir(filepath.Dir(r.GitDir))
	lock, err := lockWorktrees(ctx, commonDir)
	if err != nil {
		return err
	}
	defer lock.Release()
	// One rename takes it out of git's sight, so that git never meets half a registration.
	doomed := filepath.Join(commonDir, "runagent-unregistered")
	if err := disk.RemoveAll(doomed); err != nil {
		return err
	}
	if own, err := r.OwnsRegistration(); !own || err != nil {
		return err
	}
	subs, err := r.notedSubmodules()
	if err != nil {
		return err
	}
	for _, sub := range subs {
		if err := sub.Unregister(ctx); err != nil {
			return err
		}
	}
	if err := os.Rename(r.GitDir, doomed); err != nil {
		return err
	}
	return disk.RemoveAll(doomed)
}

// Folderless returns a linked worktree that answers about its HEAD, index and refs without its folder.
func (r Repo) Folderless() Repo { return Repo{Dir: r.GitDir, GitDir: r.GitDir} }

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
