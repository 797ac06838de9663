// Package rebase moves a candidate onto the tips of its target branches.
package rebase

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/guard"
	"github.com/runagent/runagent/internal/core/landed"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Run rebases the contract in custody. admission is the caller's own refusal, if it has one.
// A person's rebase also replaces a target branch that is gone.
func Run(ctx context.Context, c *site.Site, by state.Caller, custody *site.Custody, admission error) (_ *state.State, err error) {
	s := custody.State
	var found schema.Findings
	found.Take(admission)
	resuming := state.Rebasing(s) != nil
	if !resuming {
		found.Add(s.WhileAccepted()...)
	}
	if found.Err() == nil && !by.Automatic && by.Run == "" {
		if s.Branches, err = c.Retarget(ctx, s); err != nil {
			return nil, err
		}
	}
	if !resuming {
		found.Take(landed.RequireDependencies(ctx, c, s))
	}
	if err := found.Err(); err != nil {
		return nil, err
	}
	if !s.Pinned() {
		_, err = candidate.Pin(ctx, c, by, custody)
		return custody.State, err
	}
	inputs, err := candidate.ReadInputs(ctx, c, s.Contract)
	if err != nil {
		return nil, err
	}
	present := withWorktrees(ctx, c, s)
	// `copy` may have grown since the candidate was made. Only a person answers for what it adds.
	if !resuming && !by.Automatic && c.OtherOwner(s) == "" {
		if err := setup.CopyInto(ctx, c, s, present.Worktrees()); err != nil {
			return nil, err
		}
	}
	work, err := candidate.Observe(ctx, c, present, false)
	if err != nil {
		return nil, err
	}
	if resuming {
		err = saveInterrupted(ctx, c, s, work)
	} else {
		err = begin(ctx, c, by, custody, work)
	}
	if err != nil {
		return nil, err
	}
	// From here the worktrees are between two states, so Ctrl-C waits.
	plan := state.Rebasing(custody.State)
	if err = finish(context.WithoutCancel(ctx), c, by, custody, work, inputs); err == nil {
		err = setUpAgain(ctx, c, custody, plan)
	}
	return custody.State, err
}

// withWorktrees returns a copy of s without the repositories whose worktree is gone.
func withWorktrees(ctx context.Context, c *site.Site, s *state.State) *state.State {
	present := state.WithBaselines(s)
	maps.DeleteFunc(present.Baselines, func(name string, _ state.Baseline) bool {
		_, err := candidate.Worktree(ctx, c, s, name)
		return err != nil
	})
	return present
}

// saveInterrupted keeps the worktrees as they are now, because finishing a rebase overwrites any
// edit that was made to a merged file since it stopped.
func saveInterrupted(ctx context.Context, c *site.Site, s *state.State, work *state.Snapshot) error {
	ref := "refs/runagent/interrupted-rebase/" + s.ID
	for _, tree := range work.Source.Repos {
		paths, err := candidate.OutsideSubmodules(ctx, c, tree.Name, s.Baselines[tree.Name].Commit, work.ChangedPaths(tree.Name))
		if err != nil {
			return err
		}
		if _, err := save(ctx, c, s, work, tree.Name, paths, ref); err != nil {
			return err
		}
	}
	c.Guard.Tell("the files as they were before this rebase went on are saved in %s", ref)
	return nil
}

// begin saves the work as commits, merges them in git's object store, and records that plan.
// No worktree changes.
func begin(ctx context.Context, c *site.Site, by state.Caller, custody *site.Custody, work *state.Snapshot) error {
	s := custody.State
	if by.Automatic { // A rebase answers for all that it finds, which only a person can do.
		err := remedy.All(candidate.SourceChanged(c, s, s.Identity.Source, work), candidate.FilesChanged(ctx, c, s, work.Subject))
		if err != nil {
			return err
		}
	}
	ref, err := c.Keep(work)
	if err != nil {
		return fmt.Errorf("store the source of %s: %w", s.ID, err)
	}
	plan := state.RebasingRecord{By: by, Repos: map[string]state.Merge{}}
	if plan.Identity, err = candidate.Adopt(c, s, by, ref, work, false); err != nil {
		return err
	}
	for _, tree := range work.Source.Repos {
		merge, conflicts, err := mergeRepo(ctx, c, s, work, tree.Name)
		if err != nil {
			return err
		}
		plan.Repos[tree.Name] = merge
		for _, path := range conflicts {
			plan.Identity.Conflicts = append(plan.Identity.Conflicts, evidence.Path(path).In(tree.Name))
		}
	}
	slices.Sort(plan.Identity.Conflicts)
	plan.Identity.Conflicts = slices.Compact(plan.Identity.Conflicts)
	return c.Update(ctx, s.ID, func(now *state.State) (state.Record, error) {
		now.Branches = s.Branches // A repository that starts afresh needs its new target too.
		custody.State = now
		return plan, nil
	})
}

