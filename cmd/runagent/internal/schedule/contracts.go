package schedule

import (
	"context"
	"errors"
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

func taskOf(contract *follow.Contract) Task {
	return Task{contract.ID, contract.Step.Action, contract.Step.Role}
}

// open returns the contracts that are not closed, oldest first.
func (d *driver) open() (open []*follow.Contract) {
	for _, contract := range d.Contracts() {
		if contract.Step != nil {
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
