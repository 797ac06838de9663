package campaign

import (
	"context"
	"slices"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Raise records a surprise, which blocks the contract until it is resolved.
func (c *Campaign) Raise(ctx context.Context, by Caller, id, summary string) (surprise Surprise, err error) {
	if err := remedy.All(by.May(roles.Raise), checkText("--summary", summary, "surprise raise")); err != nil {
		return surprise, err
	}
	err = c.site.Update(ctx, id, func(s *State) (state.Record, error) {
		surprise = Surprise{ID: state.Serial(id, "s", len(s.Surprises)+1), By: by, Summary: summary}
		return state.SurpriseRecord{ID: surprise.ID, By: by, Summary: summary}, schema.Refuse(s.WhileAccepted()...)
	})
	return surprise, err
}

// Resolve records the decision on a surprise. Later prompts carry it.
func (c *Campaign) Resolve(ctx context.Context, by Caller, id, decision string) (surprise Surprise, err error) {
	if err := remedy.All(by.May(roles.Resolve), checkText("--decision", decision, "surprise resolve")); err != nil {
		return surprise, err
	}
	noSuch := schema.Refuse(schema.Because(schema.InvalidInput, c.statusCommand(state.ContractOf(id)), "there is no surprise %q: status lists a contract's surprises", id))
	if state.ContractOf(id) == "" {
		return surprise, noSuch
	}
	err = c.site.Update(ctx, state.ContractOf(id), func(s *State) (state.Record, error) {
		i := slices.IndexFunc(s.Surprises, func(u Surprise) bool { return u.ID == id })
		switch {
		case i < 0:
			return nil, noSuch
		case s.Surprises[i].Resolved:
			return nil, schema.Refuse(schema.Because(schema.InvalidInput, Command("runagent", "status", s.ID),
				"%s has already resolved %s: %s", s.Surprises[i].ResolvedBy, id, s.Surprises[i].Decision))
		}
		surprise = s.Surprises[i]
		surprise.Resolved, surprise.Decision, surprise.ResolvedBy = true, decision, by
		return state.DecisionRecord{Surprise: id, By: by, Decision: decision}, schema.Refuse(state.RequireOpen(s)...)
	})
	return surprise, err
}
