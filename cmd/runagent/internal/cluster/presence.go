package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/cmd/runagent/internal/monitor"
	"github.com/runagent/runagent/schema"
)

// unnamed stands for the machines of a release that does not say its name in a greeting.
const unnamed = "(older release)"

// hearAll is how long a coordinator takes to hear from every machine, and how long it may be
// without one, as during a restart, before it says so.
const hearAll = 4 * greetEvery

// presence is what a coordinator knows of the machines and of Temporal.
type presence struct {
	mu       sync.Mutex
	greeters map[string]greeter
	// outage is why Temporal cannot be used, or nil.
	outage error
	view   machines.View
}

// greeter is a machine's last greeting.
type greeter struct {
	greeting
	who machines.Credential
	at  time.Time
}

func (co *coordinator) heard(who machines.Credential, said greeting) {
	p := &co.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.greeters == nil {
		p.greeters = map[string]greeter{}
	}
	if p.greeters[who.Name] = (greeter{said, who, time.Now()}); said.Leaving {
		delete(p.greeters, who.Name)
	}
}

// stateOf is joined, drained or revoked, by the roster alone. While that cannot be read, no machine gets a job.
func (co *coordinator) stateOf(who machines.Credential) machines.State {
	roster, err := co.roster.Read()
	if err != nil {
		return machines.Drained
	}
	return roster.StateOf(who)
}

// temporalIs hears how each probe went, and tells of each change.
func (co *coordinator) temporalIs(outage error) {
	co.Monitor.Report(monitor.Temporal, outage)
	p := &co.presence
	p.mu.Lock()
	wasDown := p.outage != nil
	if outage == nil || !wasDown { // The first words stand, so that a person is told once.
		p.outage = outage
	}
	p.mu.Unlock()
	if outage != nil && !wasDown {
		co.Say(schema.Reasons(outage)[0].Message + "; new jobs wait until it answers")
	} else if outage == nil && wasDown {
		co.Say("Temporal answers again")
	}
}

func (co *coordinator) view() machines.View {
	co.presence.mu.Lock()
	defer co.presence.mu.Unlock()
	return co.presence.view
}

// stall returns why no job can start, or nil.
func (co *coordinator) stall() *schema.Reason { return co.view().Stall }

// keepView brings the view up to date each second, here and for other processes, until ctx ends.
func (co *coordinator) keepView(ctx context.Context) {
	byState := co.Monitor.Gauge("machines", "The machines that this coordinator hears from.", "state")
	jobs := co.Monitor.Gauge("cluster_jobs", "The jobs that wait for a machine, and those that have one.", "state")
	started, lastAble := time.Now(), time.Now()
	for ; ctx.Err() == nil; pause(ctx, time.Second) {
		present, waiting := co.present()
		view := machines.View{Machines: present, Complete: time.Since(started) > hearAll}
		count, running := map[machines.State]float64{}, 0
		for _, m := range present {
			count[m.State]++
			running += m.Running
		}
		var none error
		if count[machines.Joined] > 0 {
			lastAble = time.Now()
		} else if time.Since(lastAble) > hearAll {
			view.Stall = new(machines.NoneJoined(count[machines.Drained] > 0))
		}
		if view.Stall != nil && waiting > 0 {
			none = schema.Refuse(*view.Stall)
		}
		co.presence.mu.Lock()
		if outage := co.presence.outage; outage != nil {
			view.Stall = &schema.Reasons(outage)[0]
		}
		co.presence.view = view
		co.presence.mu.Unlock()
		if err := machines.Publish(co.c, co.Name, view); err != nil {
			co.note(err.Error())
		}
		co.Monitor.Report(monitor.Machines, none)
		byState.WithLabelValues(string(machines.Joined)).Set(count[machines.Joined])
		byState.WithLabelValues(string(machines.Drained)).Set(count[machines.Drained])
		jobs.WithLabelValues("waiting").Set(float64(waiting))
		jobs.WithLabelValues("running").Set(float64(running))
	}
}

// present lists the machines that have greeted lately, and counts the jobs that none holds.
func (co *coordinator) present() (present []machines.Machine, waiting int) {
	co.presence.mu.Lock()
	maps.DeleteFunc(co.presence.greeters, func(_ string, g greeter) bool { return time.Since(g.at) > maxSilence })
	greeters := maps.Clone(co.presence.greeters)
	co.presence.mu.Unlock()
	for name, g := range greeters {
		if state := co.stateOf(g.who); state != machines.Revoked {
			present = append(present, machines.Machine{
				Name: cmp.Or(name, unnamed), State: state, Jobs: g.Jobs, Version: fmt.Sprintf("%.100s", g.Version), Seen: g.at.UTC(),
			})
		}
	}
	// Jobs are counted after the states are read, so that a drained machine with none has none to come.
	running := map[string]int{}
	for _, found := range co.seats.Range {
		if holder := found.(*seat).holder.Load(); holder == nil {
			waiting++
		} else {
			running[cmp.Or(holder.Name, unnamed)]++
		}
	}
	for i, m := range present {
		present[i].Running = running[m.Name]
	}
	return present, waiting
}
