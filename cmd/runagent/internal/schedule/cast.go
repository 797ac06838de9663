package schedule

import (
	"cmp"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/internal/core/state"
)

// choose returns the role that can take a step now: its own, or else the first such fallback. If none
// can, the pause is its own role's, unless waiting for a fallback is all that it takes.
func (f facts) choose(s *campaign.State, action campaign.Action, own string) (role string, p pause, paused bool) {
	if p, paused = f.roles[own]; !paused {
		return own, p, false
	}
	for _, fallback := range state.Fallbacks(s, f.config, action, own) {
		if refusal, refused := f.fallbacks[Task{s.ID, action, fallback}]; refused && refusal.lasts(f.now) {
			continue
		}
		other, paused := f.roles[fallback]
		if !paused {
			return fallback, pause{}, false
		}
		if other.passing && !p.passing {
			p = other
		}
	}
	return "", p, true
}

// cast gives each ready step its role, and keeps back those that have none. A role with an outage gets
// one run, its probe. f.roles gains a pause for each.
func (d *decision) cast(f facts, ready []*follow.Contract) map[string]Task {
	tasks := map[string]Task{}
	if len(f.outages) > 0 {
		ready = slices.SortedStableFunc(slices.Values(ready), compareAsProbes)
	}
	for _, contract := range ready {
		task := taskOf(contract)
		role, p, paused := f.choose(contract.State, task.Action, task.Role)
		if paused {
			d.keep(contract, p)
			continue
		}
		task.Role = role
		tasks[contract.ID] = task
		if _, troubled := f.outages[role]; !troubled {
			continue
		}
		if _, spent := contract.State.Budget().Allowance(f.config, role); spent == nil {
			f.roles[role] = awaitProbe(role)
		}
	}
	return tasks
}

// compareAsProbes keeps the probes of a stopped role on the contract that asks for the person. Those of a parked
// role go round, so that a contract whose own requests make the provider fail holds up no other.
func compareAsProbes(a, b *follow.Contract) int {
	place := func(contract *follow.Contract) int64 {
		runs := contract.State.Runs
		switch n := len(runs); {
		case n == 0 || !state.TurnedAway(runs[n-1]):
			return 0
		case state.StopsRole(runs[n-1]):
			return -runs[n-1].Ended.UnixNano()
		default:
			return runs[n-1].Ended.UnixNano()
		}
	}
	return cmp.Compare(place(a), place(b))
}

// askOnce leaves, of all the contracts that wait for one role, a single one to ask for a person: the
// last to be turned away if it can be. None asks while runs of the role are still to end.
func (d *decision) askOnce(f facts) {
	asks := map[string]string{}
	for _, still := range d.still {
		last := f.outages[still.role].Last
		if still.person && last != nil && (asks[still.role] == "" || still.ID == state.ContractOf(last.ID)) {
			asks[still.role] = still.ID
		}
	}
	for _, task := range f.running {
		delete(asks, task.Role)
	}
	for i, still := range d.still {
		last := f.outages[still.role].Last
		if !still.person || last == nil || asks[still.role] == still.ID {
			continue
		}
		d.still[i].person, d.still[i].recorded = false, true
		if state.StopsRole(last) {
			d.still[i].reasons = slices.Clone(still.reasons)
			d.still[i].reasons[0].Message = "waits for the role " + still.role + ", which is stopped"
		}
	}
}
