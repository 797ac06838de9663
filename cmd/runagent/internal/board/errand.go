package board

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// errand is the driving of one request's contracts, up to their landing, in the board's own process.
type errand struct {
	ended bool
	// stuck is why it ended early. That holds under config, while a contract's records keep their size.
	stuck  []schema.Reason
	config campaign.Config
	sizes  map[string]int64
}

// underWay is false of nil.
func (e *errand) underWay() bool { return e != nil && !e.ended }

// errandPlan says how an errand begins.
type errandPlan struct {
	ids    []string
	accept bool
	// first, if set, is launched in the person's own name.
	first *launch.Request
}

// startErrand returns once the contracts are claimed and, if planned, accepted. One that is under way is left to go on.
func (a *Actions) startErrand(ctx context.Context, person call.Person, plan errandPlan) error {
	ids := plan.ids
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.errands[ids[0]].underWay() {
		return nil
	}
	release, err := schedule.Claim(person.Campaign, ids)
	if err != nil {
		return err
	}
	if plan.accept {
		for _, id := range ids {
			if err := person.Do(ctx, call.Request{Op: call.Accept, Contract: id}).Err(); err != nil {
				release()
				return err
			}
		}
	}
	e := &errand{config: person.Campaign.Config, sizes: map[string]int64{}}
	for _, id := range ids {
		a.errands[id] = e
	}
	a.busy.Go(func() {
		stuck := plan.run(ctx, person)
		a.mu.Lock()
		defer a.mu.Unlock()
		release()
		e.ended, e.stuck = true, schema.Reasons(stuck)
		for _, id := range ids {
			e.sizes[id] = person.Campaign.Size(id)
		}
	})
	return nil
}

func (plan errandPlan) run(ctx context.Context, person call.Person) error {
	if plan.first == nil {
		if err := person.TakeUp(ctx, plan.ids); err != nil {
			return err
		}
	} else if run, err := person.Launch(ctx, *plan.first); run == nil { // How a run has ended is in the records.
		return err
	}
	_, err := schedule.Drive(ctx, person.Campaign, schedule.Options{By: person.By, Only: plan.ids, Jobs: len(plan.ids), Watcher: unwatched{}})
	return err
}

// hasErrand reports whether one is under way for a contract.
func (a *Actions) hasErrand(id string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.errands[id].underWay()
}

// stuckOn says why the last errand could not take a contract further, where its next step does not.
func (a *Actions) stuckOn(c *campaign.Campaign, k *contract) []schema.Reason {
	a.mu.Lock()
	defer a.mu.Unlock()
	e := a.errands[k.ID]
	if e == nil || !e.ended || e.sizes[k.ID] != c.Size(k.ID) || !reflect.DeepEqual(e.config, c.Config) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.stuck), func(reason schema.Reason) bool {
		// A drive starts each reason with its contract.
		other := len(e.sizes) > 1 && !strings.HasPrefix(reason.Message, k.ID+":")
		return other || reason.Code == k.Reason.Code
	})
}

// unwatched hears nothing of a drive: the page reads the records.
type unwatched struct{}

func (unwatched) Started(schedule.Task, string) {}
func (unwatched) Ended(schedule.Ended)          {}
func (unwatched) Still(schedule.Remaining)      {}
func (unwatched) Warn(error)                    {}
func (unwatched) Show(schedule.Table)           {}
