package git

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/internal/disk"
)

// Relink makes a linked worktree's .git and its registration point at each other again, after
// either was moved or rewritten, and likewise for its submodules. A folder in place of .git may
// hold commits, so it is moved next to Dir, and moved is told where. Nothing is written if all is well.
func (r Repo) Relink(moved func(kept string)) (changed bool, err error) {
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
	return r.relink(r.Dir, moved)
}

func (r Repo) relink(top string, moved func(kept string)) (changed bool, err error) {
	dotGit := filepath.Join(r.Dir, ".git")
	if isWithin(r.GitDir, dotGit) {
		return false, fmt.Errorf("%s is not a linked worktree", r.Dir)
	}
	if kept, err := setAside(dotGit, top); err != nil {
		return false, err
	} else if kept != "" {
		moved(kept)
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
		inner, err := sub.relink(top, moved)
		if changed = changed || inner; err != nil {
			return changed, err
		}
	}
	return changed, nil
}

// setAside moves dotGit, if it is a folder, into a new sibling of top, which it returns.
func setAside(dotGit, top string) (kept string, err error) {
	if info, err := lstatOrNil(dotGit); info == nil || !info.IsDir() {
		return "", err
	}
	if kept, err = os.MkdirTemp(filepath.Dir(top), filepath.Base(top)+".git-aside-"); err != nil {
		return "", err
	}
	return kept, os.Rename(dotGit, filepath.Join(kept, ".git"))
}
