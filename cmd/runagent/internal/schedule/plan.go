// Package schedule takes accepted contracts to promotion with no person and no model in the loop.
// A pure planner decides what to start, and the same operations as the commands' carry it out.
package schedule

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Task is one step of one contract.
type Task struct {
	Contract string          `json:"contract"`
	Action   campaign.Action `json:"action"`
	Role     string          `json:"role,omitempty"`
}

// pause keeps a contract or a role from being tried.
type pause struct {
	reasons []schema.Reason
	// until is when it ends by itself; zero means that only a change can end it.
	until time.Time
	// passing says that waiting is all that it takes, so no person is needed.
	passing bool
	// role is set where the cause is that role's outage.
	role string
}

// facts are all that the planner knows.
type facts struct {
	now    time.Time
	config campaign.Config
	jobs   int
	// open holds the contracts that are not closed, oldest first.
	open []*follow.Contract
	// runs are all the campaign's, if it has a budget.
	runs    []*campaign.Run
	running map[string]Task
	// contracts and fallbacks are paused by refusals that this drive has met, and roles by their outages.
	contracts, roles map[string]pause
	fallbacks        map[Task]pause
	outages          map[string]state.Outage
}

// standing is why a contract is not being worked on.
type standing struct {
	*follow.Contract
	reasons []schema.Reason
	person  bool
	// recorded says that the ledger tells this already.
	recorded bool
	// role is set where it waits for the end of that role's outage.
	role string
}

// decision is what to start, and why the rest stands still.
type decision struct {
	start []Task
	still []standing
	// patient says that something will change without a person, so drive must not exit.
	patient bool
	line    *line
}

// plan finishes work before it starts more, so that baselines stay fresh and little is half done.
func plan(f facts) (d decision) {
	var ready []*follow.Contract
	f.roles = maps.Clone(f.roles)
	d.line = newLine(f)
	for _, contract := range f.open {
		if _, busy := f.running[contract.ID]; busy {
			continue
		}
		p, paused := f.contracts[contract.ID]
		if paused = paused && p.lasts(f.now); !paused {
			p, paused = againstTurn(f, contract)
		}
		switch {
		case !contract.Step.Automatic:
			d.still = append(d.still, standing{
				Contract: contract, reasons: []schema.Reason{contract.Step.Reason}, recorded: true,
				person: contract.Step.NeedsPerson || !contract.Step.Action.Waits(),
			})
			d.patient = d.patient || contract.State != nil && len(contract.State.Live()) > 0
		case paused:
			d.keep(contract, p)
		default:
			ready = append(ready, contract)
		}
	}
	slices.SortStableFunc(ready, compareReady)
	d.fill(f, ready, d.cast(f, ready))
	d.askOnce(f)
	return d
}

func (p pause) lasts(now time.Time) bool { return p.until.IsZero() || now.Before(p.until) }

func (d *decision) keep(contract *follow.Contract, p pause) {
	d.still = append(d.still, standing{Contract: contract, reasons: p.reasons, person: !p.passing, role: p.role})
	d.patient = d.patient || p.passing
	d.line.pause(contract, p)
}

// The ranks of a contract in the queue, and of one that has no candidate yet.
const (
	queued = -1
	fresh  = 100
)

// compareReady puts the queue first, in its order, and then the later steps.
func compareReady(a, b *follow.Contract) int {
	if rank(a) == queued && rank(b) == queued {
		return state.CompareInQueue(a.State, b.State)
	}
	return cmp.Compare(rank(a), rank(b))
}

func rank(contract *follow.Contract) int {
	if !contract.State.Pinned() {
		return fresh
	} else if state.InQueue(contract.State, contract.Step) {
		return queued
	}
	return slices.Index([]campaign.Action{campaign.ToCheckMerge, campaign.ToRebase, campaign.ToReview, campaign.ToCheck, campaign.ToResolve, campaign.ToWork}, contract.Step.Action)
}

// fill takes ready steps while jobs are free. No new contract starts while a job's worth of them queues.
func (d *decision) fill(f facts, ready []*follow.Contract, tasks map[string]Task) {
	shared := campaign.Budget{USD: f.config.BudgetUSD, Runs: slices.Clone(f.runs)}
	waiting := 0
	refused := map[string]error{}
	for _, contract := range ready {
		task, cast := tasks[contract.ID]
		switch {
		case !cast:
			continue
		case len(f.running)+len(d.start) >= f.jobs || rank(contract) == fresh && waiting >= f.jobs:
			return
		case task.Action == campaign.ToPromote && !d.line.admit(contract):
			waiting++
			continue
		case task.Role != "":
			if refused[task.Role] == nil {
				_, refused[task.Role] = shared.Allowance(f.config, task.Role)
			}
			_, own := contract.State.Budget().Allowance(f.config, task.Role)
			if reasons := schema.Reasons(cmp.Or(own, refused[task.Role])); len(reasons) > 0 {
				d.keep(contract, pause{reasons: reasons, passing: has(reasons, schema.RunActive)})
				continue
			}
			shared.Runs = append(shared.Runs, expected(task))
		}
		d.start = append(d.start, task)
	}
}

// expected stands for a run that is about to start.
func expected(task Task) *campaign.Run {
	return &campaign.Run{RunStart: campaign.RunStart{Role: task.Role}, RunResult: campaign.RunResult{Outcome: campaign.Running}}
}

func has(reasons []schema.Reason, code schema.Code) bool {
	return slices.ContainsFunc(reasons, func(r schema.Reason) bool { return r.Code == code })
}
