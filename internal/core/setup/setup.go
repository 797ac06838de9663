// Package setup runs a repository's own commands in a checkout: `copy`, `setup`, `teardown` and checks.
package setup

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/excerpt"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/schema"
)

// Run prepares new checkouts, keyed by repository: first each one's `copy`, then each `setup`.
func Run(ctx context.Context, c *site.Site, s *state.State, dirs map[string]string) error {
	if err := CopyInto(ctx, c, s, dirs); err != nil {
		return err
	}
	for _, name := range c.Config.RepoNames() {
		if err := runScript(ctx, c, s, dirs, name, "setup", c.Config.Repos[name].Setup); err != nil {
			return err
		}
	}
	return nil
}

// Teardown runs each `teardown` in the checkouts, keyed by repository, in the reverse order of
// [Run]. It goes on when ctx ends or one fails, and returns a note on each that failed.
func Teardown(ctx context.Context, c *site.Site, s *state.State, dirs map[string]string) (notes []string) {
	for _, name := range slices.Backward(c.Config.RepoNames()) {
		if err := runScript(context.WithoutCancel(ctx), c, s, dirs, name, "teardown", c.Config.Repos[name].Teardown); err != nil {
			notes = append(notes, schema.Reasons(err)[0].Message)
		}
	}
	return notes
}

// runScript runs a repository's script under the given key, which is setup or teardown, if it has
// one and a checkout among dirs.
func runScript(ctx context.Context, c *site.Site, s *state.State, dirs map[string]string, name, key, script string) error {
	dir := dirs[name]
	if script == "" || dir == "" {
		return nil
	}
	folder, err := c.Folder(s)
	if err != nil {
		return err
	}
	// Package managers hard-link their caches into a checkout, so the candidate gets the runs' own.
	caches := confine.RunCaches
	if filepath.Dir(dir) == filepath.Join(folder, "scratch") {
		caches = confine.CheckCaches
	} else if key == "setup" && c.Config.Repos[name].SerialChecks { // It may reset the database that a check is using.
		turn, err := disk.Acquire(ctx, c.SerialLock(name))
		if err != nil {
			return err
		}
		defer turn.Release()
	}
	id := cmp.Or(s.ID, "_campaign") + "." + key
	log, err := c.CreateLog(id)
	if err != nil {
		return err
	}
	j := job{site: c, state: s, dirs: dirs, repo: name, key: key, script: script, caches: caches, log: log, logID: id}
	if key == "setup" && len(c.Config.Repos[name].SetupInputs) > 0 {
		err = j.reuseOrRun(ctx)
	} else {
		err = j.run(ctx)
	}
	return cmp.Or(err, log.Close())
}

// job is one repository's `setup` or `teardown` in one checkout.
type job struct {
	site  *site.Site
	state *state.State
	// dirs are the checkouts that it may write, by repository.
	dirs map[string]string
	// key is setup or teardown, and caches the set of build caches.
	repo, key, script, caches string

	log   io.Writer
	logID string
}

func (j job) dir() string { return j.dirs[j.repo] }

// run runs the script in the checkout, and refuses if it fails.
func (j job) run(ctx context.Context) error {
	c := j.site
	work := confine.On(c, j.state)
	in, err := confine.WithCaches(ctx, c, work, "", j.caches)
	if err != nil {
		return err
	}
	in = in.Writing(slices.Collect(maps.Values(j.dirs))...)
	confine.LendPackages(in, j.dir())
	var exit int
	var timedOut bool
	err = withPrivateGit(ctx, c, j.state, j.repo, j.dir(), in, func(in confine.Confinement) (err error) {
		exit, timedOut, err = Shell(ctx, c, in, j.dir(), j.script, j.log)
		return err
	})
	if err != nil {
		return fmt.Errorf("run the %s of %s: %w", j.key, j.repo, err)
	} else if exit == 0 && !timedOut {
		return nil
	}
	how := fmt.Sprintf("failed with exit code %d", exit)
	output := c.LogTail(j.logID, 1<<20)
	if timedOut {
		how = "ran past check_timeout"
	} else if path := sandbox.PolicyOf(in).Reached(output, j.dir()); path != "" {
		how = "failed, as " + state.ReachedAdvice(path, sandbox.Within(work.Folder, path)) + ". It printed"
	}
	return schema.Refuse(schema.Because(schema.CheckFailed, remedy.Command("cat", c.LogFile(j.logID)),
		"the %s of %s %s: %s", j.key, j.repo, how, excerpt.Of(output)))
}

// withPrivateGit gives a worktree of the candidate a git folder of its own while run runs. A
// `prepare` script that installs hooks can then write there, and leaves the user's configuration alone.
func withPrivateGit(ctx context.Context, c *site.Site, s *state.State, name, dir string, in confine.Confinement, run func(confine.Confinement) error) error {
	if dir != filepath.Join(state.Folder(s), "candidate", name) {
		return run(in)
	}
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return err
	}
	repo := git.Worktree(checkout.CommonDir, s.Baselines[name].Worktree, dir)
	if c.Standalone {
		repo.GitDir = checkout.CommonDir
	}
	private := filepath.Join(state.Folder(s), "setup")
	if err := disk.RemoveAll(private); err != nil {
		return err
	}
	defer func() { _ = disk.RemoveAll(private) }()
	return repo.Privately(ctx, private, func() error { return run(in.Writing(private)) })
}
