package schedule

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// outages returns those of all contracts' runs, and of this drive's jobs. A probe that has used a tool ends
// its role's outage, so that the other contracts need not wait for all of its work.
func (d *driver) outages() map[string]state.Outage {
	cfg, runs := d.Campaign.Config, d.runs(nil)
	for _, row := range d.rows {
		role, run := cfg.Roles[row.Role], expected(row.Task)
		run.Runner, run.Model, run.Started = role.Runner, role.Model, row.Started
		runs = append(runs, run)
	}
	outages := state.Outages(cfg, runs)
	for _, row := range d.rows {
		if o, found := outages[row.Role]; found && row.Started.After(o.First.Ended) && row.usedTool.After(o.Last.Ended) {
			delete(outages, row.Role)
		}
	}
	return outages
}

// pauseRoles notes which roles must not start now, and which may start one run.
func (d *driver) pauseRoles(f *facts, outages map[string]state.Outage) {
	f.outages, f.roles = outages, map[string]pause{}
	for role, outage := range f.outages {
		if p, paused := d.pauseFor(outage, f.now); paused {
			f.roles[role] = p
		} else if outage.Probe != nil {
			f.roles[role] = awaitProbe(role)
		}
	}
}

// pauseFor returns what an outage asks of its role now. A new drive, or a new configuration, gives a
// stopped role one run at once, since the person may have mended the cause. So it does where the address may be wrong.
func (d *driver) pauseFor(o state.Outage, now time.Time) (p pause, paused bool) {
	run := o.Last
	p = pause{role: run.Role, until: o.Until}
	if state.StopsRole(run) {
		if !d.Follow {
			p.until = time.Time{}
		}
		p.reasons = []schema.Reason{d.whyStopped(o)}
		return p, run.Ended.After(d.configured) && p.lasts(now)
	}
	reason := o.Reason()
	if p.passing = min(o.Until.Sub(o.First.Ended), o.Until.Sub(d.configured)) <= state.LongestWait; !p.passing {
		reason.Message += ", which makes over 12 hours; a run of it that you launch, and that is served, ends the wait"
	}
	p.reasons = []schema.Reason{reason}
	return p, p.lasts(now) && (state.SilentAddress(run) == "" || run.Ended.After(d.configured))
}

// whyStopped says what the provider answered, and what the person is to do.
func (d *driver) whyStopped(o state.Outage) schema.Reason {
	reason := o.Reason()
	if d.Follow {
		reason.Message += ", and a drive that follows goes on by itself within 5 minutes"
		return reason
	}
	reason.Message += ", and start again"
	if reason.Next = "runagent drive"; len(d.Only) > 0 {
		reason.Next = call.CarryOn(d.Only[0])
	}
	return reason
}

func isAgentError(reason schema.Reason) bool { return reason.Code == schema.AgentError }

func awaitProbe(role string) pause {
	return pause{role: role, passing: true, reasons: []schema.Reason{schema.Because(schema.RunActive, "runagent status",
		"one run is finding out whether the provider of the role %s is back", role)}}
}

// tellOfOutages notifies once of each outage that needs a person, however many contracts wait for its role,
// and also if a fallback keeps them all going.
func (d *driver) tellOfOutages(f facts) {
	maps.DeleteFunc(d.toldOfRole, func(role string, _ bool) bool { return f.outages[role].Last == nil })
	for role, p := range f.roles {
		notified, told := d.toldOfRole[role]
		if notified || told && p.passing || !isAgentError(p.reasons[0]) {
			continue
		}
		d.toldOfRole[role] = !p.passing
		fallbacks := config.Fallbacks(f.config, role)
		if i := slices.IndexFunc(fallbacks, func(other string) bool { return f.outages[other].Last == nil }); i >= 0 {
			d.Watcher.Warn(fmt.Errorf("%s. Meanwhile its fallback %s takes over where it may", p.reasons[0].Message, fallbacks[i]))
		}
		if run := f.outages[role].Last; !p.passing {
			d.notify(state.ContractOf(run.ID), campaign.ToDecide, p.reasons[0])
		}
	}
}
