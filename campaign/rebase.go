package campaign

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

// Rebase merges the candidate onto the tips of its target branches and pins them as the
// baseline. Conflicts and hand-made commits are left as uncommitted changes. It makes the
// candidate if there is none, and finishes a rebase that was interrupted.
func (c *Campaign) Rebase(ctx context.Context, by Caller, id string) (*State, error) {
	claim, err := c.Claim(ctx, id)
	if err != nil {
		return nil, err
	}
	defer claim.Release()
	s := claim.State
	var found schema.Findings
	if s.rebasing == nil {
		found.Add(s.WhileAccepted()...)
		found.Take(c.DependenciesPending(ctx, s))
	}
	if err := found.Err(); err != nil {
		return nil, err
	}
	if !s.Pinned() {
		_, err = c.Pin(ctx, by, claim)
		return claim.State, err
	}
	inputs, err := c.readInputs(ctx, s.Contract)
	if err != nil {
		return nil, err
	}
	if s.rebasing == nil {
		plan, err := c.planRebase(ctx, by, s)
		if err != nil {
			return nil, err
		}
		if err := c.update(ctx, id, func(*State) (entry, error) { return *plan, nil }); err != nil {
			return nil, err
		}
		s.rebasing = plan
	}
	// From here the worktrees are between two states, so Ctrl-C waits.
	err = c.finishRebase(context.WithoutCancel(ctx), claim, inputs)
	return claim.State, err
}

// planRebase saves the work as commits and merges them in git's object store. No worktree changes.
func (c *Campaign) planRebase(ctx context.Context, by Caller, s *State) (*rebasing, error) {
	present := s.withBaselines()
	maps.DeleteFunc(present.Baselines, func(name string, _ Baseline) bool {
		_, err := c.Worktree(ctx, s, name)
		return err != nil
	})
	snap, err := c.Observe(ctx, present, false)
	if err != nil {
		return nil, err
	}
	ref, err := c.Keep(snap)
	if err != nil {
		return nil, err
	}
	plan := &rebasing{By: by, Repos: map[string]merge{}}
	if plan.Identity, err = c.adopt(s, by, ref, snap, false); err != nil {
		return nil, err
	}
	for _, name := range present.RepoNames() {
		m, conflicts, err := c.mergeRepo(ctx, s, snap, name)
		if err != nil {
			return nil, err
		}
		plan.Repos[name] = m
		for _, path := range conflicts {
			plan.Identity.Conflicts = append(plan.Identity.Conflicts, evidence.Path(path).In(name))
		}
	}
	slices.Sort(plan.Identity.Conflicts)
	plan.Identity.Conflicts = slices.Compact(plan.Identity.Conflicts)
	return plan, nil
}

func (c *Campaign) mergeRepo(ctx context.Context, s *State, snap *Snapshot, name string) (m merge, conflicts []string, err error) {
	if m.Branch, m.Tip, err = c.Target(ctx, s, name); err != nil {
		return m, nil, err
	}
	if err := c.InSubmodules(ctx, s, snap, name); err != nil {
		return m, nil, err
	}
	if m.Work, err = c.Save(ctx, s, snap, name, "refs/runagent/before-rebase/"+s.ID); err != nil {
		return m, nil, err
	}
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return m, nil, err
	}
	m.Tree, conflicts, err = checkout.Merge(ctx, s.Baselines[name].Commit, m.Work, m.Tip)
	return m, conflicts, err
}

// Save commits one repository's changes on top of its baseline, and points a ref at the commit.
func (c *Campaign) Save(ctx context.Context, s *State, snap *Snapshot, repo, ref string) (commit string, err error) {
	baseline := s.Baselines[repo].Commit
	tree, err := c.Lay(ctx, snap, repo, baseline, snap.ChangedPaths(repo))
	if err != nil {
		return "", err
	}
	checkout, err := c.Checkout(ctx, repo)
	if err != nil {
		return "", err
	}
	return checkout.SaveCommit(ctx, ref, tree, baseline, "Work on "+s.ID)
}

