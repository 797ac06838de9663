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
// candidate if there is none, and finishes a rebase that was interrupted. Where the tip changed what
// `setup` installs from, that runs again.
func (c *Campaign) Rebase(ctx context.Context, by Caller, id string) (*State, error) {
	custody, err := c.Take(ctx, id)
	if err != nil {
		return nil, err
	}
	defer custody.Release()
	return c.rebase(ctx, by, custody, c.AdmitAutomatic(by, custody.State, "", ToRebase, ToPromote))
}

// FollowPull moves a review contract's candidate to the pull request's head, if it is not there.
// The caller has been admitted to launch.
func (c *Campaign) FollowPull(ctx context.Context, by Caller, custody *Custody) (err error) {
	if custody.State.PullMoved() {
		_, err = c.rebase(ctx, by, custody, nil)
	}
	return err
}

func (c *Campaign) rebase(ctx context.Context, by Caller, custody *Custody, admission error) (_ *State, err error) {
	s, id := custody.State, custody.State.ID
	var found schema.Findings
	found.Take(admission)
	if s.rebasing == nil {
		found.Add(s.WhileAccepted()...)
		found.Take(c.DependenciesPending(ctx, s))
	}
	if err := found.Err(); err != nil {
		return nil, err
	}
	if !s.Pinned() {
		_, err = c.Pin(ctx, by, custody)
		return custody.State, err
	}
	inputs, err := c.readInputs(ctx, s.Contract)
	if err != nil {
		return nil, err
	}
	if s.rebasing == nil {
		// `copy` may have grown since the candidate was made. Only a person answers for what it adds.
		if !by.Automatic {
			if err := c.copyInto(ctx, s, c.withWorktrees(ctx, s).Worktrees()); err != nil {
				return nil, err
			}
		}
		plan, err := c.planRebase(ctx, by, s)
		if err != nil {
			return nil, err
		}
		if err := c.update(ctx, id, func(*State) (entry, error) { return *plan, nil }); err != nil {
			return nil, err
		}
		s.rebasing = plan
	} else if err := c.saveInterrupted(ctx, s); err != nil {
		return nil, err
	}
	// From here the worktrees are between two states, so Ctrl-C waits.
	plan := s.rebasing
	if err = c.finishRebase(context.WithoutCancel(ctx), by, custody, inputs); err == nil {
		err = c.setUpAgain(ctx, custody, plan)
	}
	return custody.State, err
}

// withWorktrees returns a copy of s without the repositories whose worktree is gone.
func (c *Campaign) withWorktrees(ctx context.Context, s *State) *State {
	present := s.withBaselines()
	maps.DeleteFunc(present.Baselines, func(name string, _ Baseline) bool {
		_, err := c.worktree(ctx, s, name)
		return err != nil
	})
	return present
}

// saveInterrupted keeps the worktrees as they are now, because finishing a rebase overwrites any
// edit that was made to a merged file since it stopped.
func (c *Campaign) saveInterrupted(ctx context.Context, s *State) error {
	present := c.withWorktrees(ctx, s)
	snap, err := c.Observe(ctx, present, false)
	if err != nil {
		return err
	}
	for _, name := range present.RepoNames() {
		paths, err := c.outsideSubmodules(ctx, name, s.Baselines[name].Commit, snap.ChangedPaths(name))
		if err != nil {
			return err
		}
		if _, err := c.save(ctx, s, snap, name, paths, "refs/runagent/interrupted-rebase/"+s.ID); err != nil {
			return err
		}
	}
	return nil
}

