package launch

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/roles"
)

// reminder is all that a worker is told when it has finished without a checkpoint of its last edit.
const reminder = "You have stopped without a checkpoint after your last edit, so your work is not handed off. Change nothing more. " +
	"Record what you did, and what is left if anything is, with `runagent checkpoint --summary TEXT` or the tool `checkpoint`. Then stop.\n"

// finishedWork reports whether a run that may write has ended by itself, with no error, in a session that can go on.
func (e ending) finishedWork() bool {
	return e.run.Scope == roles.Write && e.stopped == nil && e.drift == nil && e.errors() == nil && e.unproved() == nil && !e.result.OverBudget
}

// raisedSurprise reports whether the run has stopped for a decision, and so has not finished.
func (l *launcher) raisedSurprise() bool {
	s, err := l.c.State(l.Contract)
	return err == nil && slices.ContainsFunc(s.Surprises, func(raised campaign.Surprise) bool { return raised.By.Run == l.start.ID })
}

// remind asks for the checkpoint in the session of the first turn, and reports on both turns together.
// If that session cannot be resumed, the first turn stands.
func (l *launcher) remind(ctx context.Context, first campaign.Report, task campaign.Task, link campaign.Link) (campaign.Report, error) {
	l.session, l.firstTurn = first.SessionID, &first
	task.Briefing = reminder
	onEvent := link.OnEvent
	link.OnEvent = func(e campaign.Event) {
		e.CostUSD = plus(first.CostUSD, e.CostUSD)
		onEvent(e)
	}
	link.OnEvent(campaign.Event{Kind: "log", Text: "asking for the checkpoint that it forgot"})
	both, err := l.runHere(ctx, task, link)
	if _, lost := errors.AsType[*agent.SetupError](err); lost {
		return first, nil
	}
	both.Reminded = true
	both.SessionID = cmp.Or(both.SessionID, first.SessionID)
	both.Model = cmp.Or(both.Model, first.Model)
	both.Denied = slices.Concat(first.Denied, both.Denied)
	both.CostUSD = plus(first.CostUSD, both.CostUSD)
	both.CostEstimated = both.CostUSD != nil && (first.CostEstimated || both.CostEstimated)
	if second := cmp.Or(both.Tokens, &campaign.Tokens{}); first.Tokens == nil {
		both.Tokens = nil
	} else {
		both.Tokens = &campaign.Tokens{Input: first.Tokens.Input + second.Input, Output: first.Tokens.Output + second.Output}
	}
	return both, err
}

// plus adds the reminder's cost, if it has stated one, to that of the first turn. Without that, the whole is unknown.
func plus(first, second *float64) *float64 {
	if first == nil || second == nil {
		return first
	}
	return new(*first + *second)
}
