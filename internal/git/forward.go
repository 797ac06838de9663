package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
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
// It is tried again for a moment if another git holds a lock.
func (r Repo) FastForward(ctx context.Context, branch, from, to string) error {
	err := r.forward(ctx, branch, from, to)
	for deadline := time.Now().Add(lockPatience); metLock(err) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
		err = r.forward(ctx, branch, from, to)
	}
	return err
}

func (r Repo) forward(ctx context.Context, branch, from, to string) error {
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
	if dir, _, err := r.rebasing(ctx, branch); err != nil {
		return err
	} else if dir != "" {
		return fmt.Errorf("%s is being rebased in %s", branch, dir)
	}
	update := r.writing(context.WithoutCancel(ctx),
		"update-ref", "-m", "runagent: Fast-forward", "--", "refs/heads/"+branch, to, from)
	_, err := output(update, nil)
	return err
}

func (r Repo) forwardCheckout(ctx context.Context, branch, from, to string) error {
	own, filesDone, err := r.ownWorkBetween(ctx, from, to)
	switch {
	case err != nil:
		return err
	case filesDone:
		return r.forwardRef(ctx, branch, from, to)
	case len(own.Paths) > 0:
		return &OverlapError{r.Dir, own.Paths}
	}
	if err := r.refreshHidden(context.WithoutCancel(ctx), own); err != nil {
		return fmt.Errorf("refresh the index: %w", err)
	}
	// merge moves whatever HEAD is, and reading the files took time.
	if err := r.requireHead(ctx, branch, from); err != nil {
		return err
	}
	merge := r.writing(context.WithoutCancel(ctx),
		"--config-env=branch."+branch+".mergeOptions=RUNAGENT_NO_OPTIONS",
		"merge", "-q", "--ff-only", "--strategy=ort", "--no-autostash", "--no-overwrite-ignore",
		"--no-verify-signatures", "--no-stat", "--end-of-options", to)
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

// ownWorkBetween is the overlap with one step, less the submodules that stay, whose files git does not touch.
// filesDone reports that index and files are already as in to. A killed merge leaves them so, and they
// are not the user's.
func (r Repo) ownWorkBetween(ctx context.Context, from, to string) (own OwnWork, filesDone bool, err error) {
	paths, err := r.ChangedPaths(ctx, from, to)
	if err != nil {
		return own, false, err
	}
	if own, err = r.overlap(ctx, from, paths); err != nil || len(own.Paths) == 0 {
		return own, false, err
	}
	if unfinished, err := r.overlap(ctx, to, paths); err != nil || len(unfinished.Paths) == 0 {
		return unfinished, err == nil, err
	}
	links, err := r.gitlinks(ctx, to)
	own.Paths = slices.DeleteFunc(own.Paths, func(path string) bool {
		return links[path].mode == modeGitlink && isFilled(r.Dir, path)
	})
	return own, false, err
}

// refreshHidden brings the index's file times up to date for unchanged files that are marked
// skip-worktree or assume-unchanged. git never does, and refuses to replace one whose time differs.
func (r Repo) refreshHidden(ctx context.Context, own OwnWork) error {
	update := func(paths []string, option string) error {
		if len(paths) == 0 {
			return nil
		}
		_, err := output(r.command(ctx, "update-index", option, "-z", "--stdin"), joinNUL(paths))
		return err
	}
	skipped, assumed := own.hidden(slices.Collect(maps.Keys(own.found)))
	if len(skipped)+len(assumed) == 0 {
		return nil
	}
	err := errors.Join(update(skipped, "--no-skip-worktree"), update(assumed, "--no-assume-unchanged"))
	if err == nil {
		_, err = r.line(ctx, "update-index", "-q", "--refresh")
	}
	return errors.Join(err, update(skipped, "--skip-worktree"), update(assumed, "--assume-unchanged"))
}
