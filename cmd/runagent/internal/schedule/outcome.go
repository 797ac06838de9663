package schedule

import (
	"context"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

// quickTries is how often a refusal that may pass by itself is tried before a person is asked.
const quickTries = 3

// end takes in a finished job. One that left its contract needing the very same step is paused,
// so that nothing is ever tried in a tight loop.
func (d *driver) end(ctx context.Context, j *job) {
	planned, row := d.running[j.Contract], d.rows[j.Contract]
	delete(d.running, j.Contract)
	delete(d.rows, j.Contract)
	interrupted := ctx.Err() != nil
	ctx = context.WithoutCancel(ctx)
	v := d.read(ctx, j.Contract)
	moved := j.run != nil || j.Action == campaign.ToRebase && j.err == nil
	if !moved && v.step != nil && v.task() == planned {
		if !interrupted {
			d.refused(ctx, v, j.err)
		}
		return
	}
	delete(d.contracts, j.Contract)
	delete(d.told, j.Contract)
	if j.run != nil && j.run.Unauthorized && j.run.Outcome != campaign.Complete {
		d.roles[j.Role] = pause{reasons: j.run.Reasons[:1], until: d.later(5 * time.Minute)}
	}
	if j.Action == campaign.ToPromote && j.err == nil {
		d.report.Promoted = append(d.report.Promoted, j.Contract)
	}
	if j.run != nil {
		d.report.Launched++
	}
	d.Watcher.Ended(Ended{Task: j.Task, Run: j.run, Took: time.Since(row.Started), Reasons: schema.Reasons(j.err)})
}

func (d *driver) refused(ctx context.Context, v *view, err error) {
	r := refusal{pause: pause{reasons: schema.Reasons(err)}, tries: d.contracts[v.id].tries + 1}
	if err == nil {
		r.reasons = []schema.Reason{v.step.Reason}
	}
	// Another command's custody ends, as do the live runs that hold a budget.
	r.passing = has(r.reasons, schema.RunActive) || has(r.reasons, schema.Fault) && r.tries < quickTries
	if r.until = time.Now().Add(time.Second); !r.passing {
		r.until = d.later(min(5*time.Second<<min(r.tries-1, 10), 30*time.Minute))
		d.hold(ctx, v, r.reasons)
	}
	r.size = v.size
	d.contracts[v.id] = r
}

// later is when a drive that follows tries again what a person may have mended without a record.
func (d *driver) later(wait time.Duration) time.Time {
	if !d.Follow {
		return time.Time{}
	}
	return time.Now().Add(wait)
}

// hold puts the reasons where `status` and the board find them.
func (d *driver) hold(ctx context.Context, v *view, reasons []schema.Reason) {
	if err := d.c.Hold(ctx, d.By, v.state, reasons); err != nil {
		d.Watcher.Warn(err)
	}
	d.read(ctx, v.id)
}

// tell says once why a contract stands still, and notifies if that takes a person.
func (d *driver) tell(ctx context.Context, still standing) {
	reason, action := still.reasons[0], still.step.Action
	if !still.person && (still.recorded || reason.Code != schema.AgentError) || d.told[still.id] == reason.Message {
		return
	}
	d.told[still.id] = reason.Message
	d.Watcher.Still(Remaining{Contract: still.id, Action: action, NeedsPerson: still.person, Reasons: still.reasons})
	if !still.person {
		return
	}
	if !still.recorded {
		d.hold(ctx, still.view, still.reasons)
	}
	if c := d.c; len(c.Config.Notify) > 0 {
		d.notices.Go(func() {
			d.notifying.Lock()
			defer d.notifying.Unlock()
			if err := notify(d.interrupt, c, notice{Version: 1, Campaign: c.Home, Contract: still.id, Action: action, Reason: reason}); err != nil {
				d.events <- func() { d.Watcher.Warn(err) }
			}
		})
	}
}
