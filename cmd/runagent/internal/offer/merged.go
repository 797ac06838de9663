package offer

import (
	"context"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/forge"
)

// noteMerge records what the merge of one of an offer's pull requests brought in.
func noteMerge(ctx context.Context, c *campaign.Campaign, _ account.Account, s *campaign.State, pull campaign.OfferedPull, p forge.Pull) error {
	pull.Ending, pull.Pushed = campaign.Merged, ""
	if _, l := s.Offer.Part(pull.Repo); p.Head != l.To || p.Base != l.Branch {
		pull.Ending, pull.Pushed = campaign.MergedOtherwise, p.Head
	}
	return c.NotePull(ctx, s.ID, pull)
}

// conclude promotes a contract whose pull requests are all merged. It does nothing to any other.
func conclude(ctx context.Context, c *campaign.Campaign, _ campaign.Caller, id string) error {
	s, err := c.State(id)
	if err != nil || s.Offer == nil || len(s.Offer.Pulls) == 0 {
		return err
	}
	return c.NotePull(ctx, id, s.Offer.Pulls[0])
}
