package schedule

import (
	"context"
	"errors"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/queue"
	"github.com/runagent/runagent/launch"
)

// job is a task under way.
type job struct {
	Task
	person call.Person
	step   campaign.Step
	// place and requeued are for a promotion. requeued says that it has been to the back of the queue.
	place    *queue.Place
	requeued bool

	run *campaign.Run
	err error
}

// operations returns those of the person that by names. All that they tell goes to onEvent.
func operations(c *campaign.Campaign, by campaign.Caller, onEvent func(launch.Event)) call.Person {
	tell := func(kind, text string) { onEvent(launch.Event{Event: campaign.Event{Kind: kind, Text: text}}) }
	return call.Person{OnEvent: onEvent, Session: call.Session{
		Campaign:  c,
		By:        by,
		OnCheck:   func(criterion campaign.Criterion) { tell("check", "checking "+criterion.ID) },
		OnCompare: func(criterion campaign.Criterion, where string) { tell("check", "running "+criterion.ID+" "+where) },
		OnNote:    func(text string) { tell("note", text) },
	}}
}

// do calls the operation that the command of the same name calls.
func (j *job) do(ctx context.Context) {
	switch j.Action {
	case campaign.ToCheck:
		j.err = j.person.Do(ctx, call.Request{Op: call.Check, Contract: j.Contract}).Err()
	case campaign.ToPromote:
		j.promote(ctx)
	case campaign.ToOffer:
		j.offer(ctx)
	case campaign.ToCheckMerge: // No branch moves here, so it has no place in the queue.
		_, _, j.err = j.person.Promote(ctx, call.Promotion{Contract: j.Contract})
	case campaign.ToRebase:
		_, _, j.err = j.person.Rebase(ctx, j.Contract)
	default:
		j.run, j.err = j.person.Launch(ctx, launch.Request{Role: j.Role, Contract: j.Contract, Prompt: j.request()})
	}
}

// promote sends work that cannot land as it is to the back of the queue, so that all that needs no
// agent lands first. When it is tried again its turn has come, and it is rebased.
func (j *job) promote(ctx context.Context) {
	_, _, j.err = j.person.Promote(queue.With(ctx, j.place), call.Promotion{Contract: j.Contract})
	j.place.Leave(j.err == nil)
	switch curable := call.CuredByRebase(j.err); {
	case ctx.Err() != nil:
	case errors.Is(j.err, queue.ErrAwaitsTurn) || curable && !j.requeued:
		if err := requeue(ctx, j.person, j.Contract, j.err); err != nil {
			j.err = err
		} else {
			j.Action = Requeue
		}
	case curable:
		j.Action = campaign.ToRebase
		_, _, j.err = j.person.Rebase(ctx, j.Contract)
	}
}

// offer needs no place in the queue, since it moves no target branch.
func (j *job) offer(ctx context.Context) {
	var status *campaign.Status
	status, _, j.err = j.person.Offer(ctx, call.Promotion{Contract: j.Contract}, nil)
	switch {
	case j.err == nil && status.Promotion != nil: // An earlier offer was merged meanwhile.
		j.Action = campaign.ToCheckMerge
	case ctx.Err() != nil:
	case call.LandsHere(j.err):
		j.Action = campaign.ToPromote
		_, _, j.err = j.person.Promote(ctx, call.Promotion{Contract: j.Contract})
	case call.CuredByRebase(j.err):
		j.Action = campaign.ToRebase
		_, _, j.err = j.person.Rebase(ctx, j.Contract)
	}
}

// request tells a role which part it plays, since an architect or a lead can play several.
func (j *job) request() string {
	switch j.Action {
	case campaign.ToReview:
		return call.ReviewRequest
	case campaign.ToResolve:
		return "Decide the open surprises. Leave open any that only a person can decide."
	}
	if j.step.NeedsPerson { // The reason is that of an earlier refusal, and not about the work.
		return "Do the contract's work."
	}
	return "Do the contract's work. It has not landed because " + j.step.Reason.Message + "."
}
