package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/disk"
)

// submodulesFile, in a linked worktree's git folder, lists the submodules that AddWorktree filled,
// so that their .git entries need not be trusted. It holds pairs of NUL-terminated paths: the
// submodule's, and its git folder's relative to this one, which survives moving the repository.
const submodulesFile = "runagent-submodules"

// isFilled reports whether a path below root is the top of another repository.
func isFilled(root, path string) bool {
	info, _ := lstatIn(root, path+"/.git")
	return info != nil
}

// submoduleAt returns the submodule at a path, if it is filled.
func (r Repo) submoduleAt(path string) (Repo, bool) {
	if !isFilled(r.Dir, path) {
		return Repo{}, false
	}
	if subs, _ := r.notedSubmodules(); subs[path].GitDir != "" {
		return subs[path], true
	}
	return Repo{Dir: filepath.Join(r.Dir, path)}, true
}

// submoduleError adds the usual cause, a commit that was never fetched, to an error that is not nil.
func (r Repo) submoduleError(ctx context.Context, path, commit string, err error) error {
	if err == nil {
		return nil
	}
	if sub, ok := r.submoduleAt(path); ok && ctx.Err() == nil && !sub.HasCommit(ctx, commit) {
		return fmt.Errorf("submodule %s lacks %s; run `git fetch` in it: %w", sub.Dir, commit, ErrNoCommit)
	}
	return fmt.Errorf("submodule %q: %w", path, err)
}

// notedSubmodules returns, by path, the submodules that AddWorktree filled and that are still registered.
func (r Repo) notedSubmodules() (map[string]Repo, error) {
	if r.GitDir == "" {
		return nil, nil
	}
	data, err := os.ReadFile(filepath.Join(r.GitDir, submodulesFile))
	if isMissing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	gitDir, err := realPath(r.GitDir)
	if err != nil {
		return nil, err
	}
	subs := map[string]Repo{}
	for pair := splitNUL(string(data)); len(pair) >= 2; pair = pair[2:] {
		sub := Repo{Dir: filepath.Join(r.Dir, pair[0]), GitDir: filepath.Join(gitDir, pair[1])}
		if _, err := os.Stat(filepath.Join(sub.GitDir, "commondir")); err == nil {
			subs[pair[0]] = sub
		}
	}
	return subs, nil
}

// noteSubmodule records a submodule's git folder, or forgets the submodule if that is "".
func (r Repo) noteSubmodule(path, gitDir string) error {
	subs, err := r.notedSubmodules()
	if err != nil {
		return err
	}
	own, err := realPath(r.GitDir)
	if err != nil {
		return err
	}
	gitDirs := map[string]string{}
	for name, sub := range subs {
		gitDirs[name] = sub.GitDir
	}
	if gitDirs[path] = gitDir; gitDir == "" {
		delete(gitDirs, path)
	}
	var data []byte
	for name, dir := range gitDirs {
		relative, err := filepath.Rel(own, dir)
		if err != nil {
			return err
		}
		data = append(data, name+"\x00"+relative+"\x00"...)
	}
	return disk.WriteFile(filepath.Join(own, submodulesFile), data)
}

// dropSubmodule removes the submodule at a path, if AddWorktree filled one there.
func (r Repo) dropSubmodule(path string) error {
	subs, err := r.notedSubmodules()
	sub, noted := subs[path]
	if !noted {
		return err
	}
	if info, err := lstatIn(r.Dir, path); err != nil {
		return err
	} else if info != nil {
		if err := disk.RemoveAll(sub.Dir); err != nil {
			return err
		}
	}
	if err := sub.unregister(); err != nil {
		return err
	}
	return r.noteSubmodule(path, "")
}

// Submodule is a submodule that AddWorktree filled.
type Submodule struct {
	Repo
	// Commit is the one that the repository above it names.
	Commit string
}

// Linked reports whether the submodule's .git leads to its registration, as it does after Relink.
func (s Submodule) Linked() bool { return holdsLine(filepath.Join(s.Dir, ".git"), "gitdir: "+s.GitDir) }

// FilledSubmodules lists those that AddWorktree filled, at any depth, each before the one that
// holds it. Their folders may be gone.
func (r Repo) FilledSubmodules(ctx context.Context, commit string) (all []Submodule, err error) {
	subs, err := r.notedSubmodules()
	if err != nil || len(subs) == 0 {
		return nil, err
	}
	links, err := r.Folderless().gitlinks(ctx, commit)
	if err != nil {
		return nil, err
	}
	for path, sub := range subs {
		if own, err := sub.OwnsRegistration(); err != nil {
			return nil, err
		} else if !own || links[path].mode != modeGitlink {
			continue
		}
		inner, err := sub.FilledSubmodules(ctx, links[path].id)
		if err != nil {
			return nil, err
		}
		all = append(append(all, inner...), Submodule{sub, links[path].id})
	}
	slices.SortFunc(all, func(a, b Submodule) int { return strings.Compare(b.Dir, a.Dir) })
	return all, nil
}
