// Package rebase moves a candidate onto the tips of its target branches.
package rebase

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
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/landed"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Run rebases the contract in custody. admission is the caller's own refusal, if it has one.
func Run(ctx context.Context, c *site.Site, by state.Caller, custody *site.Custody, admission error) (_ *state.State, err error) {
	s, id := custody.State, custody.State.ID
	var found schema.Findings
	found.Take(admission)
	if state.Rebasing(s) == nil {
		found.Add(s.WhileAccepted()...)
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
	if state.Rebasing(s) == nil {
		// `copy` may have grown since the candidate was made. Only a person answers for what it adds.
		if !by.Automatic {
			if err := setup.CopyInto(ctx, c, s, withWorktrees(ctx, c, s).Worktrees()); err != nil {
				return nil, err
			}
		}
		plan, err := planRebase(ctx, c, by, s)
		if err != nil {
			return nil, err
		}
		err = c.Update(ctx, id, func(now *state.State) (state.Record, error) {
			custody.State = now
			return *plan, nil
		})
		if err != nil {
			return nil, err
		}
	} else if err := saveInterrupted(ctx, c, s); err != nil {
		return nil, err
	}
	// From here the worktrees are between two states, so Ctrl-C waits.
	plan := state.Rebasing(custody.State)
	if err = finishRebase(context.WithoutCancel(ctx), c, by, custody, inputs); err == nil {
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
func saveInterrupted(ctx context.Context, c *site.Site, s *state.State) error {
	present := withWorktrees(ctx, c, s)
	snap, err := candidate.Observe(ctx, c, present, false)
	if err != nil {
		return err
	}
	for _, name := range present.RepoNames() {
		paths, err := candidate.OutsideSubmodules(ctx, c, name, s.Baselines[name].Commit, snap.ChangedPaths(name))
		if err != nil {
			return err
		}
		if _, err := save(ctx, c, s, snap, name, paths, "refs/runagent/interrupted-rebase/"+s.ID); err != nil {
			return err
		}
	}
	return nil
}

// planRebase saves the work as commits and merges them in git's object store. No worktree changes.
func planRebase(ctx context.Context, c *site.Site, by state.Caller, s *state.State) (*state.RebasingRecord, error) {
	present := withWorktrees(ctx, c, s)
	snap, err := candidate.Observe(ctx, c, present, false)
	if err != nil {
		return nil, err
	}
	if by.Automatic { // A rebase answers for all that it finds, which only a person can do.
		if err := remedy.All(candidate.SourceChanged(c, s, s.Identity.Source, snap), candidate.FilesChanged(ctx, c, s, snap.Subject)); err != nil {
			return nil, err
		}
	}
	ref, err := c.Keep(snap)
	if err != nil {
		return nil, err
	}
	plan := &state.RebasingRecord{By: by, Repos: map[string]state.Merge{}}
	if plan.Identity, err = candidate.Adopt(c, s, by, ref, snap, false); err != nil {
		return nil, err
	}
	for _, name := range present.RepoNames() {
		m, conflicts, err := mergeRepo(ctx, c, s, snap, name)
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

func mergeRepo(ctx context.Context, c *site.Site, s *state.State, snap *state.Snapshot, name string) (m state.Merge, conflicts []string, err error) {
	if m.Branch, m.Tip, err = c.Target(ctx, s, name); err != nil {
		return m, nil, err
	}
	if err := candidate.InSubmodules(ctx, c, s, snap, name); err != nil {
		return m, nil, err
	}
	if err := unboundInTheWay(ctx, c, s, snap, name, m.Tip); err != nil {
		return m, nil, err
	}
	if m.Work, err = save(ctx, c, s, snap, name, snap.ChangedPaths(name), "refs/runagent/before-rebase/"+s.ID); err != nil {
		return m, nil, err
	}
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return m, nil, err
	}
	m.Tree, conflicts, err = checkout.Merge(ctx, s.Baselines[name].Commit, m.Work, m.Tip)
	return m, conflicts, err
}

// save commits some of one repository's files on top of its baseline, and points a ref at the commit.
func save(ctx context.Context, c *site.Site, s *state.State, snap *state.Snapshot, repo string, paths []evidence.Path, ref string) (commit string, err error) {
	baseline := s.Baselines[repo].Commit
	checkout, err := c.Checkout(ctx, repo)
	if err != nil {
		return "", err
	}
	tree, err := candidate.LayIn(ctx, checkout.Repo, snap, repo, baseline, paths)
	if err != nil {
		return "", candidate.Unstorable(err, repo, s.WorkCommand(*c.Config))
	}
	return checkout.SaveCommit(ctx, ref, tree, baseline, "Work on "+s.ID)
}

// finishRebase can be repeated from any point: all that it needs is in the record and in git.
func finishRebase(ctx context.Context, c *site.Site, by state.Caller, custody *site.Custody, inputs []evidence.File) error {
	plan, next := state.Rebasing(custody.State), state.WithBaselines(custody.State)
	written, err := moveWorktrees(ctx, c, next, plan)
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
	if identity.Artifacts, err = candidate.Reread(ctx, c, next, identity.Artifacts, func(evidence.File) bool { return true }); err != nil {
		return err
	}
	return candidate.RecordPin(ctx, c, custody, state.PinnedRecord{By: plan.By, Folder: state.Folder(next), Baselines: next.Baselines, Inputs: inputs, Identity: identity})
}

// moveWorktrees moves the planned worktrees, starts the others afresh, and notes the new
// baselines in s. It returns the paths that it wrote, by planned repository.
func moveWorktrees(ctx context.Context, c *site.Site, s *state.State, plan *state.RebasingRecord) (written map[string][]string, err error) {
	written = map[string][]string{}
	var missing []string
	for _, name := range c.Config.RepoNames() {
		if m, ok := plan.Repos[name]; ok {
			written[name], err = moveWorktree(ctx, c, s, name, m)
		} else {
			missing, err = append(missing, name), setAside(filepath.Join(state.Folder(s), "candidate", name))
		}
		if err != nil {
			return nil, err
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

// setAside keeps a folder that git no longer knows as a worktree: it may hold work.
func setAside(dir string) error {
	err := os.Rename(dir, fmt.Sprintf("%s.kept-%d", dir, time.Now().UnixNano()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
