package rebase

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/guard"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// moveWorktree touches only the paths that the tip changed: first as the tip has them, which
// gives the new baseline's manifest, then as merged. The rest of the work keeps its exact bytes.
// It notes the new baseline in s, and returns the paths that it wrote.
func (j *job) moveWorktree(ctx context.Context, s *state.State, name string, merge state.Merge) ([]string, error) {
	repo, err := candidate.Worktree(ctx, j.site, s, name)
	lost := err != nil || repo.Dir != j.work.Dirs[name]
	if lost { // It comes back from the saved work.
		if repo, err = candidate.CheckOut(ctx, j.site, s, name, merge.Work); err != nil {
			return nil, err
		}
	}
	baseline := s.Baselines[name]
	paths, err := changedBy(ctx, merge, repo, baseline.Commit)
	if err != nil {
		return nil, err
	}
	touched := paths.touched()
	loose, err := looseFiles(ctx, repo, paths.moved)
	if err != nil {
		return nil, err
	}
	if lost {
		baseline.SetupDue = j.site.Config.Repos[name].Prepared()
	} else if err := j.clearTheWay(ctx, s, name, repo, merge, touched); err != nil {
		return nil, err
	}
	if err := repo.Restore(ctx, merge.Tip, touched); err != nil {
		return nil, err
	}
	if err := repo.Detach(ctx, merge.Tip); err != nil {
		return nil, err
	}
	if baseline.Manifest, err = candidate.MovedBase(ctx, j.site, repo, baseline.Manifest, paths.moved); err != nil {
		return nil, err
	}
	baseline.Branch = merge.Branch
	baseline.Commit = merge.Tip
	s.Baselines[name] = baseline
	if err := repo.Restore(ctx, merge.Tree, touched); err != nil {
		return nil, err
	}
	return touched, j.bindAgain(ctx, name, repo, slices.Concat(paths.worked, paths.merged), loose)
}

// looseFiles returns the new files that nobody has added to git, if the rules for ignoring them are about to change.
func looseFiles(ctx context.Context, repo git.Repo, moved []string) ([]string, error) {
	if !slices.ContainsFunc(moved, func(file string) bool { return path.Base(file) == ".gitignore" }) {
		return nil, nil
	}
	return repo.Untracked(ctx)
}

// bindAgain keeps the changed files bound that git would ignore, now that the index is reset. As in
// any checkout, the tip's .gitignore does apply to the loose ones: they leave the work.
func (j *job) bindAgain(ctx context.Context, name string, repo git.Repo, changed, loose []string) error {
	ignored, err := repo.Ignored(ctx, changed)
	if err != nil {
		return err
	}
	slices.Sort(loose)
	var bound []string
	var dropped []evidence.Path
	for _, file := range slices.Compact(slices.Sorted(slices.Values(ignored))) {
		if _, isLoose := slices.BinarySearch(loose, file); isLoose {
			dropped = append(dropped, evidence.Path(file).In(name))
		} else {
			bound = append(bound, file)
		}
	}
	if len(dropped) > 0 {
		j.site.Guard.Tell("the target branch now ignores %s, which will not land; to keep a file in the work, `git add -f` it in %s",
			state.SomeOf(dropped), repo.Dir)
	}
	return repo.IntendToAdd(ctx, bound)
}

