package schedule

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// chore is work beside the jobs that is repeated, one at a time.
type chore struct {
	running bool
	// next is when it is due. The zero time means at once.
	next time.Time
	// failure is the last thing that was said against it.
	failure string
}

// forgeWatch is how a drive keeps up with the forge.
type forgeWatch struct {
	look, issues chore
	// follower belongs to the look that is running, and campaign is the one that it was made for.
	follower *offer.Follower
	campaign *campaign.Campaign
	// fresh says that a look has ended which began after the last offer, and looked that any has.
	fresh, looked bool
	// retracted has, by contract, the last reason for which its approvals were withdrawn.
	retracted map[string]string
}

// looksAtForge reports whether the drive follows offers.
func (d *driver) looksAtForge() bool {
	return d.Campaign.Config.Land == config.LandByPull && d.Broken == nil && d.Only == nil
}

// choreWork runs beside the loop. The function that it returns then runs in the loop.
type choreWork func(context.Context) (end func(), err error)

func (c *chore) due() bool { return !c.running && !time.Now().Before(c.next) }

// keepUp starts what is due on the forge.
func (d *driver) keepUp(ctx context.Context) {
	w := &d.forge
	if d.looksAtForge() && w.look.due() {
		d.startChore(ctx, &w.look, d.look())
	}
	if d.Follow && d.Broken == nil && len(d.Campaign.Config.Watches) > 0 && w.issues.due() {
		d.startChore(ctx, &w.issues, d.watchIssues())
	}
}

func (d *driver) startChore(ctx context.Context, c *chore, work choreWork) {
	c.running = true
	c.next = time.Now().Add(d.Sync)
	d.notices.Go(func() {
		end, err := work(ctx)
		d.events <- func() {
			c.running = false
			if ctx.Err() != nil {
				return
			}
			end()
			d.warnOnce(c, err)
		}
	})
}

func (d *driver) warnOnce(c *chore, err error) {
	failure := ""
	for _, reason := range schema.Reasons(err) {
		failure += fmt.Sprintf("\n%s\n  next: %s", reason.Message, reason.Next)
	}
	if failure != "" && failure != c.failure {
		d.Watcher.Warn(errors.New(failure[1:]))
	}
	c.failure = failure
}

// lookSoon asks for a look, since what the last one saw is out of date.
func (w *forgeWatch) lookSoon() {
	w.fresh = false
	w.look.next = time.Time{}
}

func (d *driver) look() choreWork {
	w := &d.forge
	if w.campaign != d.Campaign || w.follower == nil {
		follower, err := offer.NewFollower(d.Campaign)
		if w.campaign, w.follower = d.Campaign, follower; err != nil {
			w.follower = nil
			return func(context.Context) (func(), error) { return func() { d.looked(nil, err) }, err }
		}
	}
	follower, person, withdrawn := w.follower, d.person(), d.newlyWithdrawn()
	return func(ctx context.Context) (func(), error) {
		var err error
		for id := range withdrawn {
			if failure := person.Retract(ctx, id); failure != nil {
				err = errors.Join(err, failure)
				delete(withdrawn, id)
			}
		}
		err = errors.Join(err, follower.Look(ctx))
		return func() { d.looked(withdrawn, err) }, err
	}
}

func (d *driver) looked(retracted map[string]string, err error) {
	w := &d.forge
	w.looked = true
	w.fresh = !w.look.next.IsZero()
	for id, why := range retracted {
		w.retracted[id] = why
	}
	if d.OnForge != nil {
		d.OnForge(err)
	}
}

// newlyWithdrawn returns, by contract, the reasons against offers that this drive has not yet acted on.
// The reason "" says that an offer is withdrawn no longer.
func (d *driver) newlyWithdrawn() map[string]string {
	withdrawn := map[string]string{}
	for _, contract := range d.Contracts() {
		if contract.State == nil {
			continue
		}
		if why := state.Withdrawn(contract.State, d.Campaign.Config); why != d.forge.retracted[contract.ID] {
			withdrawn[contract.ID] = why
		}
	}
	return withdrawn
}

func (d *driver) watchIssues() choreWork {
	person := d.person()
	return func(ctx context.Context) (func(), error) {
		_, err := person.WatchIssues(ctx) // The next scan finds what it proposed.
		return func() {}, err
	}
}

// person has the operations for a chore. That has no row in the table, so only its runs and notes are shown.
func (d *driver) person() call.Person {
	row := &Row{Task: Task{Contract: "issues", Action: propose}}
	return operations(d.Campaign, d.By, func(e launch.Event) { d.events <- func() { d.progress(row, e) } })
}

// propose is the action of a pilot that turns an issue into a contract.
const propose campaign.Action = "propose"

// awaitsForge reports whether a look is needed before the drive may end, or say why an offer is not merged.
func (d *driver) awaitsForge() bool { return d.looksAtForge() && !d.forge.fresh }
