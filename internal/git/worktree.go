package git

import (
	"context"
	"errors"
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
	return r.AddWorktreeFrom(ctx, dir, commit, func(Repo) bool { return false })
}

// AddWorktreeFrom is [Repo.AddWorktree], but first offers the empty worktree to fill, which returns
// true if it has given it all its files and its index. Otherwise it leaves none but the commit's files there.
func (r Repo) AddWorktreeFrom(ctx context.Context, dir, commit string, fill func(Repo) bool) (name string, err error) {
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
	if err = r.shareKeys(ctx, tree); err == nil && !fill(tree) {
		err = r.fillWorktree(ctx, tree, commit)
	}
	if err != nil {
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
			err = sub.shareKeys(ctx, inner)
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
