package site

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/git"
)

// With `land: pull-request`, the forge's branches are fetched beneath ForgeRefs. ForgeHead leads to the default one.
const (
	ForgeRefs = "refs/runagent/forge/heads/"
	ForgeHead = "refs/runagent/forge/HEAD"
)

// tip returns the commit on which work for a branch builds. For a repository whose work is offered, that is
// the forge's as runagent fetched it last. Until it has, the user's own last fetch or their branch stands in.
func (c *Site) tip(ctx context.Context, checkout Checkout, name, branch string) (string, error) {
	if !config.OnForge(*c.Config, name) {
		return checkout.Tip(ctx, branch)
	}
	if tip, err := checkout.RefTip(ctx, ForgeRefs+branch); tip != "" || err != nil {
		return tip, err
	}
	if fetched, err := checkout.Refs(ctx, ForgeRefs); len(fetched) > 0 || err != nil {
		return "", cmp.Or(err, fmt.Errorf("branch %q on the forge: %w", branch, git.ErrNoCommit))
	}
	if tip, err := checkout.RefTip(ctx, c.usersRemote(ctx, checkout, name)+branch); tip != "" || err != nil {
		return tip, err
	}
	return checkout.Tip(ctx, branch)
}

// forgeDefault returns the default branch of a repository whose work is offered, or "" if that is not known here.
func (c *Site) forgeDefault(ctx context.Context, checkout Checkout, name string) (string, error) {
	if !config.OnForge(*c.Config, name) {
		return "", nil
	}
	if _, ref, err := checkout.Commit(ctx, ForgeHead); ref != "" || err != nil {
		return strings.TrimPrefix(ref, ForgeRefs), err
	}
	remote := c.usersRemote(ctx, checkout, name)
	_, ref, err := checkout.Commit(ctx, remote+"HEAD")
	return strings.TrimPrefix(ref, remote), err
}

// usersRemote is the folder of the refs that the user fetches from the forge. If they have no such remote, it holds none.
func (c *Site) usersRemote(ctx context.Context, checkout Checkout, name string) string {
	return "refs/remotes/" + checkout.RemoteFor(ctx, c.Config.ForgeRepo(name)) + "/"
}
