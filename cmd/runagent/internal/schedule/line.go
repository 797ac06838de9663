package schedule

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Requeue is the action of an [Ended] promotion that went to the back of the queue.
const Requeue campaign.Action = "requeue"

// longestHold is the longest outage through which a contract's turn keeps all others from landing.
const longestHold = 10 * time.Minute

// line decides which promotions start. Work that lands as it is goes at once, each behind the last.
// Work that needs a repair or a new review gets a turn, one at a time, and nothing lands during it.
type line struct {
	now time.Time
	// serial says that no check runs ahead.
	serial bool
	// turns are the contracts whose turn has begun and that can go on. The first is the one that counts.
	turns []*follow.Contract
	// promoting holds the promotions that run or are about to.
	promoting map[string]bool
	// closed says that a contract further ahead is about to have its turn.
	closed bool
}

func newLine(f facts) *line {
	l := &line{now: f.now, promoting: map[string]bool{}}
	for _, repo := range f.config.Repos {
		l.serial = l.serial || repo.SerialChecks
	}
	for _, contract := range f.open {
		if contract.State == nil {
			continue
		}
		if state.HasTurn(contract.State, contract.Step) {
			l.turns = append(l.turns, contract)
		}
		if f.running[contract.ID].Action == campaign.ToPromote {
			l.promoting[contract.ID] = true
			l.closed = l.closed || state.Requeued(contract.State)
		}
	}
	slices.SortFunc(l.turns, func(a, b *follow.Contract) int { return state.CompareInQueue(a.State, b.State) })
	return l
}

// pause ends the turn of a contract that will not go on soon, so that it holds up no other.
func (l *line) pause(contract *follow.Contract, p pause) {
	if i := slices.Index(l.turns, contract); i >= 0 && (!p.passing || p.until.Sub(l.now) > longestHold) {
		l.turns = slices.Delete(l.turns, i, i+1)
	}
}

// admit reports whether a promotion starts now. It is asked in the order of the queue.
func (l *line) admit(contract *follow.Contract) bool {
	othersTurn := len(l.turns) > 0 && l.turns[0] != contract && !l.promoting[l.turns[0].ID] && contract.State.Landing == nil
	requeued := state.Requeued(contract.State)
	if l.closed || othersTurn {
		return false
	}
	l.closed = requeued
	if len(l.promoting) > 0 && (requeued || l.serial) {
		return false
	}
	l.promoting[contract.ID] = true
	return true
}

// againstTurn returns what would stop a requeued contract's worker or reviewer. Its turn must not
// begin then: others would overtake it, and the rebase would have cost its approval for nothing.
func againstTurn(f facts, contract *follow.Contract) (p pause, stopped bool) {
	s := contract.State
	if contract.Step.Action != campaign.ToPromote || !state.Requeued(s) || s.Landing != nil {
		return p, false
	}
	for i, role := range append([]string{s.Worker(f.config), s.Reviewer(f.config)}, state.Required(s).Reviewers...) {
		action := campaign.ToReview
		if i == 0 {
			action = campaign.ToWork
		}
		if role, p, stopped = f.choose(s, action, role); stopped {
			return p, true
		}
		_, shared := campaign.Budget{USD: f.config.BudgetUSD, Runs: f.runs}.Allowance(f.config, role)
		_, own := s.Budget().Allowance(f.config, role)
		if reasons := schema.Reasons(cmp.Or(own, shared)); len(reasons) > 0 && !has(reasons, schema.RunActive) {
			return pause{reasons: reasons}, true
		}
	}
	return p, false
}

// requeue records why a contract goes to the back of the queue, unless it has left the queue meanwhile.
func requeue(ctx context.Context, person call.Person, id string, cause error) error {
	c := person.Campaign
	reason := remedy.Run(campaign.Command("runagent", "promote", id)).For(schema.Reasons(cause)[0])
	return site.Of(c).Update(ctx, id, func(s *state.State) (state.Record, error) {
		if c.AdmitAutomatic(person.By, s, "", campaign.ToPromote) != nil {
			return nil, site.ErrUnchanged
		}
		return state.RequeuedRecord{By: person.By, Reason: reason}, nil
	})
}
