package rebase

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/project"
	"github.com/runagent/runagent/schema"
)

// markSetupDue notes in s each repository whose `setup` installs from a path that the rebase wrote.
func (j *job) markSetupDue(ctx context.Context, s *state.State, plan *state.RebasingRecord, written map[string][]string) error {
	work, err := j.site.Source(plan.Identity.Source)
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
		script := j.site.Config.Repos[name].Setup
		if s.Baselines[name].SetupDue || script != "" && project.InstallsFrom(script, s.Worktrees()[name], files) {
			if s.Baselines[name], err = j.withSetupDue(ctx, s, name, work); err != nil {
				return err
			}
		}
	}
	return nil
}

// withSetupDue returns a repository's baseline with `setup` due, and with none of the work among its files.
func (j *job) withSetupDue(ctx context.Context, s *state.State, name string, work evidence.Source) (state.Baseline, error) {
	baseline := s.Baselines[name]
	made, err := candidate.SetupFiles(j.site, baseline)
	if err != nil {
		return baseline, err
	}
	// A baseline that an earlier release pinned has setup's files in its own manifest.
	base, err := j.site.Base(baseline.Manifest)
	if err != nil {
		return baseline, err
	}
	repo, err := candidate.Worktree(ctx, j.site, s, name)
	if err != nil {
		return baseline, err
	}
	committed, err := repo.ListHead(ctx)
	if err != nil {
		return baseline, err
	}
	inCommit := candidate.Overlaps(committed)
	extra := slices.DeleteFunc(slices.Clone(base), func(e evidence.Entry) bool { return inCommit(e.Path) })
	if len(extra) > 0 {
		made = append(made, extra...)
		if baseline.Manifest, err = j.site.KeepBase(candidate.NotIn(base, extra)); err != nil {
			return baseline, err
		}
	}
	baseline.SetupDue = true
	baseline.SetupFiles, err = candidate.KeepSetupFiles(j.site, slices.DeleteFunc(made, func(e evidence.Entry) bool {
		changedTo, _ := work.Change(e.Path.In(name))
		return changedTo != ""
	}))
	return baseline, err
}

// setUpAgain runs `setup` where it is due after a rebase, and records what it made. One that fails,
// as on a lock file with conflicts, stays due and stops nothing: the worker is told.
func (j *job) setUpAgain(ctx context.Context, plan *state.RebasingRecord) error {
	s := state.WithBaselines(j.custody.State)
	due := slices.DeleteFunc(s.RepoNames(), func(name string) bool {
		return !s.Baselines[name].SetupDue || plan.Repos[name].Tree == ""
	})
	if len(due) == 0 {
		return nil
	}
	snap, err := candidate.Observe(ctx, j.site, s, false)
	if err != nil {
		return err
	}
	for _, name := range due {
		if s.Baselines[name], err = j.repeatSetup(ctx, s, name, snap.Manifests[name], plan.Repos[name].Tree); err != nil {
			return err
		}
	}
	return candidate.RecordPin(context.WithoutCancel(ctx), j.site, j.custody, state.PinnedRecord{
		By: plan.By, Folder: state.Folder(s), Baselines: s.Baselines, Inputs: s.Inputs, Identity: s.Identity,
	})
}

// repeatSetup returns the repository's baseline after its `setup` has run again. bound is the work,
// which git has as the tree merged, and which is the same afterwards whatever setup does.
func (j *job) repeatSetup(ctx context.Context, s *state.State, name string, bound evidence.Manifest, merged string) (state.Baseline, error) {
	baseline := s.Baselines[name]
	repo, err := candidate.Worktree(ctx, j.site, s, name)
	if err != nil {
		return baseline, err
	}
	earlier, err := candidate.SetupFiles(j.site, baseline)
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
		return baseline, fmt.Errorf("remove what setup made in %s: %w", name, err)
	}
	failure := setup.Run(ctx, j.site, s, map[string]string{name: repo.Dir})
	if _, refused := errors.AsType[schema.Refusal](failure); failure != nil && !refused && ctx.Err() == nil {
		return baseline, failure
	}
	ctx = context.WithoutCancel(ctx)
	made, altered, err := candidate.AfterSetup(ctx, j.site, name, repo, bound)
	if err != nil {
		return baseline, err
	}
	if baseline.SetupDue = failure != nil || len(altered) > 0; baseline.SetupDue {
		made = append(made, earlier...) // It has yet to make these again.
	}
	if baseline.SetupFiles, err = candidate.KeepSetupFiles(j.site, made); err != nil {
		return baseline, err
	}
	return baseline, repo.Restore(ctx, merged, evidence.Strings(altered))
}
