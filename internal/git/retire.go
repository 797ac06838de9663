package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/disk"
)

// OwnsRegistration reports whether GitDir still stands for the linked worktree in Dir, which may
// be gone. Git gives the name of a removed registration to the next worktree that is added.
func (r Repo) OwnsRegistration() (bool, error) {
	data, err := os.ReadFile(filepath.Join(r.GitDir, "gitdir"))
	if isMissing(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	named := filepath.Dir(strings.TrimSuffix(string(data), "\n"))
	if !filepath.IsAbs(named) {
		named = filepath.Join(r.GitDir, named)
	}
	named, namedErr := realPath(named)
	own, ownErr := realPath(r.Dir)
	return named == own, errors.Join(namedErr, ownErr)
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

// Reachable reports whether some ref leads to the commit.
func (r Repo) Reachable(ctx context.Context, commit string) (bool, error) {
	out, err := r.line(ctx, "rev-list", "-n1", commit, "--not", "--glob=refs/*", "--")
	return out == "" && err == nil, err
}

// StagedOnly reports whether the index holds a version of a file that is neither HEAD's nor on disk.
func (r Repo) StagedOnly(ctx context.Context) (bool, error) {
	out, err := r.line(ctx, "status", "--porcelain", "-z", "--untracked-files=no", "--no-renames", "--ignore-submodules=all")
	return slices.ContainsFunc(splitNUL(out), func(entry string) bool {
		return len(entry) > 2 && strings.Contains("AMT", entry[:1]) && strings.Contains("MTD", entry[1:2])
	}), err
}

// IndexTree stores the index as a tree.
func (r Repo) IndexTree(ctx context.Context) (string, error) {
	out, err := output(r.whole(ctx, "write-tree", "--missing-ok"), nil)
	return strings.TrimSpace(out), err
}

// CommitTree stores a commit by "runagent". It moves no ref.
func (r Repo) CommitTree(ctx context.Context, tree, message string, parents ...string) (string, error) {
	args := []string{"-c", "i18n.commitEncoding=UTF-8", "commit-tree"}
	for _, parent := range parents {
		args = append(args, "-p", parent)
	}
	return identified(r.asRunagent(ctx, append(args, "--", tree)...), message)
}

// CreateRef is Keep, but fails if the ref exists.
func (r Repo) CreateRef(ctx context.Context, ref, commit string) error {
	_, err := output(r.asRunagent(ctx, "update-ref", "--no-deref", "--", ref, commit, ""), nil)
	return err
}

// Ref is a ref, with the commit that it names.
type Ref struct{ Name, Commit, Tree, Subject string }

// Refs lists the refs that match any of the patterns of `git for-each-ref`.
func (r Repo) Refs(ctx context.Context, patterns ...string) (refs []Ref, err error) {
	args := []string{"for-each-ref", "--sort=version:refname", "--format=%(refname) %(objectname) %(tree) %(subject)", "--"}
	out, err := r.line(ctx, append(args, patterns...)...)
	if err != nil || out == "" {
		return nil, err
	}
	for line := range strings.SplitSeq(out, "\n") {
		fields := strings.SplitN(line, " ", 4)
		if len(fields) < 4 {
			return nil, fmt.Errorf("git in %s listed the ref %q", r.Dir, line)
		}
		refs = append(refs, Ref{fields[0], fields[1], fields[2], fields[3]})
	}
	return refs, nil
}
