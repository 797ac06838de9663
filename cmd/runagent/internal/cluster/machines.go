package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/schema"
)

// Listing is what is known of a campaign's machines.
type Listing struct {
	Machines []machines.Machine `json:"machines"`
	// Notes say what a person should know of the list.
	Notes []string `json:"notes,omitempty"`
	// unknown says that nobody could tell which machines have joined.
	unknown bool
}

// Able counts the machines that take jobs.
func (l Listing) Able() (n int) {
	for _, m := range l.Machines {
		if m.State == machines.Joined {
			n++
		}
	}
	return n
}

// List merges the roster with what the running coordinators see. Where none has heard from all yet, it asks Temporal too.
func List(ctx context.Context, c *campaign.Campaign) (Listing, error) {
	l := Listing{Machines: []machines.Machine{}}
	i, _, err := invite(ctx, c, false)
	if err != nil {
		return l, err
	}
	store, err := machines.Open(c)
	if err != nil {
		return l, err
	}
	roster, err := store.Read()
	if err != nil {
		return l, err
	}
	seen, complete := map[string]machines.Machine{}, false
	for _, view := range machines.Views(c) {
		complete = complete || view.Complete
		for _, m := range view.Machines {
			m.Running += seen[m.Name].Running
			seen[m.Name] = m
		}
	}
	if !complete {
		if err := addPollers(ctx, c, i, seen); err != nil {
			l.unknown = true
			l.Notes = append(l.Notes, "machines may be missing from this list, as "+schema.Reasons(err)[0].Message)
		}
	}
	for name := range roster.Machines {
		if _, present := seen[name]; !present {
			seen[name] = machines.Machine{Name: name, State: machines.Away}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(seen)) {
		m := seen[name]
		if m.State == machines.Drained { // The roster has the last word.
			m.State = machines.Joined
		}
		if m.State = cmp.Or(roster.Machines[name].State, m.State); m.State == machines.Drained && m.Running > 0 {
			m.State = machines.Draining
		}
		l.Machines = append(l.Machines, m)
	}
	if l.Able() == 0 && !l.unknown {
		drained := slices.ContainsFunc(l.Machines, func(m machines.Machine) bool {
			return m.State == machines.Draining || m.State == machines.Drained
		})
		l.Notes = append(l.Notes, machines.Note(machines.NoneJoined(drained)))
	}
	return l, nil
}

// addPollers adds the machines that are asking Temporal for jobs. Each asks anew after a minute.
func addPollers(ctx context.Context, c *campaign.Campaign, i invitation, seen map[string]machines.Machine) error {
	temporal, err := i.Temporal.dial(ctx, loginOf(c))
	if err != nil {
		return err
	}
	defer temporal.Close()
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	queue, err := temporal.DescribeTaskQueue(ctx, i.queue(checkQueue), enums.TASK_QUEUE_TYPE_ACTIVITY)
	if err != nil {
		return i.Temporal.refuse("Temporal at %s does not say which machines ask it for jobs: %v", i.Temporal.Address, err)
	}
	for _, poller := range queue.GetPollers() {
		name, at := poller.GetIdentity(), poller.GetLastAccessTime().AsTime()
		if _, known := seen[name]; !known && machineForm().MatchString(name) && time.Since(at) < 75*time.Second {
			seen[name] = machines.Machine{Name: name, State: machines.Joined, Seen: at}
		}
	}
	return nil
}

// Check refuses unless the campaign's namespace answers.
func Check(ctx context.Context, c *campaign.Campaign) error {
	i, _, err := invite(ctx, c, false)
	if err != nil {
		return err
	}
	temporal, err := i.Temporal.dial(ctx, loginOf(c))
	if err == nil {
		temporal.Close()
	}
	return err
}

// Absence is for `status` while no coordinator can tell. It returns a note if no machine takes jobs,
// and nothing if Temporal does not say so at once.
func Absence(ctx context.Context, c *campaign.Campaign) []string {
	if c.Config.Cluster.Address == "" {
		return nil
	}
	for _, view := range machines.Views(c) {
		if view.Complete || view.Stall != nil {
			return nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	if l, err := List(ctx, c); err == nil && !l.unknown {
		return l.Notes
	}
	return nil
}

// Set drains or revokes a machine, or with [machines.Joined] undoes either. Running coordinators follow at once.
func Set(ctx context.Context, c *campaign.Campaign, name string, state machines.State) error {
	l, err := List(ctx, c)
	if err != nil {
		return err
	}
	var names []string
	for _, m := range l.Machines {
		if m.Name != unnamed {
			names = append(names, m.Name)
		}
	}
	if !slices.Contains(names, name) {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent cluster machines", "%s", config.Unknown("machine", name, names)))
	}
	store, err := machines.Open(c)
	if err != nil {
		return err
	}
	return store.Set(ctx, name, state)
}

// AwaitIdle returns once no running coordinator has a job on a drained machine, or could give it one.
func AwaitIdle(ctx context.Context, c *campaign.Campaign, name string) error {
	busy := func(m machines.Machine) bool { return m.Name == name && (m.State == machines.Joined || m.Running > 0) }
	for ; ctx.Err() == nil; pause(ctx, 250*time.Millisecond) {
		views := slices.Collect(maps.Values(machines.Views(c)))
		if !slices.ContainsFunc(views, func(v machines.View) bool { return !v.Complete || slices.ContainsFunc(v.Machines, busy) }) {
			return nil
		}
	}
	return ctx.Err()
}
