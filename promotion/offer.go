package promotion

import (
	"context"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Publisher takes an offer to a forge.
type Publisher interface {
	// Accepts refuses a commit on From that could not become a pull request of that commit alone.
	Accepts(ctx context.Context, l campaign.Landing) error
	// Publish pushes the recorded offer, and opens its pull requests. It can be repeated.
	Publish(ctx context.Context, s *campaign.State) error
}

// Offer passes the same gate as [Promote] and makes the same commits, but moves no branch: it
// records the commits, and hands them to a publisher. Work that is already on offer keeps its commits.
func Offer(ctx context.Context, c *campaign.Campaign, req Request, to Publisher) error {
	if req.By.Person == "" || req.By.Kind != "" || req.By.Automatic {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status", "only a person offers work as a pull request"))
	}
	custody, err := c.Take(ctx, req.Contract)
	if err != nil {
		return err
	}
	defer custody.Release()
	p := &promoter{Request: req, c: c, s: custody.State, publisher: to}
	if p.s.Promotion != nil {
		return nil
	} else if err := schema.Refuse(p.s.WhileLanding()...); err != nil {
		return err
	}
	if p.s.Offered() {
		facts := surveyForGate(ctx, c, p.s, false)
		facts.note(state.TargetsClear, nil) // The commits are made, and the forge merges them.
		err = facts.gate()
	} else {
		_, err = p.attempt(ctx)
	}
	if err != nil {
		return err
	}
	s, err := c.State(req.Contract)
	if err != nil {
		return err
	}
	return to.Publish(ctx, s)
}

func moves(l campaign.Landing) bool { return l.From != l.To }

// offerable comes before the checks on the result, which take time.
func (p *promoter) offerable(ctx context.Context, repos []campaign.Landing) error {
	var found schema.Findings
	if !slices.ContainsFunc(repos, moves) {
		found.Add(schema.Because(schema.InvalidInput, campaign.Command("runagent", "promote", p.Contract), "%s changes nothing, so there is no pull request to open", p.Contract))
	}
	for _, l := range repos {
		if moves(l) {
			found.Take(p.publisher.Accepts(ctx, l))
		}
	}
	return found.Err()
}

// offer keeps the commits from being collected, and records them if the gate still passes.
func (p *promoter) offer(ctx context.Context, promotion campaign.Promotion, again func(*campaign.State) error) error {
	for _, l := range promotion.Repos {
		checkout, err := checkoutOf(ctx, p.c, l.Repo)
		if err == nil && moves(l) {
			err = checkout.Keep(ctx, "refs/runagent/offered/"+p.Contract, l.To)
		}
		if err != nil {
			return err
		}
	}
	return p.c.MakeOffer(ctx, p.Contract, promotion, again)
}
