package campaign

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/excerpt"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/schema"
)

// ScratchDir is the folder that holds a contract's scratch checkouts, side by side.
func (c *Campaign) ScratchDir(s *State) (string, error) {
	folder, err := c.Folder(s)
	return filepath.Join(folder, "scratch"), err
}

// Setup prepares new checkouts, keyed by repository: first each one's `copy`, then each `setup`.
func (c *Campaign) Setup(ctx context.Context, s *State, dirs map[string]string) error {
	if err := c.copyInto(ctx, s, dirs); err != nil {
		return err
	}
	for _, name := range c.Config.RepoNames() {
		if err := c.runScript(ctx, s, dirs, name, "setup", c.Config.Repos[name].Setup); err != nil {
			return err
		}
	}
	return nil
}

// Teardown runs each `teardown` in the checkouts, keyed by repository, in the reverse order of
// [Campaign.Setup]. It goes on when ctx ends or one fails, and returns a note on each that failed.
func (c *Campaign) Teardown(ctx context.Context, s *State, dirs map[string]string) (notes []string) {
	for _, name := range slices.Backward(c.Config.RepoNames()) {
		if err := c.runScript(context.WithoutCancel(ctx), s, dirs, name, "teardown", c.Config.Repos[name].Teardown); err != nil {
			notes = append(notes, schema.Reasons(err)[0].Message)
		}
	}
	return notes
}

// runScript runs a repository's script under the given key, which is setup or teardown, if it has
// one and a checkout among dirs.
func (c *Campaign) runScript(ctx context.Context, s *State, dirs map[string]string, name, key, script string) error {
	dir := dirs[name]
	if script == "" || dir == "" {
		return nil
	}
	folder, err := c.Folder(s)
	if err != nil {
		return err
	}
	// Package managers hard-link their caches into a checkout, so the candidate gets the runs' own.
	caches := runCaches
	if filepath.Dir(dir) == filepath.Join(folder, "scratch") {
		caches = checkCaches
	} else if key == "setup" && c.Config.Repos[name].SerialChecks { // It may reset the database that a check is using.
		turn, err := disk.Acquire(ctx, c.serialLock(name))
		if err != nil {
			return err
		}
		defer turn.Release()
	}
	in, err := c.confine(ctx, s, "", caches)
	if err != nil {
		return err
	}
	in = in.Writing(slices.Collect(maps.Values(dirs))...)
	id := cmp.Or(s.ID, "_campaign") + "." + key
	log, err := c.CreateLog(id)
	if err != nil {
		return err
	}
	var exit int
	var timedOut bool
	err = c.withPrivateGit(ctx, s, name, dir, in, func(in Confinement) (err error) {
		exit, timedOut, err = c.Shell(ctx, in, dir, script, log)
		return err
	})
	if err := errors.Join(err, log.Close()); err != nil || exit == 0 && !timedOut {
		return err
	}
	how, output := fmt.Sprintf("failed with exit code %d", exit), c.LogTail(id, 1<<20)
	if timedOut {
		how = "ran past check_timeout"
	} else if path := sandbox.PolicyOf(in).Reached(output, dir); path != "" {
		how = "failed, as " + reachedAdvice(path, sandbox.Within(folder, path)) + ". It printed"
	}
	return schema.Refuse(schema.Because(schema.CheckFailed, Command("cat", c.LogFile(id)),
		"the %s of %s %s: %s", key, name, how, excerpt.Of(output)))
}

// withPrivateGit gives a worktree of the candidate a git folder of its own while run runs. A
// `prepare` script that installs hooks can then write there, and leaves the user's configuration alone.
func (c *Campaign) withPrivateGit(ctx context.Context, s *State, name, dir string, in Confinement, run func(Confinement) error) error {
	if dir != filepath.Join(s.folder, "candidate", name) {
		return run(in)
	}
	checkout, err := c.checkout(ctx, name)
	if err != nil {
		return err
	}
	repo := git.Worktree(checkout.CommonDir, s.Baselines[name].Worktree, dir)
	if c.standalone {
		repo.GitDir = checkout.CommonDir
	}
	private := filepath.Join(s.folder, "setup")
	if err := disk.RemoveAll(private); err != nil {
		return err
	}
	defer func() { _ = disk.RemoveAll(private) }()
	return repo.Privately(ctx, private, func() error { return run(in.Writing(private)) })
}
