package site

import (
	"context"
	"strings"

	"github.com/runagent/runagent/internal/core/config"
)

// With `land: pull-request`, the forge's branches are fetched beneath ForgeRefs. ForgeHead leads to the default one.
const (
	ForgeRefs = "refs/runagent/forge/heads/"
	ForgeHead = "refs/runagent/forge/HEAD"
)

// tip returns the commit on which work for a branch builds. For a repository whose work is offered, that is
// the forge's as runagent fetched it last. Until it has, the user's own last fetch or their branch stands in.
func (c *Site) tip(ctx context.Context, checkout Checkout, name, branch string) (string, error) {
	if config.OnForge(*c.Config, name) {
		if tip, err := checkout.RefTip(ctx, ForgeRefs+branch); tip != "" || err != nil {
			return tip, err
		}
		if tip, err := checkout.RefTip(ctx, c.usersRemote(ctx, checkout, name)+branch); tip != "" || err != nil {
			return tip, err
		}
	}
	return checkout.Tip(ctx, branch)
}

// forgeDefault returns the forge's default branch, or "" if that is not known here.
func (c *Site) forgeDefault(ctx context.Context, checkout Checkout, name string) (string, error) {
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
