package promotion

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/queue"
	"github.com/runagent/runagent/schema"
)

// errFirst means that nothing is ahead in the queue any more, and that the work is yet to be tried on the tips.
var errFirst = errors.New("the contract is first in the queue")

// promoteAhead builds and checks the work on the commits that those ahead in the queue are about to
// land, and lands it once they have. Until then it takes no custody, so a person can still act on the
// contract, and it records no failure, which may be another's.
func promoteAhead(ctx context.Context, c *campaign.Campaign, req Request, place *queue.Place) (*campaign.Promotion, error) {
	for {
		valid, tips, err := place.Forecast(ctx)
		if err != nil {
			return nil, err
		} else if tips == nil {
			return nil, errFirst
		}
		p := &promoter{Request: req, c: c, place: place, forecast: tips}
		promotion, err := p.attemptAhead(valid)
		if errors.Is(err, errTipMoved) {
			return nil, errFirst
		} else if err == nil || !errors.Is(context.Cause(valid), queue.ErrOutdated) {
			return promotion, err
		}
	}
}

func (p *promoter) attemptAhead(ctx context.Context) (_ *campaign.Promotion, err error) {
	if p.s, err = p.c.State(p.Contract); err != nil {
		return nil, err
	}
	if err := p.c.AdmitAutomatic(p.By, p.s, "", campaign.ToPromote); err != nil {
		return nil, err
	}
	var promotion *campaign.Promotion
	var failure error
	if p.s.Landing == nil {
		if promotion, failure = p.prepare(ctx); failure != nil {
			p.place.Expect(ctx, queue.Tips{})
		}
	}
	if err := p.place.AwaitTurn(ctx); err != nil {
		return nil, err
	} else if failure != nil {
		reason := schema.Reasons(failure)[0]
		reason.Message = "with the work of those ahead of it, " + reason.Message
		return nil, fmt.Errorf("%w: %w", queue.ErrAwaitsTurn, schema.Refuse(reason))
	}
	custody, err := takeCustody(ctx, p.c, p.Request)
	if err != nil {
		return nil, err
	}
	defer custody.Release()
	if now := custody.State; promotion == nil || now.Landing != nil || !maps.Equal(now.Baselines, p.s.Baselines) {
		return nil, errFirst
	}
	return promotion, p.land(ctx, *promotion)
}

// ahead reports whether the attempt builds on a forecast, and not on the true tips.
func (p *promoter) ahead() bool { return p.forecast != nil }

// expect tells those behind in the queue which commits are about to land.
func (p *promoter) expect(ctx context.Context, repos []campaign.Landing) {
	tips := queue.Tips{}
	for _, l := range repos {
		if p.stillToMove(l) {
			tips[queue.Branch{Repo: l.Repo, Name: l.Branch}] = l.To
		}
	}
	p.place.Expect(ctx, tips)
}
