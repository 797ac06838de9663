package offer

import (
	"context"
	"errors"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/forge"
)

// Follow reads every pull request on offer, records how it has ended, and returns the contracts
// that are promoted by that. It goes on past errors.
func Follow(ctx context.Context, c *campaign.Campaign) (promoted []string, err error) {
	gate, err := account.Gate(c)
	if err != nil {
		return nil, err
	}
	offers, err := c.Offers()
	errs := []error{err}
	for _, s := range offers {
		errs = append(errs, follow(ctx, c, gate, s), conclude(ctx, c, campaign.Caller{Person: "runagent", Automatic: true}, s.ID))
		if now, err := c.State(s.ID); err == nil && now.Promotion != nil {
			promoted = append(promoted, s.ID)
		}
	}
	return promoted, gate.Failed(errors.Join(errs...))
}

func follow(ctx context.Context, c *campaign.Campaign, a account.Account, s *campaign.State) error {
	for _, pull := range s.Offer.Pulls {
		ref, opened := forge.ParseRef(pull.Name)
		if opened && pull.Ending != campaign.Merged && pull.Ending != campaign.MergedOtherwise {
			p, err := a.Pull(ctx, ref)
			if err != nil {
				return err
			}
			if p.Merged {
				if err := noteMerge(ctx, c, a, s, pull, p); err != nil {
					return err
				}
				continue
			}
			if pull.Ending, pull.Pushed = ending(p), ""; !slices.Contains(s.Pushed, p.Head) {
				pull.Pushed = p.Head
			}
		}
		if err := c.NotePull(ctx, s.ID, pull); err != nil {
			return err
		}
	}
	return nil
}

func ending(p forge.Pull) campaign.Ending {
	if !p.Open {
		return campaign.ClosedUnmerged
	}
	return ""
}
