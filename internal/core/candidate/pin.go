// Package candidate makes a contract's worktrees, reads them, and says what in them cannot land.
package candidate

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pool"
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
	next, err := InOwnFolder(c, s)
	if err != nil {
		return nil, err
	}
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
	return snap, RecordPin(ctx, c, custody, state.PinnedRecord{
		By: by, Folder: state.Folder(next), Baselines: next.Baselines, Inputs: inputs, Identity: identity,
	})
}

// InOwnFolder claims this campaign's folder for a contract, and returns a copy of s whose candidate is there.
func InOwnFolder(c *site.Site, s *state.State) (*state.State, error) {
	folder, err := c.Folder(s)
	if err == nil {
		err = site.WritePointer(folder, c.Home, s.ID)
	}
	if err == nil && folder != state.Folder(s) {
		folder, err = filepath.EvalSymlinks(folder)
	}
	if err != nil {
		return nil, fmt.Errorf("make the folder of %s: %w", s.ID, err)
	}
	return state.InFolder(s, folder), nil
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
// manifests. What lies in their place is set aside. If it fails, it removes those that it has made.
func AddWorktrees(ctx context.Context, c *site.Site, s *state.State, names []string) (_ map[string]evidence.Manifest, err error) {
	repos := map[string]git.Repo{}
	defer func() {
		for name, repo := range repos {
			if checkout, _ := c.Checkout(ctx, name); err != nil {
				// Nobody has worked there. One that stays is set aside by the next attempt.
				_ = checkout.RemoveWorktree(context.WithoutCancel(ctx), repo.Dir)
			}
		}
	}()
	dirs := map[string]string{}
	manifests := map[string]evidence.Manifest{}
	for _, name := range names {
		filling := pool.Of(c, s, name).Filling()
		repo, err := addWorktree(ctx, c, s, name, filling)
		if err != nil {
			return nil, err
		}
		repos[name] = repo
		dirs[name] = repo.Dir
		base := filling.Files
		if base == nil {
			if base, err = scanBaseline(ctx, repo); err != nil {
				return nil, err
			}
		}
		baseline := s.Baselines[name]
		if baseline.Manifest, err = keepBaseline(ctx, c, repo, base); err != nil {
			return nil, fmt.Errorf("store the baseline of %s: %w", name, err)
		}
		filling.Remember(ctx, baseline.Manifest)
		s.Baselines[name] = baseline
		manifests[name] = base.Without(c.Config.Exclude[name])
	}
	if !slices.ContainsFunc(names, func(name string) bool { return c.Config.Repos[name].Prepared() }) {
		return manifests, nil
	}
	err = setup.Run(ctx, c, s, dirs)
	for _, name := range names {
		if err == nil {
			err = noteSetupFiles(ctx, c, s, name, repos[name], manifests[name])
		}
	}
	if err != nil {
		setup.Teardown(ctx, c, s, dirs)
	}
	return manifests, err
}

func addWorktree(ctx context.Context, c *site.Site, s *state.State, name string, filling *pool.Filling) (git.Repo, error) {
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
			return git.Repo{}, fmt.Errorf("look for git-crypt's keys in %s: %w", name, err)
		} else if decrypts {
			lock := remedy.Command("git", "-C", checkout.Dir, "crypt", "lock", "--all")
			return git.Repo{}, schema.Refuse(schema.Because(schema.NotAuthorized, lock,
				"%s is unlocked, so a fork's code would get its git-crypt secrets in the clear: lock it, and launch again", name))
		}
	}
	if err := KeepBaseline(ctx, c, s, name, baseline.Commit); err != nil {
		return git.Repo{}, err
	}
	s.Baselines[name] = baseline
	return checkOut(ctx, c, s, name, baseline.Commit, func(worktree git.Repo) bool {
		return filling.Fill(ctx, checkout.Repo, worktree, baseline.Commit)
	})
}

// KeepBaseline gives refs to objects that a repository's baseline is about to rely on and, for a
// review contract, to the commit that its pull request is compared with.
func KeepBaseline(ctx context.Context, c *site.Site, s *state.State, name string, objects ...string) error {
	if s.Pull != nil && s.Pull.Repo == name {
		objects = append(objects, s.Pull.BaseCommit)
	}
	return c.KeepInGit(ctx, name, objects...)
}

// CheckOut makes one repository's worktree at a commit, and notes its registration in s. A folder
// in its place may hold work that the records have forgotten, as after a restore, and is set aside.
func CheckOut(ctx context.Context, c *site.Site, s *state.State, name, commit string) (git.Repo, error) {
	return checkOut(ctx, c, s, name, commit, func(git.Repo) bool { return false })
}

// checkOut is [CheckOut] with the fill of [git.Repo.AddWorktreeFrom].
func checkOut(ctx context.Context, c *site.Site, s *state.State, name, commit string, fill func(git.Repo) bool) (git.Repo, error) {
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return git.Repo{}, err
	}
	dir := s.Worktrees()[name]
	what := fmt.Sprintf("an earlier worktree of %s, which may hold work on %s,", name, s.ID)
	if err := c.Guard.SetAsideWorktree(ctx, checkout.Repo, dir, what); err != nil {
		return git.Repo{}, err
	}
	baseline := s.Baselines[name]
	if baseline.Worktree, err = checkout.AddWorktreeFrom(ctx, dir, commit, fill); err != nil {
		return git.Repo{}, fmt.Errorf("make the worktree of %s: %w", name, err)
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
			"setup changed tracked files: make it leave them alone (npm ci, not npm install), or list them under `exclude`"),
			altered))
	}
	baseline := s.Baselines[name]
	baseline.SetupFiles, err = KeepSetupFiles(c, made)
	s.Baselines[name] = baseline
	return err
}

// Relink repairs the candidate's ties to a campaign or repository that was moved. It leaves alone
// a candidate that belongs to another copy of the campaign.
func Relink(ctx context.Context, c *site.Site, s *state.State) error {
	if !s.Pinned() || s.Closed() || c.OtherOwner(s) != "" {
		return nil
	}
	for _, name := range s.RepoNames() {
		// The operation itself reports a worktree that is gone.
		if repo, err := Worktree(ctx, c, s, name); err == nil {
			if err := c.Guard.Relink(repo); err != nil {
				return err
			}
		}
	}
	return site.WritePointer(state.Folder(s), c.Home, s.ID)
}
