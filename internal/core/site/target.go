package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// NewTarget returns the branch of a repository on which a contract that is accepted now would land, and its tip.
func (c *Site) NewTarget(ctx context.Context, name string) (branch, tip string, err error) {
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return "", "", err
	}
	if branch, err = c.usualBranch(ctx, checkout, name); err != nil {
		return "", "", err
	}
	if tip, err = c.tip(ctx, checkout, name, branch); errors.Is(err, git.ErrNoCommit) {
		return c.renamedInConfig(ctx, checkout, name, branch)
	}
	return branch, tip, err
}

// usualBranch is the configured branch, or else the forge's default where work is offered, or else the one that is checked out.
func (c *Site) usualBranch(ctx context.Context, checkout Checkout, name string) (string, error) {
	if branch := c.Config.Repos[name].Branch; branch != "" {
		return branch, nil
	}
	if branch, err := c.forgeDefault(ctx, checkout, name); branch != "" || err != nil {
		return branch, err
	}
	// A branch that lacks the campaign is only being looked at, and is no target.
	if checkout.Dir == c.Home {
		if from := c.Committed(ctx); from != nil {
			return from.Branch, nil
		}
	}
	branch, err := checkout.Branch(ctx)
	if err != nil {
		return "", fmt.Errorf("find the branch of %s: %w", name, err)
	} else if branch == "" {
		return "", c.Refuse([]string{"repos", name}, "%s is on no branch: check one out, or set `branch` here", checkout.Dir)
	}
	return branch, nil
}

// Target returns the branch of a repository on which a contract lands, and its tip.
func (c *Site) Target(ctx context.Context, s *state.State, name string) (branch, tip string, err error) {
	checkout, err := c.Checkout(ctx, name)
	switch {
	case err != nil:
		return "", "", err
	case s.Pull != nil && s.Pull.Repo == name:
		return state.PullTarget(s)
	case s.Branches == nil:
		return c.NewTarget(ctx, name)
	}
	if branch = s.Branches[name]; branch == "" { // The repository was added since.
		if branch, err = c.usualBranch(ctx, checkout, name); err != nil {
			return "", "", err
		}
	}
	if tip, err = c.tip(ctx, checkout, name, branch); !errors.Is(err, git.ErrNoCommit) {
		return branch, tip, err
	}
	successor, err := c.successor(ctx, checkout, name, branch)
	if err != nil {
		return "", "", err
	}
	where := checkout.Dir
	if config.OnForge(*c.Config, name) {
		where = c.Config.ForgeRepo(name)
	}
	// Where work lands is a person's choice, so no program acts on these remedies.
	rebase := remedy.Command("runagent", "rebase", s.ID)
	if successor == "" {
		branches := remedy.Run(remedy.Command("git", "-C", checkout.Dir, "branch", "--list"))
		return "", "", schema.Refuse(branches.Because(schema.BaselineMoved,
			"the target branch %q no longer exists in %s: check out the branch on which %s should land, and run `%s`",
			branch, where, s.ID, rebase))
	}
	return "", "", schema.Refuse(remedy.Run(rebase).Because(schema.BaselineMoved,
		"the target branch %q no longer exists in %s: a rebase makes %q the branch on which %s lands",
		branch, where, successor, s.ID))
}

// renamedInConfig is [Site.NewTarget] for a configured branch that does not exist.
// It follows a rename that git remembers, and guesses nothing else.
func (c *Site) renamedInConfig(ctx context.Context, checkout Checkout, name, gone string) (branch, tip string, err error) {
	if branch, err = checkout.RenamedTo(ctx, gone); err != nil {
		return "", "", fmt.Errorf("look for the new name of the branch %s: %w", gone, err)
	} else if branch == "" {
		return "", "", c.Refuse([]string{"repos", name, "branch"},
			"the target branch %q does not exist in %s: set `branch` to the one on which work should land, or create it",
			gone, checkout.Dir)
	}
	c.Guard.Tell("the branch %q of %s is now called %q: correct `branch` in the configuration", gone, name, branch)
	tip, err = c.tip(ctx, checkout, name, branch)
	return branch, tip, err
}

// Retarget returns a contract's target branches, with a successor in place of each that is gone.
func (c *Site) Retarget(ctx context.Context, s *state.State) (map[string]string, error) {
	branches := maps.Clone(s.Branches)
	for _, name := range c.Config.RepoNames() {
		branch := cmp.Or(branches[name], c.Config.Repos[name].Branch)
		if branches == nil || branch == "" || s.Pull != nil && s.Pull.Repo == name {
			continue
		}
		checkout, err := c.Checkout(ctx, name)
		if err != nil {
			return nil, err
		}
		if _, err := c.tip(ctx, checkout, name, branch); !errors.Is(err, git.ErrNoCommit) {
			continue // Target reports a fault.
		}
		successor, err := c.successor(ctx, checkout, name, branch)
		if err != nil {
			return nil, err
		} else if successor != "" {
			branches[name] = successor
			c.Guard.Tell("the branch %q of %s is gone, so %s is rebased onto %q, and lands there", branch, name, s.ID, successor)
		}
	}
	return branches, nil
}

// BranchNow returns a branch with its tip or, if it is gone, the one that takes its place, or "".
func (c *Site) BranchNow(ctx context.Context, name, recorded string) (branch, tip string, err error) {
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return "", "", err
	}
	if tip, err = c.tip(ctx, checkout, name, recorded); !errors.Is(err, git.ErrNoCommit) {
		return recorded, tip, err
	}
	if branch, err = c.successor(ctx, checkout, name, recorded); err != nil || branch == "" {
		return "", "", err
	}
	tip, err = c.tip(ctx, checkout, name, branch)
	return branch, tip, err
}

// successor returns the branch that takes the place of one that is gone, or "": the configured one,
// or else the forge's default where work is offered, or else its new name, or else the one that is checked out.
func (c *Site) successor(ctx context.Context, checkout Checkout, name, gone string) (string, error) {
	renamed, renamedErr := checkout.RenamedTo(ctx, gone)
	current, currentErr := checkout.Branch(ctx)
	onForge, forgeErr := c.forgeDefault(ctx, checkout, name)
	if err := errors.Join(renamedErr, currentErr, forgeErr); err != nil {
		return "", fmt.Errorf("look for a branch in place of %s: %w", gone, err)
	}
	for _, branch := range []string{c.Config.Repos[name].Branch, onForge, renamed, current} {
		if branch == "" {
			continue
		}
		if _, err := c.tip(ctx, checkout, name, branch); !errors.Is(err, git.ErrNoCommit) {
			return branch, err
		}
	}
	return "", nil
}