// finishRebase can be repeated from any point: all that it needs is in the record and in git.
func (c *Campaign) finishRebase(ctx context.Context, claim *Claim, inputs []evidence.File) error {
	plan, next := claim.State.rebasing, claim.State.withBaselines()
	var missing []string
	for _, name := range c.Config.RepoNames() {
		var err error
		if m, ok := plan.Repos[name]; ok {
			next.Baselines[name], err = c.moveWorktree(ctx, claim.State, name, m)
		} else {
			missing, err = append(missing, name), setAside(filepath.Join(next.folder, "candidate", name))
		}
		if err != nil {
			return err
		}
	}
	if _, err := c.addWorktrees(ctx, next, missing); err != nil {
		return err
	}
	snap, err := c.Observe(ctx, next, false)
	if err != nil {
		return err
	}
	ref, err := c.Keep(snap)
	if err != nil {
		return err
	}
	identity := plan.Identity.advance(ref, snap, nil, false)
	if identity.Artifacts, err = c.reread(ctx, next, identity.Artifacts, func(evidence.File) bool { return true }); err != nil {
		return err
	}
	return c.pin(ctx, claim, pinned{By: plan.By, Folder: next.folder, Baselines: next.Baselines, Inputs: inputs, Identity: identity})
}

// setAside keeps a folder that git no longer knows as a worktree: it may hold work.
func setAside(dir string) error {
	err := os.Rename(dir, fmt.Sprintf("%s.kept-%d", dir, time.Now().UnixNano()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// moveWorktree touches only the paths that the tip changed: first as the tip has them, which
// gives the new baseline's manifest, then as merged. The rest of the work keeps its exact bytes.
func (c *Campaign) moveWorktree(ctx context.Context, s *State, name string, m merge) (Baseline, error) {
	baseline := s.Baselines[name]
	repo, err := c.Worktree(ctx, s, name)
	if err != nil {
		return baseline, err
	}
	moved, err := repo.ChangedPaths(ctx, baseline.Commit, m.Tip)
	if err != nil {
		return baseline, err
	}
	merged, err := repo.ChangedPaths(ctx, m.Work, m.Tree)
	if err != nil {
		return baseline, err
	}
	worked, err := repo.ChangedPaths(ctx, baseline.Commit, m.Work)
	if err != nil {
		return baseline, err
	}
	base, err := c.Base(baseline.Manifest)
	if err != nil {
		return baseline, err
	}
	// Work that lies above or beneath a moved path is displaced by it, and comes back with the merge.
	touched := slices.Concat(moved, merged)
	for _, file := range Overlapping(name, evidence.Paths(worked), moved) {
		_, path := file.Split()
		touched = append(touched, string(path))
	}
	slices.Sort(touched)
	touched = slices.Compact(touched)
	if err := repo.Restore(ctx, m.Tip, touched); err != nil {
		return baseline, err
	}
	if err := repo.Detach(ctx, m.Tip); err != nil {
		return baseline, err
	}
	atTip, err := evidence.Scan(ctx, repo.Dir, evidence.ScanOptions{GitDir: repo.GitDir})
	if err != nil {
		return baseline, err
	}
	changes := base.Changes(atTip)
	var changedPaths []evidence.Path
	for _, change := range changes {
		changedPaths = append(changedPaths, change.Path)
	}
	fromTip := Overlapping(name, changedPaths, moved)
	changes = slices.DeleteFunc(changes, func(change evidence.Change) bool {
		_, found := slices.BinarySearch(fromTip, change.Path.In(name))
		return !found
	})
	if base, err = base.Apply(changes); err != nil {
		return baseline, err
	}
	baseline.Branch, baseline.Commit = m.Branch, m.Tip
	if baseline.Manifest, err = c.keepBase(base); err != nil {
		return baseline, err
	}
	return baseline, repo.Restore(ctx, m.Tree, touched)
}

// Conflicted refuses a contract whose last rebase left conflicts.
func (c *Campaign) Conflicted(s *State) error {
	if len(s.Identity.Conflicts) == 0 {
		return nil
	}
	return schema.Refuse(About(schema.Because(schema.Conflict, s.WorkCommand(c.Config),
		"the rebase left conflicts in these files: repair them and checkpoint, or launch a worker, who is told to"), s.Identity.Conflicts))
}
