package candidate

import (
	"context"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Worktree returns one repository of the candidate, or refuses if it is gone.
func Worktree(ctx context.Context, c *site.Site, s *state.State, name string) (git.Repo, error) {
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return git.Repo{}, err
	}
	repo := git.Worktree(checkout.CommonDir, s.Baselines[name].Worktree, s.Worktrees()[name])
	var missing string
	switch {
	case !disk.IsFolder(repo.Dir):
		missing = repo.Dir
	case !disk.IsFolder(repo.GitDir) || repo.RegistrationTaken():
		missing = repo.GitDir
	default:
		return repo, nil
	}
	if s.Closed() {
		return repo, goneForGood(ctx, c, s, name, missing)
	} else if missing == repo.GitDir {
		return repo, schema.Refuse(remedy.Rebase(s.ID).Because(schema.BaselineMoved,
			"git no longer knows %s as a worktree of %s: rebase to set its files aside and start that repository afresh",
			repo.Dir, name).About(missing))
	}
	return repo, schema.Refuse(remedy.Rebase(s.ID).Because(schema.BaselineMoved,
		"the worktree of %s is gone: put %s back, or rebase to start that repository afresh", name, missing).About(missing))
}

// goneForGood refuses a closed contract's missing worktree, which no rebase can make again. It
// leads to the work that `runagent clean` saved, in whichever repository.
func goneForGood(ctx context.Context, c *site.Site, s *state.State, name, dir string) error {
	var places, diffs []string
	for _, each := range s.RepoNames() {
		if _, listed := c.Config.Repos[each]; !listed {
			continue
		}
		checkout, err := c.Checkout(ctx, each)
		if err != nil {
			return err
		}
		refs, _, err := CleanedRefs(ctx, checkout, s)
		if err != nil {
			return err
		}
		for _, ref := range refs {
			places = append(places, ref.Name+" of "+each)
			diffs = append(diffs, remedy.Command("git", "-C", checkout.Dir, "diff", s.Baselines[each].Commit, ref.Name))
		}
	}
	if places == nil {
		return schema.Refuse(schema.Because(schema.BaselineMoved, remedy.Command("runagent", "status", s.ID),
			"%s is %s and its worktree of %s is gone; no ref holds saved work of it", s.ID, s.Stage(), name).About(dir))
	}
	return schema.Refuse(schema.Because(schema.BaselineMoved, strings.Join(diffs, " && "),
		"%s is %s and its worktree of %s is gone; clean saved its work in %s",
		s.ID, s.Stage(), name, strings.Join(places, " and ")).About(dir))
}

// HeadsMoved refuses unless the candidate is this campaign's own, and each worktree's HEAD is its
// baseline or, if descendants are allowed, has it as an ancestor.
func HeadsMoved(ctx context.Context, c *site.Site, s *state.State, descendants bool) error {
	if owner := c.OtherOwner(s); owner != "" && !s.Closed() {
		return schema.Refuse(remedy.Rebase(s.ID).Because(schema.BaselineMoved,
			"the candidate of %s belongs to another copy of this campaign, in %s: "+
				"work there, or rebase to give this copy a candidate of its own with the same work",
			s.ID, owner).About(state.Folder(s)))
	}
	var found schema.Findings
	for _, name := range s.RepoNames() {
		repo, err := Worktree(ctx, c, s, name)
		if err != nil {
			found.Take(err)
			continue
		}
		baseline := s.Baselines[name].Commit
		if repo.DetachedAt(baseline) {
			continue
		}
		head, _ := repo.Head(ctx) // A HEAD that cannot be read is not the baseline either.
		ok := head == baseline
		if !ok && descendants && head != "" {
			ok, err = repo.IsAncestor(ctx, baseline, head)
			found.Take(err)
		}
		if !ok {
			found.Add(remedy.Rebase(s.ID).Because(schema.BaselineMoved,
				"HEAD of the %s worktree is %.12s, not the baseline %.12s", name, head, baseline).About(repo.Dir))
		}
	}
	for _, name := range c.Config.RepoNames() {
		if s.Pinned() && !slices.Contains(s.RepoNames(), name) && state.Uses(s.Contract, name) {
			found.Add(remedy.Rebase(s.ID).Because(schema.BaselineMoved, "the candidate has no worktree of %s yet", name))
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return found.Err()
}
