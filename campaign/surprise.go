package campaign

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// serial makes the id of a contract's nth run ("r"), surprise ("s") or check log ("c").
func serial(contract, letter string, n int) string {
	if contract == "" {
		return letter + strconv.Itoa(n)
	}
	return contract + "." + letter + strconv.Itoa(n)
}

// ContractOf returns the contract that a run, surprise or log id belongs to, or "".
func ContractOf(id string) string { return id[:max(strings.LastIndex(id, "."), 0)] }

// Raise records a surprise, which blocks the contract until it is resolved.
func (c *Campaign) Raise(ctx context.Context, by Caller, id, summary string) (surprise Surprise, err error) {
	if err := allReasons(by.May(roles.Raise), checkText("--summary", summary, "surprise raise")); err != nil {
		return surprise, err
	}
	err = c.update(ctx, id, func(s *State) (entry, error) {
		surprise = Surprise{ID: serial(id, "s", len(s.Surprises)+1), By: by, Summary: summary}
		return raised{ID: surprise.ID, By: by, Summary: summary}, schema.Refuse(s.WhileAccepted()...)
	})
	return surprise, err
}

// Resolve records the decision on a surprise. Later prompts carry it.
func (c *Campaign) Resolve(ctx context.Context, by Caller, id, decision string) (surprise Surprise, err error) {
	if err := allReasons(by.May(roles.Resolve), checkText("--decision", decision, "surprise resolve")); err != nil {
		return surprise, err
	}
	noSuch := schema.Refuse(schema.Because(schema.InvalidInput, c.statusCommand(ContractOf(id)), "there is no surprise %q: status lists a contract's surprises", id))
	if ContractOf(id) == "" {
		return surprise, noSuch
	}
	err = c.update(ctx, ContractOf(id), func(s *State) (entry, error) {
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
		return decided{Surprise: id, By: by, Decision: decision}, schema.Refuse(s.whileOpen()...)
	})
	return surprise, err
}
