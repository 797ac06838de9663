package clean

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// savable returns the changed paths that a commit of this repository can hold. It refuses if there
// is work in a submodule or a nested repository.
func savable(ctx context.Context, s *state.State, w *oldWorktree, subs []git.Submodule, changes []evidence.Change) (paths []evidence.Path, err error) {
	var found schema.Findings
	for _, dir := range nestedRepositories(w, subs) {
		found.Add(schema.Because(schema.ScopeViolation, moveAsideCommand(s, dir),
			"%s is kept: this is a repository of its own, which cannot be saved with the rest; move it aside", s.ID).About(dir))
		_, changes = w.split(changes, dir)
	}
	for _, sub := range subs {
		var inside []evidence.Change
		if !disk.Gone(filepath.Join(sub.Dir, ".git")) {
			inside, changes = w.split(changes, sub.Dir)
		}
		found.Take(workInSubmodule(ctx, s, w, sub, inside))
	}
	var links []string
	if len(changes) > 0 {
		if links, err = w.Folderless().Submodules(ctx, s.Baselines[w.name].Commit); err != nil {
			return nil, err
		}
	}
	for _, link := range links { // What is still beneath one lies in a submodule that is not checked out.
		dir := filepath.Join(w.Dir, link)
		var inside []evidence.Change
		inside, changes = w.split(changes, dir)
		if inside = slices.DeleteFunc(inside, func(change evidence.Change) bool { return change.State == "" }); len(inside) > 0 {
			found.Add(remedy.About(schema.Because(schema.ScopeViolation, moveAsideCommand(s, dir),
				"%s is kept: these files lie where a submodule belongs, and cannot be saved with the rest; move them aside",
				s.ID), w.files(inside)))
		}
	}
	for _, change := range changes {
		paths = append(paths, change.Path)
	}
	return paths, found.Err()
}

// workInSubmodule refuses changes, and commits that would be lost. The way out leaves both in the
// user's own copy of the submodule, whose stash and branches the worktree shares.
func workInSubmodule(ctx context.Context, s *state.State, w *oldWorktree, sub git.Submodule, changes []evidence.Change) error {
	head, err := sub.Folderless().Head(ctx)
	if err != nil && !errors.Is(err, git.ErrNoCommit) {
		return err
	}
	var steps []string
	if head != "" && head != sub.Commit {
		if reachable, err := sub.Folderless().Reachable(ctx, head); err != nil {
			return err
		} else if !reachable {
			steps = append(steps, remedy.Command("git", "--git-dir", sub.GitDir, "branch", candidate.RescueBranch(s, head), head))
		}
	}
	if len(changes) > 0 {
		steps = append(steps, remedy.Command("git", "-C", sub.Dir, "stash", "push", "--all", "-m", "Work on "+s.ID),
			remedy.Command("git", "-C", sub.Dir, "checkout", "--detach", sub.Commit))
	}
	if steps == nil {
		return nil
	}
	next := strings.Join(append(steps, remedy.Command("runagent", "clean", s.ID)), " && ")
	return schema.Refuse(remedy.About(schema.Because(schema.ScopeViolation, next,
		"%s is kept: the work in the submodule %s cannot be saved with the rest; "+
			"put it in that repository's stash, or on a branch", s.ID, sub.Dir), w.files(changes)))
}

// nestedRepositories finds those that runagent did not make. Like `git clean`, it looks in ignored
// folders too.
func nestedRepositories(w *oldWorktree, subs []git.Submodule) (dirs []string) {
	_ = filepath.WalkDir(w.Dir, func(dir string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir() || dir == w.Dir:
			return nil //nolint:nilerr // Reading the source has refused any unreadable folder that git does not ignore.
		case entry.Name() == ".git":
			return fs.SkipDir
		case disk.Gone(filepath.Join(dir, ".git")),
			slices.ContainsFunc(subs, func(sub git.Submodule) bool { return sub.Dir == dir }):
			return nil
		}
		dirs = append(dirs, dir)
		return fs.SkipDir
	})
	// `git submodule update --init` in a worktree keeps its clones in the registration.
	if modules := filepath.Join(w.GitDir, "modules"); disk.IsFolder(modules) {
		dirs = append(dirs, modules)
	}
	return dirs
}

// split divides changes into those beneath a folder and the rest.
func (w *oldWorktree) split(changes []evidence.Change, dir string) (inside, rest []evidence.Change) {
	for _, change := range changes {
		if strings.HasPrefix(filepath.Join(w.Dir, string(change.Path)), dir+"/") {
			inside = append(inside, change)
		} else {
			rest = append(rest, change)
		}
	}
	return inside, rest
}

func (w *oldWorktree) files(changes []evidence.Change) (files []evidence.Path) {
	for _, change := range changes {
		files = append(files, change.Path.In(w.name))
	}
	return files
}

// moveAsideCommand moves files or folders to where clean leaves them alone, and cleans again.
func moveAsideCommand(s *state.State, paths ...string) string {
	command := remedy.Command("mkdir", "-p", state.Folder(s))
	for _, path := range paths {
		aside := disk.UnusedPath(filepath.Join(state.Folder(s), filepath.Base(path)+".kept-"+evidence.Digest([]byte(path))[:6]))
		command += " && " + remedy.Command("mv", path, aside)
	}
	return command + " && " + remedy.Command("runagent", "clean", s.ID)
}