func mergeRepo(ctx context.Context, c *site.Site, s *state.State, work *state.Snapshot, name string) (merge state.Merge, conflicts []string, err error) {
	if merge.Branch, merge.Tip, err = c.Target(ctx, s, name); err != nil {
		return merge, nil, err
	}
	if err := candidate.InSubmodules(ctx, c, s, work, name); err != nil {
		return merge, nil, err
	}
	if merge.Work, err = save(ctx, c, s, work, name, work.ChangedPaths(name), "refs/runagent/before-rebase/"+s.ID); err != nil {
		return merge, nil, err
	}
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return merge, nil, err
	}
	if merge.Tree, conflicts, err = checkout.Merge(ctx, s.Baselines[name].Commit, merge.Work, merge.Tip); err != nil {
		return merge, nil, fmt.Errorf("merge the work in %s onto %s: %w", name, merge.Branch, err)
	}
	// The work and the old baseline stay in the history of the ref that they were saved under.
	return merge, conflicts, candidate.KeepBaseline(ctx, c, s, name, merge.Tip, merge.Tree)
}

// save commits some of one repository's files on top of its baseline, under a ref. The commit's
// further parents hold what a rebase drops: commits made by hand, and versions that are only staged.
func save(ctx context.Context, c *site.Site, s *state.State, work *state.Snapshot, name string, paths []evidence.Path, ref string) (commit string, err error) {
	baseline := s.Baselines[name].Commit
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return "", err
	}
	tree, err := candidate.LayIn(ctx, checkout.Repo, work, name, baseline, paths)
	if err != nil {
		return "", candidate.Unstorable(err, name, s.WorkCommand(*c.Config))
	}
	parents := []string{baseline}
	worktree := git.Worktree(checkout.CommonDir, s.Baselines[name].Worktree, work.Dirs[name])
	// A HEAD or an index that git cannot read has nothing to give, and the rebase replaces both.
	if !worktree.DetachedAt(baseline) {
		if head, _ := worktree.Head(ctx); head != baseline {
			parents = append(parents, head)
		}
	}
	if staged, _ := worktree.StagedOnly(ctx); staged {
		index, err := worktree.IndexTree(ctx)
		if err == nil {
			commit, err = checkout.CommitTree(ctx, index, "Staged on "+s.ID, baseline)
		}
		if err != nil {
			return "", fmt.Errorf("save what is staged in %s: %w", worktree.Dir, err)
		}
		parents = append(parents, commit)
	}
	return guard.SaveUnder(ctx, checkout.Repo, ref, tree, "Work on "+s.ID, parents...)
}

// finish can be repeated from any point: all that it needs is in the record and in git. work is
// what was saved. In a copy of a campaign, it makes new worktrees and leaves the original's alone.
func finish(ctx context.Context, c *site.Site, by state.Caller, custody *site.Custody, work *state.Snapshot, inputs []evidence.File) error {
	plan := state.Rebasing(custody.State)
	next, err := candidate.InOwnFolder(c, state.WithBaselines(custody.State))
	if err != nil {
		return err
	}
	written, err := moveWorktrees(ctx, c, next, plan, work)
	if err != nil {
		return err
	}
	if err := markSetupDue(ctx, c, next, plan, written); err != nil {
		return err
	}
	snap, err := candidate.Observe(ctx, c, next, false)
	if err != nil {
		return err
	}
	identity, err := rebased(c, by, plan, snap, written)
	if err != nil {
		return err
	}
	all := func(evidence.File) bool { return true }
	if identity.Artifacts, err = candidate.Reread(ctx, c, next, identity.Artifacts, all); err != nil {
		return err
	}
	return candidate.RecordPin(ctx, c, custody, state.PinnedRecord{
		By: plan.By, Folder: state.Folder(next), Baselines: next.Baselines, Inputs: inputs, Identity: identity,
	})
}

// moveWorktrees moves the planned worktrees, starts the others afresh, and notes the new
// baselines in s. It returns the paths that it wrote, by planned repository.
func moveWorktrees(ctx context.Context, c *site.Site, s *state.State, plan *state.RebasingRecord, work *state.Snapshot) (written map[string][]string, err error) {
	written = map[string][]string{}
	var missing []string
	for _, name := range c.Config.RepoNames() {
		if merge, planned := plan.Repos[name]; planned {
			written[name], err = moveWorktree(ctx, c, s, name, merge, work)
		} else {
			missing = append(missing, name)
			err = saveLostCommits(ctx, c, s, name)
		}
		if err != nil {
			return nil, fmt.Errorf("rebase the worktree of %s: %w", name, err)
		}
	}
	_, err = candidate.AddWorktrees(ctx, c, s, missing)
	return written, err
}

// rebased is the identity of the merged source. A file that changed since the plan, and that the
// rebase did not write, is the work of the person who finishes it.
func rebased(c *site.Site, by state.Caller, plan *state.RebasingRecord, snap *state.Snapshot, written map[string][]string) (state.Identity, error) {
	ref, err := c.Keep(snap)
	if err != nil {
		return state.Identity{}, err
	}
	before, err := c.Source(plan.Identity.Source)
	if err != nil {
		return state.Identity{}, err
	}
	identity := candidate.Advance(plan.Identity, ref, snap, nil, false)
	for name, paths := range written {
		merged := candidate.Overlapping(name, snap.ChangedPaths(name), paths)
		identity.Conflicts = candidate.FollowConflicts(identity.Conflicts, merged, snap)
		for _, change := range snap.Source.Tree(name).Changes {
			file := change.Path.In(name)
			earlier, changed := before.Change(file)
			if _, own := slices.BinarySearch(merged, file); !own && (!changed || earlier != change.State) {
				identity.ByHand = append(identity.ByHand, state.MarksFor([]evidence.Path{file}, by, before, snap.Source)...)
			}
		}
	}
	return identity, nil
}
