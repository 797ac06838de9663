package board

import (
	"context"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
	"github.com/runagent/runagent/schema"
)

// errand is the driving of one request's contracts, up to their landing, in the board's own process.
type errand struct {
	ended bool
	// stuck is why it ended early. That holds while a contract's records keep their size, which sizes has.
	stuck []schema.Reason
	sizes map[string]int64
}

// startErrand returns once the contracts are claimed and, if asked, accepted. One that is under way is left to go on.
func (a *Actions) startErrand(ctx context.Context, person call.Person, ids []string, accept bool) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if last := a.errands[ids[0]]; last != nil && !last.ended {
		return nil
	}
	release, err := schedule.Claim(person.Campaign, ids)
	if err != nil {
		return err
	}
	for _, id := range ids {
		if !accept {
			break
		} else if err := person.Do(ctx, call.Request{Op: call.Accept, Contract: id}).Err(); err != nil {
			release()
			return err
		}
	}
	e := &errand{sizes: map[string]int64{}}
	for _, id := range ids {
		a.errands[id] = e
	}
	a.busy.Go(func() {
		stuck := person.TakeUp(ctx, ids)
		if stuck == nil {
			_, stuck = schedule.Drive(ctx, person.Campaign, schedule.Options{By: person.By, Only: ids, Jobs: len(ids), Watcher: unwatched{}})
		}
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

// stuckOn says why the last errand could not take a contract further, where its next step does not.
func (a *Actions) stuckOn(c *campaign.Campaign, k *contract) []schema.Reason {
	a.mu.Lock()
	defer a.mu.Unlock()
	e := a.errands[k.ID]
	if e == nil || !e.ended || e.sizes[k.ID] != c.Size(k.ID) || k.Phase != ready {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(e.stuck), func(reason schema.Reason) bool { return reason.Message == k.Reason.Message })
}

// unwatched hears nothing of a drive: the page reads the records.
type unwatched struct{}

func (unwatched) Started(schedule.Task, string) {}
func (unwatched) Ended(schedule.Ended)          {}
func (unwatched) Still(schedule.Remaining)      {}
func (unwatched) Warn(error)                    {}
func (unwatched) Show(schedule.Table)           {}
