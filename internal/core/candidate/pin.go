// Package candidate makes a contract's worktrees, reads them, and says what in them cannot land.
package candidate

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Pin makes the candidate of a contract that has none, at the tips of its target branches, and
// pins the inputs. It returns the new candidate's snapshot, and updates custody.State.
func Pin(ctx context.Context, c *site.Site, by state.Caller, custody *site.Custody) (*state.Snapshot, error) {
	s := custody.State
	inputs, err := ReadInputs(ctx, c, s.Contract)
	if err != nil {
		return nil, err
	}
	folder, err := c.Folder(s)
	if err != nil {
		return nil, err
	}
	if err := site.WritePointer(folder, c.Home, s.ID); err != nil {
		return nil, err
	}
	if folder, err = filepath.EvalSymlinks(folder); err != nil {
		return nil, err
	}
	next := state.InFolder(s, folder)
	next.Baselines = map[string]state.Baseline{}
	manifests, err := AddWorktrees(ctx, c, next, c.Config.RepoNames())
	if err != nil {
		return nil, err
	}
	snap, err := Describe(c, next, next.Worktrees(), manifests)
	if err != nil {
		return nil, err
	}
	identity := s.Identity
	if identity.Source, err = c.Keep(snap); err != nil {
		return nil, err
	}
	return snap, RecordPin(ctx, c, custody, state.PinnedRecord{By: by, Folder: state.Folder(next), Baselines: next.Baselines, Inputs: inputs, Identity: identity})
}

// RecordPin records a baseline, unless the contract has changed since custody was taken.
func RecordPin(ctx context.Context, c *site.Site, custody *site.Custody, record state.PinnedRecord) error {
	return c.Update(ctx, custody.State.ID, func(now *state.State) (state.Record, error) {
		if now.Digest != custody.State.Digest {
			return nil, schema.Refuse(now.Busy())
		}
		custody.State = now
		return record, schema.Refuse(state.RequireOpen(now)...)
	})
}

// AddWorktrees makes and sets up fresh worktrees, notes their baselines in s, and returns their
// manifests. What an interrupted attempt left is replaced: no run has worked there.
func AddWorktrees(ctx context.Context, c *site.Site, s *state.State, names []string) (map[string]evidence.Manifest, error) {
	dirs, repos, bases := map[string]string{}, map[string]git.Repo{}, map[string]evidence.Manifest{}
	for _, name := range names {
		repo, err := addWorktree(ctx, c, s, name)
		if err != nil {
			return nil, err
		}
		if bases[name], err = scanBaseline(ctx, repo); err != nil {
			return nil, err
		}
		dirs[name], repos[name] = repo.Dir, repo
	}
	manifests := map[string]evidence.Manifest{}
	for _, name := range names {
		baseline := s.Baselines[name]
		var err error
		if baseline.Manifest, err = c.KeepBase(bases[name]); err != nil {
			return nil, err
		}
		s.Baselines[name] = baseline
		manifests[name] = bases[name].Without(c.Config.Exclude[name])
	}
	if !slices.ContainsFunc(names, func(name string) bool { return c.Config.Repos[name].Prepared() }) {
		return manifests, nil
	}
	err := setup.Run(ctx, c, s, dirs)
	for _, name := range names {
		if err == nil {
			err = noteSetupFiles(ctx, c, s, name, repos[name], manifests[name])
		}
	}
	if err != nil { // The next attempt removes these worktrees.
		setup.Teardown(ctx, c, s, dirs)
	}
	return manifests, err
}

func addWorktree(ctx context.Context, c *site.Site, s *state.State, name string) (git.Repo, error) {
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return git.Repo{}, err
	}
	var baseline state.Baseline
	if baseline.Branch, baseline.Commit, err = c.Target(ctx, s, name); err != nil {
		return git.Repo{}, err
	}
	if s.Fork() {
		if decrypts, err := checkout.Decrypts(ctx); err != nil {
			return git.Repo{}, err
		} else if decrypts {
			return git.Repo{}, schema.Refuse(schema.Because(schema.NotAuthorized, remedy.Command("git", "-C", checkout.Dir, "crypt", "lock", "--all"),
				"%s is unlocked, so a fork's code would get its git-crypt secrets in the clear: lock it, and launch again", name))
		}
	}
	dir := filepath.Join(state.Folder(s), "candidate", name)
	if _, err := os.Lstat(dir); err == nil {
		if err := checkout.RemoveWorktree(ctx, dir); err != nil {
			return git.Repo{}, err
		}
	}
	if baseline.Worktree, err = checkout.AddWorktree(ctx, dir, baseline.Commit); err != nil {
		return git.Repo{}, err
	}
	s.Baselines[name] = baseline
	return git.Worktree(checkout.CommonDir, baseline.Worktree, dir), nil
}

// noteSetupFiles notes in s what setup made in a new worktree. Setup may not alter what git checked out.
func noteSetupFiles(ctx context.Context, c *site.Site, s *state.State, name string, repo git.Repo, checkedOut evidence.Manifest) error {
	made, altered, err := AfterSetup(ctx, c, name, repo, checkedOut)
	if err != nil {
		return err
	}
	for i, path := range altered {
		altered[i] = path.In(name)
	}
	if len(altered) > 0 {
		return schema.Refuse(remedy.About(c.Invalid([]string{"repos", name, "setup"},
			"setup changed tracked files: make it leave them alone (npm ci, not npm install), or list them under `exclude`"), altered))
	}
	baseline := s.Baselines[name]
	baseline.SetupFiles, err = KeepSetupFiles(c, made)
	s.Baselines[name] = baseline
	return err
}

// Relink repairs the candidate's ties to a campaign or repository that was moved.
func Relink(ctx context.Context, c *site.Site, s *state.State) error {
	if !s.Pinned() || s.Closed() {
		return nil
	}
	for _, name := range s.RepoNames() {
		// The operation itself reports a worktree that is gone.
		if repo, err := Worktree(ctx, c, s, name); err == nil {
			if _, err := repo.Relink(); err != nil {
				return err
			}
		}
	}
	return site.WritePointer(state.Folder(s), c.Home, s.ID)
}
