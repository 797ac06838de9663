package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// ErrMoved means that a branch is not where the caller last saw it.
var ErrMoved = errors.New("the branch has moved")

// OverlapError names the user's own work in the working tree Dir that is in the way.
type OverlapError struct {
	Dir   string
	Paths []string
}

func (e *OverlapError) Error() string {
	return fmt.Sprintf("uncommitted or ignored files in %s would be overwritten: %q", e.Dir, e.Paths)
}

// FastForward moves a branch from one commit id to a descendant. It does nothing if the branch is
// there already, and returns ErrMoved if it is anywhere else. Where the branch is checked out, the
// index and files follow; unrelated changes stay, and related ones are an *OverlapError.
//
// One git call makes the whole change, and neither ctx nor the death of this process stops it.
func (r Repo) FastForward(ctx context.Context, branch, from, to string) error {
	if done, err := r.arrived(ctx, branch, from, to); done || err != nil {
		return err
	}
	if ok, err := r.IsAncestor(ctx, from, to); !ok {
		return cmp.Or(err, fmt.Errorf("%s does not descend from %s", to, from))
	}
	tree, checkedOut, err := r.CheckedOut(ctx, branch)
	if err != nil {
		return err
	}
	if checkedOut {
		err = tree.forwardCheckout(ctx, branch, from, to)
	} else {
		err = r.forwardRef(ctx, branch, from, to)
	}
	if err != nil {
		if done, moved := r.arrived(ctx, branch, from, to); done || errors.Is(moved, ErrMoved) {
			return moved
		}
	}
	return err
}

// arrived reports whether the branch is at to. It fails unless the branch is there or at from.
func (r Repo) arrived(ctx context.Context, branch, from, to string) (bool, error) {
	tip, err := r.Tip(ctx, branch)
	if errors.Is(err, ErrNoCommit) || err == nil && tip != from && tip != to {
		return false, fmt.Errorf("%s in %s is no longer at %s: %w", branch, r.Dir, from, ErrMoved)
	}
	return err == nil && tip == to, err
}

func (r Repo) forwardRef(ctx context.Context, branch, from, to string) error {
	if err := r.refuseRebasing(ctx, branch); err != nil {
		return err
	}
	_, err := output(r.writing(context.WithoutCancel(ctx), "update-ref", "-m", "runagent: Fast-forward", "--", "refs/heads/"+branch, to, from), nil)
	return err
}

// refuseRebasing guards a branch that looks free while it is being rebased: aborting the rebase
// would put it back, and drop what had landed.
func (r Repo) refuseRebasing(ctx context.Context, branch string) error {
	commonDir, err := r.commonDir(ctx)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(filepath.Join(commonDir, "worktrees"))
	if err != nil && !isMissing(err) {
		return err
	}
	gitDirs := []string{commonDir}
	for _, entry := range entries {
		gitDirs = append(gitDirs, filepath.Join(commonDir, "worktrees", entry.Name()))
	}
	for _, gitDir := range gitDirs {
		for _, state := range []string{"rebase-merge", "rebase-apply"} {
			if holdsLine(filepath.Join(gitDir, state, "head-name"), "refs/heads/"+branch) {
				return fmt.Errorf("%s in %s is being rebased; run `git rebase --continue` or `git rebase --abort` first", branch, r.Dir)
			}
		}
	}
	return nil
}

func (r Repo) forwardCheckout(ctx context.Context, branch, from, to string) error {
	own, filesDone, err := r.obstacles(ctx, from, to)
	switch {
	case err != nil:
		return err
	case filesDone:
		return r.forwardRef(ctx, branch, from, to)
	case len(own) > 0:
		return &OverlapError{r.Dir, own}
	}
	// merge moves whatever HEAD is, and reading the files took time.
	if err := r.requireHead(ctx, branch, from); err != nil {
		return err
	}
	merge := r.writing(context.WithoutCancel(ctx), "--config-env=branch."+branch+".mergeOptions=RUNAGENT_NO_OPTIONS",
		"merge", "-q", "--ff-only", "--strategy=ort", "--no-autostash", "--no-overwrite-ignore", "--no-verify-signatures", "--no-stat", "--end-of-options", to)
	merge.Env = append(merge.Env, "RUNAGENT_NO_OPTIONS=", "GIT_REFLOG_ACTION=runagent")
	_, err = output(merge, nil)
	return err
}

func (r Repo) requireHead(ctx context.Context, branch, commit string) error {
	if current, tip := r.plainHead(); current == branch && tip == commit {
		return nil
	}
	head, err := r.line(ctx, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
	if err == nil && head != commit+"\nrefs/heads/"+branch {
		return fmt.Errorf("HEAD of %s is no longer %s at %s: %w", r.Dir, branch, commit, ErrMoved)
	}
	return err
}

// Obstacles returns the user's own work that keeps [Repo.FastForward] from moving this working tree.
// Files that a killed fast-forward has already moved are not the user's.
func (r Repo) Obstacles(ctx context.Context, from, to string) ([]string, error) {
	own, _, err := r.obstacles(ctx, from, to)
	return own, err
}

// obstacles is Overlap for one step, less the submodules that stay, whose files git does not touch.
// filesDone reports that index and files are already as in to, which a killed merge leaves.
func (r Repo) obstacles(ctx context.Context, from, to string) (own []string, filesDone bool, err error) {
	paths, err := r.ChangedPaths(ctx, from, to)
	if err != nil {
		return nil, false, err
	}
	if own, err = r.overlap(ctx, from, paths); err != nil || len(own) == 0 {
		return nil, false, err
	}
	if unfinished, err := r.overlap(ctx, to, paths); err != nil || len(unfinished) == 0 {
		return nil, err == nil, err
	}
	links, err := r.gitlinks(ctx, to)
	return slices.DeleteFunc(own, func(path string) bool {
		return links[path].mode == modeGitlink && isFilled(r.Dir, path)
	}), false, err
}
