package campaign

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Submit proposes a contract from [Campaign.ReadContract]. Submitting the same proposal again
// changes nothing.
func (c *Campaign) Submit(ctx context.Context, by Caller, k Contract) error {
	if err := by.May(roles.Submit); err != nil {
		return err
	}
	return c.locked(ctx, func() error {
		s, err := c.fold(k.ID)
		switch {
		case err != nil:
			return err
		case s.Records == 0:
			err = c.append(s, submitted{By: by, Contract: k, Digest: k.digest()})
		case s.Digest != k.digest() || s.Closed():
			return schema.Refuse(schema.Because(schema.InvalidInput, Command("runagent", "status", k.ID),
				"the id %q is taken by a contract that is %s: choose another id, or, while that one is open, change it with `runagent contract amend FILE`", k.ID, s.Stage()))
		}
		if err != nil || s.Records > 1 {
			return err
		}
		return c.index(s)
	})
}

// Amend replaces a contract with a new version. The candidate stays and the inputs are pinned
// again; evidence and verdicts for another version no longer count.
func (c *Campaign) Amend(ctx context.Context, by Caller, k Contract) error {
	if err := by.May(roles.Amend); err != nil {
		return err
	}
	s, err := c.Settle(ctx, k.ID)
	if err != nil {
		return err
	}
	record := amended{By: by, Contract: k, Digest: k.digest()}
	pinned := s.Pinned()
	if pinned {
		if record.Inputs, err = c.readInputs(ctx, k); err != nil {
			return err
		}
	}
	return c.update(ctx, k.ID, func(s *State) (entry, error) {
		if s.Pinned() != pinned {
			return nil, schema.Refuse(s.Busy())
		}
		if s.Pull != nil && len(k.Write) > 0 {
			return nil, schema.Refuse(s.NeverLands()...)
		}
		return record, schema.Refuse(append(s.whileOpen(), s.whileIdle(by)...)...)
	})
}

// Accept lets work on a proposed contract start, and fixes each repository's target branch.
func (c *Campaign) Accept(ctx context.Context, by Caller, id string) error {
	if err := by.May(roles.Accept); err != nil {
		return err
	}
	if err := c.CheckRepos(ctx); err != nil {
		return err
	}
	branches := map[string]string{}
	for _, name := range c.Config.RepoNames() {
		branch, _, err := c.Target(ctx, &State{}, name)
		if err != nil {
			return err
		}
		branches[name] = branch
	}
	err := c.update(ctx, id, func(s *State) (entry, error) {
		if s.Branches != nil && !s.Closed() {
			return nil, errUnchanged
		}
		return accepted{By: by, Branches: branches, PullBranch: newPullBranch(id)}, schema.Refuse(s.whileOpen()...)
	})
	if err != nil {
		return err
	}
	return c.announce(ctx)
}

// announce lets commands find the campaign from the checkouts of its other repositories.
func (c *Campaign) announce(ctx context.Context) error {
	for _, name := range c.Config.RepoNames() {
		checkout, err := c.checkout(ctx, name)
		if err != nil {
			return err
		} else if checkout.Dir == c.Home {
			continue
		}
		// A repository that is named from the home repository moves with it.
		home := c.Home
		if filepath.Join(c.Home, c.Config.Repos[name].Path, ".git") == checkout.CommonDir {
			home, _ = filepath.Rel(checkout.CommonDir, home) // Both are absolute.
		}
		if err := writePointer(checkout.CommonDir, home, ""); err != nil {
			return err
		}
	}
	return nil
}

// Target returns the branch of a repository on which a contract lands, and its tip.
func (c *Campaign) Target(ctx context.Context, s *State, name string) (branch, tip string, err error) {
	checkout, err := c.checkout(ctx, name)
	if err != nil {
		return "", "", err
	}
	if s.Pull != nil && s.Pull.Repo == name {
		return s.pullTarget()
	}
	if branch = s.Branches[name]; branch == "" {
		branch = c.Config.Repos[name].Branch
	}
	if branch == "" {
		if branch, err = checkout.Branch(ctx); err != nil {
			return "", "", err
		}
	}
	if branch == "" {
		return "", "", c.invalid([]string{"repos", name}, "%s is on no branch: check one out, or set `branch` here", checkout.Dir)
	}
	tip, err = checkout.Tip(ctx, branch)
	if errors.Is(err, git.ErrNoCommit) {
		reason := c.Invalid([]string{"repos", name}, "the target branch %q does not exist in %s", branch, checkout.Dir)
		reason.Next = Command("git", "-C", checkout.Dir, "branch", branch)
		err = schema.Refuse(reason)
	}
	return branch, tip, err
}

// Cancel closes a contract for good. Its candidate stays on disk.
func (c *Campaign) Cancel(ctx context.Context, by Caller, id string) error {
	if err := by.May(roles.Cancel); err != nil {
		return err
	}
	custody, err := c.Take(ctx, id)
	if err != nil {
		return err
	}
	defer custody.Release()
	return c.update(ctx, id, func(s *State) (entry, error) {
		if s.Stage() == Cancelled {
			return nil, errUnchanged
		}
		return cancelled{By: by}, schema.Refuse(append(s.whileOpen(), s.WhileLanding()...)...)
	})
}
