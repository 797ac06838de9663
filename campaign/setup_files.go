package campaign

import (
	"context"
	"errors"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/project"
	"github.com/runagent/runagent/schema"
)

// WithoutSetupFiles returns a worktree's manifest less the files that `copy` and `setup` made, which
// are nobody's work and never land. One counts as work once it is changed, if it is in the write scope.
func (k Contract) WithoutSetupFiles(repo string, m, made evidence.Manifest) evidence.Manifest {
	if len(made) == 0 {
		return m
	}
	return slices.DeleteFunc(slices.Clone(m), func(e evidence.Entry) bool {
		state := made.State(e.Path)
		return state != "" && (state == e.State() || !evidence.Match(k.Write[repo], e.Path))
	})
}

// setupFiles returns what `copy` and `setup` made in a worktree, less what its baseline has come to hold.
func (c *Campaign) setupFiles(baseline Baseline) (evidence.Manifest, error) {
	made, err := c.Base(baseline.SetupFiles)
	if err != nil || len(made) == 0 {
		return nil, err
	}
	base, err := c.Base(baseline.Manifest)
	return notIn(made, base), err
}

func notIn(m, other evidence.Manifest) evidence.Manifest {
	return slices.DeleteFunc(slices.Clone(m), func(e evidence.Entry) bool { return other.State(e.Path) != "" })
}

// afterSetup compares a worktree with the bound files that it had before. It stores a manifest of the
// new files and returns its digest, or "" if there are none, and the bound files that are not as they were.
func (c *Campaign) afterSetup(ctx context.Context, name string, repo git.Repo, before evidence.Manifest) (made string, altered []evidence.Path, err error) {
	now, err := evidence.Scan(ctx, repo.Dir, evidence.ScanOptions{GitDir: repo.GitDir, Baseline: before, Exclude: c.Config.Exclude[name]})
	if err != nil {
		return "", nil, err
	}
	for _, change := range before.Changes(now) {
		if before.State(change.Path) != "" {
			altered = append(altered, change.Path)
		}
	}
	if added := notIn(now, before); len(added) > 0 {
		made, err = c.keepBase(added)
	}
	return made, altered, err
}

// markSetupDue notes in s each repository whose `setup` installs from a path that a rebase wrote.
func (c *Campaign) markSetupDue(s *State, written map[string][]string) {
	for name, baseline := range s.Baselines {
		files := slices.Clone(written[name])
		for other, paths := range written {
			for _, path := range paths {
				if other != name {
					files = append(files, "../"+other+"/"+path)
				}
			}
		}
		if setup := c.Config.Repos[name].Setup; setup != "" && project.InstallsFrom(setup, s.Worktrees()[name], files) {
			baseline.SetupDue = true
			s.Baselines[name] = baseline
		}
	}
}

// setUpAgain runs `setup` where it is due after a rebase, and records what it made. One that fails,
// as on a lock file with conflicts, stays due and stops nothing: the worker is told.
func (c *Campaign) setUpAgain(ctx context.Context, custody *Custody, plan *rebasing) error {
	s := custody.State.withBaselines()
	due := slices.DeleteFunc(s.RepoNames(), func(name string) bool { return !s.Baselines[name].SetupDue || plan.Repos[name].Tree == "" })
	if len(due) == 0 {
		return nil
	}
	snap, err := c.Observe(ctx, s, false)
	if err != nil {
		return err
	}
	for _, name := range due {
		if s.Baselines[name], err = c.repeatSetup(ctx, s, name, snap.Manifests[name], plan.Repos[name].Tree); err != nil {
			return err
		}
	}
	return c.pin(context.WithoutCancel(ctx), custody, pinned{By: plan.By, Folder: s.folder, Baselines: s.Baselines, Inputs: s.Inputs, Identity: s.Identity})
}

// repeatSetup returns the repository's baseline after its `setup` has run again. bound is the work,
// which git has as the tree merged, and which is the same afterwards whatever setup does.
func (c *Campaign) repeatSetup(ctx context.Context, s *State, name string, bound evidence.Manifest, merged string) (Baseline, error) {
	baseline := s.Baselines[name]
	repo, err := c.worktree(ctx, s, name)
	if err != nil {
		return baseline, err
	}
	earlier, err := c.setupFiles(baseline)
	if err != nil {
		return baseline, err
	}
	// What it made the first time goes, as in a new checkout, unless somebody has changed it.
	present, err := evidence.Hash(ctx, repo.Dir, notIn(earlier, bound).Paths())
	if err != nil {
		return baseline, err
	}
	present = slices.DeleteFunc(present, func(e evidence.Entry) bool { return e.State() != earlier.State(e.Path) })
	if err := repo.Restore(ctx, merged, evidence.Strings(present.Paths())); err != nil {
		return baseline, err
	}
	failure := c.Setup(ctx, s, map[string]string{name: repo.Dir})
	if _, refused := errors.AsType[schema.Refusal](failure); failure != nil && !refused && ctx.Err() == nil {
		return baseline, failure
	}
	ctx = context.WithoutCancel(ctx)
	made, altered, err := c.afterSetup(ctx, name, repo, bound)
	if err != nil {
		return baseline, err
	}
	baseline.SetupFiles = made
	baseline.SetupDue = failure != nil || len(altered) > 0
	return baseline, repo.Restore(ctx, merged, evidence.Strings(altered))
}
