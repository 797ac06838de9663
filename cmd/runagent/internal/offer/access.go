package offer

import (
	"context"
	"errors"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/schema"
)

func mayPush(ctx context.Context, c *campaign.Campaign, builder account.Account, repo string) error {
	settings := c.Config.Forge.Builder
	if access, err := builder.Access(ctx, repo); err != nil {
		return err
	} else if access.Login != "" && !strings.EqualFold(access.Login, settings.Login) {
		return schema.Refuse(c.Invalid([]string{"forge", "builder"}, "%s belongs to %s, but the builder's login is set to %s: correct one of them", config.BuilderToken(c.Config).Source(), access.Login, settings.Login))
	}
	// A forge may refuse to say, and then the push tells.
	if may, err := builder.CanWrite(ctx, repo, settings.Login); err == nil && !may {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent doctor", "the builder %s may not write to %s: give it that right on the forge", settings.Login, repo))
	}
	return nil
}

// Check refuses unless the builder could push to each of the campaign's repositories on the forge.
func Check(ctx context.Context, c *campaign.Campaign) error {
	builder, err := account.Builder(c)
	if err != nil {
		return err
	}
	for _, name := range c.Config.RepoNames() {
		if repo := c.Config.ForgeRepo(name); repo != "" {
			err = errors.Join(err, mayPush(ctx, c, builder, repo))
		}
	}
	return builder.Failed(err)
}
