// Package rebase moves a candidate onto the tips of its target branches.
package rebase

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"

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

// The folders of the refs under which a contract's work is saved.
const (
	beforeRebase      = "refs/runagent/before-rebase/"
	interruptedRebase = "refs/runagent/interrupted-rebase/"
)

// job is one rebase of one contract.
type job struct {
	site    *site.Site
	by      state.Caller
	custody *site.Custody
	// work is the candidate as this command found it, less the worktrees that are gone.
	work *state.Snapshot
}

// Run rebases the contract in custody. admission is the caller's own refusal, if it has one.
// A person's rebase also replaces a target branch that is gone. The first rebase of a revert makes its work.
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
		if _, err = candidate.Pin(ctx, c, by, custody); err != nil || len(state.ToUndo(s)) == 0 {
			return custody.State, err
		}
		s = custody.State
	}
	inputs, err := candidate.ReadInputs(ctx, c, s.Contract)
	if err != nil {
		return nil, err
	}
	j := &job{site: c, by: by, custody: custody}
	present := j.withWorktrees(ctx, s)
	// `copy` may have grown since the candidate was made. Only a person answers for what it adds.
	if !resuming && !by.Automatic && c.OtherOwner(s) == "" {
		if err := setup.CopyInto(ctx, c, s, present.Worktrees()); err != nil {
			return nil, err
		}
	}
	if j.work, err = candidate.Observe(ctx, c, present, false); err != nil {
		return nil, err
	}
	if resuming {
		err = j.saveInterrupted(ctx, s)
	} else {
		err = j.begin(ctx)
	}
	if err != nil {
		return nil, err
	}
	// From here the worktrees are between two states, so Ctrl-C waits.
	plan := state.Rebasing(custody.State)
	if err = j.finish(context.WithoutCancel(ctx), inputs); err == nil {
		err = j.setUpAgain(ctx, plan)
	}
	return custody.State, err
}

// withWorktrees returns a copy of s without the repositories whose worktree is gone.
func (j *job) withWorktrees(ctx context.Context, s *state.State) *state.State {
	present := state.WithBaselines(s)
	maps.DeleteFunc(present.Baselines, func(name string, _ state.Baseline) bool {
		_, err := candidate.Worktree(ctx, j.site, s, name)
		return err != nil
	})
	return present
}

// saveInterrupted keeps the worktrees as they are now, because finishing a rebase overwrites any
// edit that was made to a merged file since it stopped.
func (j *job) saveInterrupted(ctx context.Context, s *state.State) error {
	ref := interruptedRebase + s.ID
	for _, tree := range j.work.Source.Repos {
		baseline := s.Baselines[tree.Name].Commit
		paths, err := candidate.OutsideSubmodules(ctx, j.site, tree.Name, baseline, j.work.ChangedPaths(tree.Name))
		if err != nil {
			return err
		}
		if _, err := j.save(ctx, s, tree.Name, paths, ref); err != nil {
			return err
		}
	}
	j.site.Guard.Tell("the files as they were before this rebase went on are saved in %s", ref)
	return nil
}

