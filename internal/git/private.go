package git

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/disk"
)

// Privately runs fn while a worktree's .git, and those of its submodules, lead to new git folders in
// gitDir, so that what fn installs or configures there never reaches the user's repository. If this
// process dies meanwhile, [Repo.Relink] undoes that.
func (r Repo) Privately(ctx context.Context, gitDir string, fn func() error) error {
	head, err := r.Head(ctx)
	if err != nil {
		return err
	}
	if _, err := r.newGitDir(ctx, gitDir, false); err != nil {
		return err
	}
	subs, err := r.notedSubmodules()
	if err != nil {
		return err
	}
	count := 0
	for path, sub := range subs {
		if isFilled(r.Dir, path) {
			count++
			inner, private := fn, filepath.Join(gitDir, "submodule-"+strconv.Itoa(count))
			fn = func() error { return sub.Privately(ctx, private, inner) }
		}
	}
	err = errors.Join(r.writeRefs(ctx, gitDir, head, nil), copyIfPresent(filepath.Join(r.GitDir, "index"), filepath.Join(gitDir, "index")), r.leadTo(gitDir))
	if err == nil {
		err = fn()
	}
	return cmp.Or(r.leadTo(r.GitDir), r.detachClones(filepath.Join(gitDir, "modules")), err)
}

// leadTo points the working tree's .git at a git folder. A folder in its place may hold commits, and is kept.
func (r Repo) leadTo(gitDir string) error {
	dotGit := filepath.Join(r.Dir, ".git")
	if _, err := setAside(dotGit, r.Dir); err != nil {
		return err
	}
	return disk.WriteFile(dotGit, []byte("gitdir: "+gitDir+"\n"))
}

// detachClones leaves plain files of the submodules that were cloned into modules, which is about to go.
func (r Repo) detachClones(modules string) error {
	if !exists(modules) {
		return nil
	}
	return filepath.WalkDir(r.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Name() != ".git" {
			return nil // Reading the source reports what cannot be read.
		}
		gitDir := strings.TrimPrefix(readLine(path), "gitdir: ")
		if isWithin(gitDir, modules) || isWithin(filepath.Join(filepath.Dir(path), gitDir), modules) {
			return os.Remove(path)
		}
		return nil
	})
}
