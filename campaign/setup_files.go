package campaign

import (
	"cmp"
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

// withoutSetupFiles is [Contract.WithoutSetupFiles] for the candidate. While `setup` is due, it may have
// been cut short or be run by the worker, so its files are its own whatever they hold.
func (c *Campaign) withoutSetupFiles(s *State, name string, m evidence.Manifest) (evidence.Manifest, error) {
	made, err := c.setupFiles(s.Baselines[name])
	if s.Baselines[name].SetupDue {
		return notIn(m, made), err
	}
	return s.Contract.WithoutSetupFiles(name, m, made), err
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

// afterSetup compares a worktree with the bound files that it had before. It returns the new files,
// and the bound ones that are not as they were.
func (c *Campaign) afterSetup(ctx context.Context, name string, repo git.Repo, before evidence.Manifest) (made evidence.Manifest, altered []evidence.Path, err error) {
	now, err := evidence.Scan(ctx, repo.Dir, evidence.ScanOptions{GitDir: repo.GitDir, Baseline: before, Exclude: c.Config.Exclude[name]})
	if err != nil {
		return nil, nil, err
	}
	for _, change := range before.Changes(now) {
		if before.State(change.Path) != "" {
			altered = append(altered, change.Path)
		}
	}
	return notIn(now, before), altered, nil
}

// keepSetupFiles stores a manifest of the files, and returns its digest, or "" if there are none.
// Of two entries for one path, the first counts.
func (c *Campaign) keepSetupFiles(made evidence.Manifest) (string, error) {
	if len(made) == 0 {
		return "", nil
	}
	slices.SortStableFunc(made, func(a, b evidence.Entry) int { return cmp.Compare(a.Path, b.Path) })
	return c.keepBase(slices.CompactFunc(made, func(a, b evidence.Entry) bool { return a.Path == b.Path }))
}

// markSetupDue notes in s each repository whose `setup` installs from a path that the rebase wrote.
func (c *Campaign) markSetupDue(ctx context.Context, s *State, plan *rebasing, written map[string][]string) error {
	work, err := c.Source(plan.Identity.Source)
	if err != nil {
		return err
	}
	for name := range plan.Repos {
		files := slices.Clone(written[name])
		for other, paths := range written {
			for _, path := range paths {
				if other != name {
					files = append(files, "../"+other+"/"+path)
				}
			}
		}
		setup := c.Config.Repos[name].Setup
		if s.Baselines[name].SetupDue || setup != "" && project.InstallsFrom(setup, s.Worktrees()[name], files) {
			if s.Baselines[name], err = c.withSetupDue(ctx, s, name, work); err != nil {
				return err
			}
		}
	}
	return nil
}

// withSetupDue returns a repository's baseline with `setup` due, and with none of the work among its files.
func (c *Campaign) withSetupDue(ctx context.Context, s *State, name string, work evidence.Source) (Baseline, error) {
	baseline := s.Baselines[name]
	made, err := c.setupFiles(baseline)
	if err != nil {
		return baseline, err
	}
	// A baseline that an earlier release pinned has setup's files in its own manifest.
	base, err := c.Base(baseline.Manifest)
	if err != nil {
		return baseline, err
	}
	repo, err := c.worktree(ctx, s, name)
	if err != nil {
		return baseline, err
	}
	committed, err := repo.ListHead(ctx)
	if err != nil {
		return baseline, err
	}
	inCommit := overlaps(committed)
	if extra := slices.DeleteFunc(slices.Clone(base), func(e evidence.Entry) bool { return inCommit(e.Path) }); len(extra) > 0 {
		made = append(made, extra...)
		if baseline.Manifest, err = c.keepBase(notIn(base, extra)); err != nil {
			return baseline, err
		}
	}
	baseline.SetupDue = true
	baseline.SetupFiles, err = c.keepSetupFiles(slices.DeleteFunc(made, func(e evidence.Entry) bool {
		state, _ := work.Change(e.Path.In(name))
		return state != ""
	}))
	return baseline, err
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
	present, err := evidence.Hash(ctx, repo.Dir, earlier.Paths())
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
	if baseline.SetupDue = failure != nil || len(altered) > 0; baseline.SetupDue {
		made = append(made, earlier...) // It has yet to make these again.
	}
	if baseline.SetupFiles, err = c.keepSetupFiles(made); err != nil {
		return baseline, err
	}
	return baseline, repo.Restore(ctx, merged, evidence.Strings(altered))
}