// begin saves the work as commits, merges them in git's object store, and records that plan.
// No worktree changes.
func (j *job) begin(ctx context.Context) error {
	s := j.custody.State
	if j.by.Automatic { // A rebase answers for all that it finds, which only a person can do.
		err := remedy.All(candidate.SourceChanged(j.site, s, s.Identity.Source, j.work),
			candidate.FilesChanged(ctx, j.site, s, j.work.Subject))
		if err != nil {
			return err
		}
	}
	ref, err := j.site.Keep(j.work)
	if err != nil {
		return fmt.Errorf("store the source of %s: %w", s.ID, err)
	}
	plan := state.RebasingRecord{By: j.by, Repos: map[string]state.Merge{}, Undoes: len(state.ToUndo(s)) > 0}
	if plan.Identity, err = candidate.Adopt(j.site, s, j.by, ref, j.work, false); err != nil {
		return err
	}
	for _, tree := range j.work.Source.Repos {
		merge, conflicts, err := j.mergeRepo(ctx, s, tree.Name)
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
	return j.site.Update(ctx, s.ID, func(now *state.State) (state.Record, error) {
		now.Branches = s.Branches // A repository that starts afresh needs its new target too.
		j.custody.State = now
		return plan, nil
	})
}

func (j *job) mergeRepo(ctx context.Context, s *state.State, name string) (merge state.Merge, conflicts []string, err error) {
	if merge.Branch, merge.Tip, err = j.site.Target(ctx, s, name); err != nil {
		return merge, nil, err
	}
	if err := candidate.ChangedPins(ctx, j.site, s, j.work, name); err != nil {
		return merge, nil, err
	}
	if err := candidate.InSubmodules(ctx, j.site, s, j.work, name); err != nil {
		return merge, nil, err
	}
	if merge.Work, err = j.save(ctx, s, name, j.work.ChangedPaths(name), beforeRebase+s.ID); err != nil {
		return merge, nil, err
	}
	checkout, err := j.site.Checkout(ctx, name)
	if err != nil {
		return merge, nil, err
	}
	if pushed := state.ToTakeUp(s, name); pushed != nil {
		if conflicts, err = j.takeUp(ctx, s, name, *pushed, &merge); err != nil {
			return merge, nil, err
		}
	} else if merge.Tree, conflicts, err = checkout.Merge(ctx, s.Baselines[name].Commit, merge.Work, merge.Tip); err != nil {
		return merge, nil, fmt.Errorf("merge the work in %s onto %s: %w", name, merge.Branch, err)
	}
	if span, reverted := state.ToUndo(s)[name]; reverted {
		var more []string
		if merge.Tree, more, err = checkout.Merge(ctx, span.To, span.From, merge.Tree); err != nil {
			return merge, nil, fmt.Errorf("undo the commit %.12s of %s: %w", span.To, name, err)
		}
		conflicts = append(conflicts, more...)
	}
	// The work and the old baseline stay in the history of the ref that they were saved under.
	return merge, conflicts, candidate.KeepBaseline(ctx, j.site, s, name, merge.Tip, merge.Tree)
}

// save commits some of one repository's files on top of its baseline, under a ref. The commit's
// further parents hold what a rebase drops: commits made by hand, and versions that are only staged.
func (j *job) save(ctx context.Context, s *state.State, name string, paths []evidence.Path, ref string) (commit string, err error) {
	baseline := s.Baselines[name].Commit
	checkout, err := j.site.Checkout(ctx, name)
	if err != nil {
		return "", err
	}
	tree, err := candidate.LayIn(ctx, checkout.Repo, j.work, name, baseline, paths)
	if err != nil {
		return "", candidate.Unstorable(err, name, s.WorkCommand(*j.site.Config))
	}
	parents := []string{baseline}
	worktree := git.Worktree(checkout.CommonDir, s.Baselines[name].Worktree, j.work.Dirs[name])
	// A HEAD or an index that git cannot read has nothing to give, and the rebase replaces both.
	if !worktree.DetachedAt(baseline) {
		if head, _ := worktree.Head(ctx); head != baseline {
			parents = append(parents, head)
		}
	}
	if staged, err := worktree.StagedOnly(ctx); errors.Is(err, syscall.ENOSPC) {
		return "", fmt.Errorf("look for staged files in %s: %w", worktree.Dir, err)
	} else if staged {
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

// finish can be repeated from any point: all that it needs is in the record and in git.
// In a copy of a campaign, it makes new worktrees and leaves the original's alone.
func (j *job) finish(ctx context.Context, inputs []evidence.File) error {
	plan := state.Rebasing(j.custody.State)
	next, err := candidate.InOwnFolder(j.site, state.WithBaselines(j.custody.State))
	if err != nil {
		return err
	}
	written, err := j.moveWorktrees(ctx, next, plan)
	if err != nil {
		return err
	}
	if err := j.markSetupDue(ctx, next, plan, written); err != nil {
		return err
	}
	snap, err := candidate.Observe(ctx, j.site, next, false)
	if err != nil {
		return err
	}
	identity, edited, err := j.rebased(plan, snap, written)
	if err != nil {
		return err
	}
	all := func(evidence.File) bool { return true }
	if identity.Artifacts, err = candidate.Reread(ctx, j.site, next, identity.Artifacts, all); err != nil {
		return err
	}
	return candidate.RecordPin(ctx, j.site, j.custody, state.PinnedRecord{
		By: plan.By, Folder: state.Folder(next), Baselines: next.Baselines, Inputs: inputs, Identity: identity,
		Clean: len(identity.Conflicts) == 0 && !edited,
	})
}

// moveWorktrees moves the planned worktrees, starts the others afresh, and notes the new
// baselines in s. It returns the paths that it wrote, by planned repository.
func (j *job) moveWorktrees(ctx context.Context, s *state.State, plan *state.RebasingRecord) (written map[string][]string, err error) {
	written = map[string][]string{}
	var missing []string
	for _, name := range j.site.Config.RepoNames() {
		if merge, planned := plan.Repos[name]; planned {
			written[name], err = j.moveWorktree(ctx, s, name, merge)
		} else {
			missing = append(missing, name)
			err = j.saveLostCommits(ctx, s, name)
		}
		if err != nil {
			return nil, fmt.Errorf("rebase the worktree of %s: %w", name, err)
		}
	}
	_, err = candidate.AddWorktrees(ctx, j.site, s, missing)
	return written, err
}

// rebased is the identity of the merged source. A file that changed since the plan, and that the
// rebase did not write, is the work of the person who finishes it; edited says that there is one.
// What it took up from a pull request is the work of all who wrote those commits.
func (j *job) rebased(plan *state.RebasingRecord, snap *state.Snapshot, written map[string][]string) (_ state.Identity, edited bool, err error) {
	ref, err := j.site.Keep(snap)
	if err != nil {
		return state.Identity{}, false, err
	}
	before, err := j.site.Source(plan.Identity.Source)
	if err != nil {
		return state.Identity{}, false, err
	}
	identity := candidate.Advance(plan.Identity, ref, snap, nil, false)
	for name, paths := range written {
		merged := candidate.Overlapping(name, snap.ChangedPaths(name), paths)
		identity.Conflicts = candidate.FollowConflicts(identity.Conflicts, merged, snap)
		var pushers []state.Caller
		for _, author := range plan.Repos[name].PushedBy {
			pushers = append(pushers, state.Caller{Person: author})
		}
		for _, change := range snap.Source.Tree(name).Changes {
			file := change.Path.In(name)
			earlier, changed := before.Change(file)
			_, own := slices.BinarySearch(merged, file)
			if changed && earlier == change.State {
				continue
			}
			editors := pushers
			if !own {
				editors = []state.Caller{j.by}
				edited = true
			}
			for _, editor := range editors {
				identity.ByHand = append(identity.ByHand, state.MarksFor([]evidence.Path{file}, editor, before, snap.Source)...)
			}
		}
	}
	identity, err = candidate.Folded(j.site, identity, snap.Source)
	return identity, edited, err
}