// clearTheWay sets aside what writing the touched paths would destroy, and what neither the saved
// work nor the baseline holds nor `setup` made: ignored and excluded files, above all.
func (j *job) clearTheWay(ctx context.Context, s *state.State, name string, repo git.Repo, merge state.Merge, touched []string) error {
	if len(touched) == 0 {
		return nil
	}
	ofTip, tipErr := repo.InTheWay(ctx, merge.Tip, touched)
	ofMerge, mergeErr := repo.InTheWay(ctx, merge.Tree, touched)
	if err := cmp.Or(tipErr, mergeErr); err != nil {
		return fmt.Errorf("look for files in the way: %w", err)
	}
	inTheWay := slices.Compact(slices.Sorted(slices.Values(slices.Concat(ofTip, ofMerge))))
	baseline := s.Baselines[name]
	base, err := j.site.Base(baseline.Manifest)
	if err != nil {
		return err
	}
	made, err := candidate.SetupFiles(j.site, baseline)
	if err != nil {
		return err
	}
	saved, err := candidate.OutsideSubmodules(ctx, j.site, name, baseline.Commit, j.work.ChangedPaths(name))
	if err != nil {
		return err
	}
	threatened := candidate.Overlaps(inTheWay)
	saved = slices.DeleteFunc(saved, func(file evidence.Path) bool { return !threatened(file) })
	altered, err := repo.StoredOtherwise(ctx, merge.Work, repo.Dir, evidence.Strings(saved))
	if err != nil {
		return fmt.Errorf("compare the saved files: %w", err)
	}
	saved = slices.DeleteFunc(saved, candidate.Overlaps(altered))
	known := slices.Concat(base.Paths(), made.Paths())
	known = slices.DeleteFunc(known, func(file evidence.Path) bool { return !threatened(file) })
	present, err := evidence.Hash(ctx, repo.Dir, known)
	if err != nil {
		return err
	}
	for _, file := range present {
		if file.State() == base.State(file.Path) || file.State() == made.State(file.Path) {
			saved = append(saved, file.Path)
		}
	}
	what := fmt.Sprintf("files of %s that git does not hold and the rebase would overwrite", name)
	return j.site.Guard.SetAsideUnsaved(repo.Dir, inTheWay, evidence.Strings(saved), what)
}

// saveLostCommits saves the commits that were made by hand in a worktree whose folder is gone.
// Only its registration leads to them, and the new worktree replaces that.
func (j *job) saveLostCommits(ctx context.Context, s *state.State, name string) error {
	checkout, err := j.site.Checkout(ctx, name)
	baseline, pinned := s.Baselines[name]
	if err != nil || !pinned {
		return err
	}
	worktree := git.Worktree(checkout.CommonDir, baseline.Worktree, s.Worktrees()[name])
	if own, err := worktree.OwnsRegistration(); !own || err != nil {
		return err
	}
	head, _ := worktree.Folderless().Head(ctx) // One that cannot be read leads to nothing.
	if head == "" || head == baseline.Commit {
		return nil
	}
	ref := beforeRebase + s.ID
	if _, err := guard.SaveUnder(ctx, checkout.Repo, ref, head+"^{tree}", "Work on "+s.ID, head); err != nil {
		return err
	}
	j.site.Guard.Tell("the worktree of %s is gone, and its commits are saved in %s", name, ref)
	return nil
}

// mergePaths are the paths that each part of a merge changed.
type mergePaths struct {
	// moved and worked are relative to the baseline, and merged to the work.
	moved, worked, merged []string
}

func changedBy(ctx context.Context, merge state.Merge, repo git.Repo, baseline string) (paths mergePaths, err error) {
	if paths.moved, err = repo.ChangedPaths(ctx, baseline, merge.Tip); err != nil {
		return paths, err
	}
	if paths.worked, err = repo.ChangedPaths(ctx, baseline, merge.Work); err != nil {
		return paths, err
	}
	paths.merged, err = repo.ChangedPaths(ctx, merge.Work, merge.Tree)
	return paths, err
}

// touched lists the paths to rewrite. Work that lies above or beneath a moved path is displaced
// by it, and comes back with the merge.
func (p mergePaths) touched() []string {
	touched := slices.Concat(p.moved, p.merged)
	displaced := candidate.Overlaps(p.moved)
	for _, file := range p.worked {
		if displaced(evidence.Path(file)) {
			touched = append(touched, file)
		}
	}
	slices.Sort(touched)
	return slices.Compact(touched)
}
