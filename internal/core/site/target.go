package site

import (
	"context"
	"errors"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Target returns the branch of a repository on which a contract lands, and its tip.
func (c *Site) Target(ctx context.Context, s *state.State, name string) (branch, tip string, err error) {
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return "", "", err
	}
	if s.Pull != nil && s.Pull.Repo == name {
		return state.PullTarget(s)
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
		return "", "", c.Refuse([]string{"repos", name}, "%s is on no branch: check one out, or set `branch` here", checkout.Dir)
	}
	tip, err = checkout.Tip(ctx, branch)
	if errors.Is(err, git.ErrNoCommit) {
		reason := c.Invalid([]string{"repos", name}, "the target branch %q does not exist in %s", branch, checkout.Dir)
		reason = remedy.Run(remedy.Command("git", "-C", checkout.Dir, "branch", branch)).For(reason)
		err = schema.Refuse(reason)
	}
	return branch, tip, err
}
