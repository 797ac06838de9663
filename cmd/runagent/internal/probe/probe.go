// Package probe keeps the programs that start runs beside drive's planner, which are the approver and
// the watches, from a role whose provider is in trouble.
package probe

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/notify"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// longestYield bounds how long a job lets others be the probe.
const longestYield = 10 * time.Minute

// due is when a job may be the probe. One that failed as the last probe lets others go first, for as long
// again, since its own requests may be what makes the provider fail.
func due(o state.Outage, sameJob func(*campaign.Run) bool) time.Time {
	if o.Last == o.First || state.StopsRole(o.Last) || !sameJob(o.Last) {
		return o.Until
	}
	return o.Until.Add(min(o.Until.Sub(o.Last.Ended), longestYield))
}

// Admit says whether a program may start a role now, for a job whose earlier runs sameJob knows.
// If not, turnedAway is the run that says why. Otherwise the caller calls done once its run has ended:
// during an outage, no other is admitted until then.
// A refused key holds nothing back, as each caller counts that as an error of its own.
func Admit(ctx context.Context, c *campaign.Campaign, role string, sameJob func(*campaign.Run) bool) (done func(), turnedAway *campaign.Run, err error) {
	tell := func() {
		if err := tellOnce(ctx, c, role); err != nil && site.Of(c).Guard.Notify != nil {
			site.Of(c).Guard.Notify(err.Error())
		}
	}
	outage, err := outageOf(c, role)
	if err != nil {
		return nil, nil, err
	} else if outage.Last == nil || outage.Last.Unauthorized {
		return tell, nil, nil
	}
	lock, err := disk.Try(site.Of(c).Runtime("locks", "probes", role))
	if errors.Is(err, disk.ErrHeld) {
		return nil, outage.Last, nil
	} else if err != nil {
		return nil, nil, err
	}
	// Another's probe may have ended since the first look.
	if outage, err = outageOf(c, role); err != nil || outage.Probe != nil || time.Now().Before(due(outage, sameJob)) {
		lock.Release()
		tell() // A person's own command may have met the trouble, and no probe may be due for days.
		return nil, outage.Last, err
	}
	return func() {
		tell()
		lock.Release()
	}, nil, nil
}

// tellOnce runs the notify command once for each outage that needs a person, whichever process meets it.
// A drive tells of every role's outage by itself.
func tellOnce(ctx context.Context, c *campaign.Campaign, role string) error {
	if len(c.Config.Notify) == 0 || c.Driven() {
		return nil
	}
	outage, err := outageOf(c, role)
	if err != nil || outage.Last == nil || !outage.NeedsPerson() {
		return err
	}
	dir := site.Of(c).Runtime("outages")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(dir, outage.First.ID), 0o700); errors.Is(err, os.ErrExist) {
		return nil
	} else if err != nil {
		return err
	}
	return notify.Send(ctx, c, state.ContractOf(outage.Last.ID), campaign.ToDecide, outage.Reason())
}

// outageOf reads the runs without a contract and those of the open contracts.
func outageOf(c *campaign.Campaign, role string) (state.Outage, error) {
	loose, err := c.State("")
	if err != nil {
		return state.Outage{}, err
	}
	// A contract that cannot be read is reported where it is needed, and must stop no other work.
	open, _ := site.Of(c).Unclosed("", func(*campaign.State) bool { return true })
	runs := slices.Clone(loose.Runs)
	for _, s := range open {
		runs = append(runs, s.Runs...)
	}
	runs = slices.DeleteFunc(runs, func(run *campaign.Run) bool {
		return run.Role != role || run.Outcome == campaign.Running && !c.Alive(run)
	})
	return state.Outages(c.Config, runs)[role], nil
}