// planRebase saves the work as commits and merges them in git's object store. No worktree changes.
func (c *Campaign) planRebase(ctx context.Context, by Caller, s *State) (*rebasing, error) {
	present := c.withWorktrees(ctx, s)
	snap, err := c.Observe(ctx, present, false)
	if err != nil {
		return nil, err
	}
	if by.Automatic { // A rebase answers for all that it finds, which only a person can do.
		if err := allReasons(c.UnrecordedFor(by, s, snap), c.FilesChanged(ctx, s, snap.Subject)); err != nil {
			return nil, err
		}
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
	if err := c.unboundInTheWay(ctx, s, snap, name, m.Tip); err != nil {
		return m, nil, err
	}
	if m.Work, err = c.save(ctx, s, snap, name, snap.ChangedPaths(name), "refs/runagent/before-rebase/"+s.ID); err != nil {
		return m, nil, err
	}
	checkout, err := c.checkout(ctx, name)
	if err != nil {
		return m, nil, err
	}
	m.Tree, conflicts, err = checkout.Merge(ctx, s.Baselines[name].Commit, m.Work, m.Tip)
	return m, conflicts, err
}

// save commits some of one repository's files on top of its baseline, and points a ref at the commit.
func (c *Campaign) save(ctx context.Context, s *State, snap *Snapshot, repo string, paths []evidence.Path, ref string) (commit string, err error) {
	baseline := s.Baselines[repo].Commit
	checkout, err := c.checkout(ctx, repo)
	if err != nil {
		return "", err
	}
	tree, err := lay(ctx, checkout.Repo, snap, repo, baseline, paths)
	if err != nil {
		return "", unstorable(err, repo, s.WorkCommand(c.Config))
	}
	return checkout.SaveCommit(ctx, ref, tree, baseline, "Work on "+s.ID)
}

// finishRebase can be repeated from any point: all that it needs is in the record and in git.
func (c *Campaign) finishRebase(ctx context.Context, by Caller, custody *Custody, inputs []evidence.File) error {
	plan, next := custody.State.rebasing, custody.State.withBaselines()
	written, err := c.moveWorktrees(ctx, next, plan)
	if err != nil {
		return err
	}
	if err := c.markSetupDue(ctx, next, plan, written); err != nil {
		return err
	}
	snap, err := c.Observe(ctx, next, false)
	if err != nil {
		return err
	}
	identity, err := c.rebased(by, plan, snap, written)
	if err != nil {
		return err
	}
	if identity.Artifacts, err = c.reread(ctx, next, identity.Artifacts, func(evidence.File) bool { return true }); err != nil {
		return err
	}
	return c.pin(ctx, custody, pinned{By: plan.By, Folder: next.folder, Baselines: next.Baselines, Inputs: inputs, Identity: identity})
}

// moveWorktrees moves the planned worktrees, starts the others afresh, and notes the new
// baselines in s. It returns the paths that it wrote, by planned repository.
func (c *Campaign) moveWorktrees(ctx context.Context, s *State, plan *rebasing) (written map[string][]string, err error) {
	written = map[string][]string{}
	var missing []string
	for _, name := range c.Config.RepoNames() {
		if m, ok := plan.Repos[name]; ok {
			written[name], err = c.moveWorktree(ctx, s, name, m)
		} else {
			missing, err = append(missing, name), setAside(filepath.Join(s.folder, "candidate", name))
		}
		if err != nil {
			return nil, err
		}
	}
	_, err = c.addWorktrees(ctx, s, missing)
	return written, err
}

// rebased is the identity of the merged source. A file that changed since the plan, and that the
// rebase did not write, is the work of the person who finishes it.
func (c *Campaign) rebased(by Caller, plan *rebasing, snap *Snapshot, written map[string][]string) (Identity, error) {
	ref, err := c.Keep(snap)
	if err != nil {
		return Identity{}, err
	}
	before, err := c.Source(plan.Identity.Source)
	if err != nil {
		return Identity{}, err
	}
	identity := plan.Identity.advance(ref, snap, nil, false)
	for name, paths := range written {
		merged := Overlapping(name, snap.ChangedPaths(name), paths)
		for _, change := range snap.Source.Tree(name).Changes {
			file := change.Path.In(name)
			state, changed := before.Change(file)
			if _, own := slices.BinarySearch(merged, file); !own && (!changed || state != change.State) {
				identity.ByHand = append(identity.ByHand, mark([]evidence.Path{file}, by, before, snap.Source)...)
			}
		}
	}
	return identity, nil
}

// setAside keeps a folder that git no longer knows as a worktree: it may hold work.
func setAside(dir string) error {
	err := os.Rename(dir, fmt.Sprintf("%s.kept-%d", dir, time.Now().UnixNano()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// Conflicted refuses a contract whose last rebase left conflicts.
func (c *Campaign) Conflicted(s *State) error {
	if len(s.Identity.Conflicts) == 0 {
		return nil
	}
	return schema.Refuse(About(schema.Because(schema.Conflict, s.WorkCommand(c.Config),
		"the rebase left conflicts in these files: repair them and checkpoint, or launch a worker, who is told to"), s.Identity.Conflicts))
}
