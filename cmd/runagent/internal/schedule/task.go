package schedule

import (
	"context"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/watch"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// job is a task under way.
type job struct {
	Task
	c       *campaign.Campaign
	by      campaign.Caller
	step    campaign.Step
	onEvent func(launch.Event)

	run *campaign.Run
	err error
}

// do calls the operation that the command of the same name calls.
func (j *job) do(ctx context.Context) {
	work := promotion.Request{By: j.by, Contract: j.Contract, OnCheck: func(k campaign.Criterion) {
		j.onEvent(launch.Event{Event: campaign.Event{Kind: "check", Text: "checking " + k.ID}})
	}}
	work.OnNote = func(text string) { j.onEvent(launch.Event{Event: campaign.Event{Kind: "note", Text: text}}) }
	rebase := campaign.Command("runagent", "rebase", j.Contract)
	switch j.Action {
	case campaign.ToCheck:
		_, j.err = promotion.Check(ctx, j.c, work)
	case campaign.ToPromote:
		_, j.err = promotion.Promote(ctx, j.c, work)
		if j.err == nil || slices.ContainsFunc(schema.Reasons(j.err), func(r schema.Reason) bool { return r.Next != rebase }) {
			return
		}
		j.Action = campaign.ToRebase
		fallthrough
	case campaign.ToRebase:
		_, j.err = j.c.Rebase(ctx, j.by, j.Contract)
	default:
		j.run, j.err = launch.Run(ctx, j.c, launch.Request{
			By: j.by, Role: j.Role, Contract: j.Contract, Prompt: j.request(), Serve: call.Serve(j.c), OnEvent: j.onEvent,
		})
	}
}

// request tells a role which part it plays, since an architect or a lead can play several.
func (j *job) request() string {
	switch j.Action {
	case campaign.ToReview:
		return watch.ReviewRequest
	case campaign.ToResolve:
		return "Decide the open surprises. Leave open any that only a person can decide."
	}
	if j.step.NeedsPerson { // The reason is that of an earlier refusal, and not about the work.
		return "Do the contract's work."
	}
	return "Do the contract's work. It has not landed because " + j.step.Reason.Message + "."
}
