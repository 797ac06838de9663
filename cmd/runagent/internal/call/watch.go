package call

import (
	"context"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/watch"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/launch"
)

// ReviewRequest is what a program asks of the role that it starts as a contract's reviewer.
const ReviewRequest = "Review the work, change nothing, and give a verdict."

// StartReview is the [watch.Starter] that launches a reviewer.
func (p Person) StartReview(ctx context.Context, contract, role string) error {
	p.By.Automatic = true
	_, err := p.Launch(ctx, launch.Request{Role: role, Contract: contract, Prompt: ReviewRequest})
	return err
}

// Watch looks at the forge once, with the configuration as it is now, and runs the reviews that may start
// by themselves, and proposes contracts for labelled issues. It goes on past errors. It returns the contracts
// that changed, and with all the other open review contracts too.
func (p Person) Watch(ctx context.Context, all bool) (statuses []*campaign.Status, err error) {
	if p.Campaign, err = p.Campaign.Reopen(); err != nil {
		return nil, err
	}
	watcher, err := watch.New(p.Campaign, p.By)
	if err != nil {
		return nil, err
	}
	ids, err := watcher.Pass(ctx, p.StartReview)
	proposed, issuesErr := p.WatchIssues(ctx)
	ids = append(ids, proposed...)
	if all {
		open, _ := p.Campaign.ReviewContracts("") // The pass has reported any damage.
		for _, state := range open {
			if !slices.Contains(ids, state.ID) {
				ids = append(ids, state.ID)
			}
		}
	}
	statuses = []*campaign.Status{}
	for _, id := range ids {
		if status, err := p.Campaign.Status(ctx, id); err == nil {
			statuses = append(statuses, status)
		}
	}
	return statuses, remedy.All(err, issuesErr)
}
