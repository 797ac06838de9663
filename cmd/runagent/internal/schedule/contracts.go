package schedule

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/schema"
)

// nextStep plans an open contract as `status` does, without what that adds about drive itself.
func nextStep(ctx context.Context, c *campaign.Campaign, state *campaign.State) (*campaign.Step, error) {
	var pending schema.Refusal
	if err := c.DependenciesPending(ctx, state); err != nil && !errors.As(err, &pending) {
		return nil, err
	}
	return state.Next(c.Config, pending, time.Now()), nil
}

// nextStepBeforeLanding is nextStep for a drive that leaves the landing to its caller.
func nextStepBeforeLanding(ctx context.Context, c *campaign.Campaign, state *campaign.State) (*campaign.Step, error) {
	step, err := nextStep(ctx, c, state)
	if err == nil && Lands(step.Action) {
		step.Automatic, step.NeedsPerson = false, true
	}
	return step, err
}

// Lands reports whether an action is the one by which approved work lands, here or on the forge.
func Lands(action campaign.Action) bool {
	return action == campaign.ToPromote || action == campaign.ToOffer
}

func taskOf(contract *follow.Contract) Task {
	return Task{contract.ID, contract.Step.Action, contract.Step.Role}
}

// open returns the contracts that are not closed and are this drive's, oldest first.
func (d *driver) open() (open []*follow.Contract) {
	for _, contract := range d.Contracts() {
		if contract.Step != nil && !d.claimed[contract.ID] && (d.Only == nil || slices.Contains(d.Only, contract.ID)) {
			open = append(open, contract)
		}
	}
	return open
}

// runs returns every run of the campaign. A job's own run counts from the moment that it is planned.
func (d *driver) runs(busy map[string]Task) (runs []*campaign.Run) {
	add := func(contract *follow.Contract) {
		if contract != nil && contract.State != nil {
			runs = append(runs, contract.State.Runs...)
		}
	}
	add(d.Contract(""))
	for _, contract := range d.Contracts() {
		add(contract)
	}
	for _, task := range busy {
		if task.Role != "" {
			runs = append(runs, expected(task))
		}
	}
	return runs
}
