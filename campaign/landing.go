package campaign

import (
	"context"
	"slices"

	"github.com/runagent/runagent/internal/core/attest"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Land finishes a promotion under the lock. gate sees the state as it is then, and may refuse.
// The intent is recorded before move touches a branch, so that a crash leaves it to be finished.
// The caller has [Custody]. With a nil move, nothing is to be committed.
func (c *Campaign) Land(ctx context.Context, id string, p Promotion, gate func(*State) error, move func() error) error {
	return c.site.Update(ctx, id, func(s *State) (state.Record, error) {
		if err := gate(s); err != nil {
			return nil, err
		}
		if err := attest.Owe(c.site, id); err != nil || move == nil {
			return state.PromotedRecord(p), err
		}
		if err := c.site.Append(s, state.LandingRecord(p)); err != nil {
			return nil, err
		}
		return state.PromotedRecord(p), move()
	})
}

// DropLanding forgets an interrupted promotion that moved no branch.
func (c *Campaign) DropLanding(ctx context.Context, id string) error {
	return c.site.Update(ctx, id, func(*State) (state.Record, error) { return state.LandingDroppedRecord{}, nil })
}

// AddEvidence records the result of a check whose log is sealed, and brings s up to date with it.
func (c *Campaign) AddEvidence(ctx context.Context, s *State, e Evidence) error {
	e.Env = slices.Sorted(slices.Values(c.Config.Env))
	err := c.site.Update(ctx, s.ID, func(now *State) (state.Record, error) { return e, schema.Refuse(state.RequireOpen(now)...) })
	if err == nil {
		s.Evidence = append(s.Evidence, e)
	}
	return err
}
