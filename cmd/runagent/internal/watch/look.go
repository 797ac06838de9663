package watch

import (
	"context"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/schema"
)

// Check refuses if there is nothing to watch, or no credential for the forge. It makes no request.
func Check(c *campaign.Campaign) error {
	if open, err := c.ReviewContracts(""); len(open)+len(c.Config.Watches) == 0 && err == nil {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent watch --help", "there is nothing to watch: add `watches` to campaign/campaign.yaml"))
	}
	_, err := account.Gate(c)
	return err
}

// Refresh brings the open review contracts, or the one with this id, up to date with the forge.
// Where there is none, it needs no forge.
func Refresh(ctx context.Context, c *campaign.Campaign, by campaign.Caller, id string) error {
	open, err := c.ReviewContracts(id)
	if len(open) == 0 {
		return err
	}
	w, err := New(c, by)
	if err != nil {
		return err
	}
	return w.Refresh(ctx, open...)
}
