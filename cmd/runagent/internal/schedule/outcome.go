package schedule

import (
	"context"
	"fmt"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/cmd/runagent/internal/notify"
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
	contract := d.Read(ctx, j.Contract)
	if planned.Action == campaign.ToOffer {
		d.forge.lookSoon()
	}
	moved := j.run != nil || j.Action == Requeue || j.Action == campaign.ToRebase && j.err == nil
	if !moved && contract.Step != nil && taskOf(contract) == (Task{planned.Contract, planned.Action, j.step.Role}) {
		switch {
		case interrupted:
		case planned.Role != j.step.Role && j.err != nil && !has(schema.Reasons(j.err), schema.RunActive):
			d.passOver(planned, j.err)
		default:
			d.refused(ctx, contract, j.err)
		}
		return
	}
	delete(d.contracts, j.Contract)
	delete(d.told, j.Contract)
	if (j.Action == campaign.ToPromote || j.Action == campaign.ToCheckMerge) && j.err == nil {
		d.report.Promoted = append(d.report.Promoted, j.Contract)
	}
	d.report.Launched += row.runs
	ended := Ended{Task: j.Task, Run: j.run, Took: time.Since(row.Started), Reasons: schema.Reasons(j.err)}
	if contract.State != nil {
		ended.Offer = contract.State.Offer
		for _, verdict := range contract.State.Verdicts {
			if j.run != nil && verdict.By.Run == j.run.ID {
				ended.Verdict = &verdict
			}
		}
	}
	d.Watcher.Ended(ended)
}

// passOver leaves a contract to wait for its own role, or to go to the next fallback, when one cannot be launched.
func (d *driver) passOver(task Task, err error) {
	if _, told := d.fallbacks[task]; !told {
		d.Watcher.Warn(fmt.Errorf("%s: the fallback %s cannot start: %s", task.Contract, task.Role, schema.Reasons(err)[0].Message))
	}
	d.fallbacks[task] = pause{until: time.Now().Add(5 * time.Minute)}
}

func (d *driver) refused(ctx context.Context, contract *follow.Contract, err error) {
	r := refusal{pause: pause{reasons: schema.Reasons(err)}, tries: d.contracts[contract.ID].tries + 1}
	if err == nil {
		r.reasons = []schema.Reason{contract.Step.Reason}
	}
	// Another command's custody ends, as do the live runs that hold a budget.
	r.passing = has(r.reasons, schema.RunActive) || has(r.reasons, schema.Fault) && r.tries < quickTries
	if r.until = time.Now().Add(time.Second); !r.passing {
		r.until = d.later(min(5*time.Second<<min(r.tries-1, 10), 30*time.Minute))
		d.hold(ctx, contract, r.reasons)
	}
	r.size = d.Contract(contract.ID).Size // Holding it added a record.
	d.contracts[contract.ID] = r
}

// later is when a drive that follows tries again what a person may have mended without a record.
func (d *driver) later(wait time.Duration) time.Time {
	if !d.Follow {
		return time.Time{}
	}
	return time.Now().Add(wait)
}

// hold puts the reasons where `status` and the board find them.
func (d *driver) hold(ctx context.Context, contract *follow.Contract, reasons []schema.Reason) {
	if err := d.Campaign.Hold(ctx, d.By, contract.State, reasons); err != nil {
		d.Watcher.Warn(err)
	}
	d.Read(ctx, contract.ID)
}

// tell says once why a contract stands still, and notifies if that takes a person.
func (d *driver) tell(ctx context.Context, still standing) {
	reason, action := still.reasons[0], still.Step.Action
	if d.Only != nil && Lands(action) {
		return
	}
	if !still.person && (still.recorded || reason.Code != schema.AgentError) || d.told[still.ID] == reason.Message {
		return
	}
	d.told[still.ID] = reason.Message
	d.Watcher.Still(Remaining{Contract: still.ID, Action: action, NeedsPerson: still.person, Reasons: still.reasons})
	if !still.person {
		return
	}
	if !still.recorded {
		d.hold(ctx, still.Contract, still.reasons)
	}
	if still.role == "" { // An outage has a notice of its own.
		d.notify(still.ID, action, reason)
	}
}

func (d *driver) notify(contract string, action campaign.Action, reason schema.Reason) {
	if c := d.Campaign; len(c.Config.Notify) > 0 && d.Only == nil {
		d.notices.Go(func() {
			d.notifying.Lock()
			defer d.notifying.Unlock()
			if err := notify.Send(d.interrupt, c, contract, action, reason); err != nil {
				d.events <- func() { d.Watcher.Warn(err) }
			}
		})
	}
}
