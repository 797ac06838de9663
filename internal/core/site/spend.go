package site

import (
	"encoding/json"
	"os"
	"slices"
	"sync"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// reportedCost is what a run without an outcome has cost so far.
type reportedCost struct {
	USD       *float64 `json:"usd"`
	Estimated bool     `json:"estimated,omitempty"`
}

// CostFile holds what a live run has reported.
func (c *Site) CostFile(run string) string { return c.Runtime("cost", run) }

// ReportCost notes what a live run has cost so far. Other runs' budgets count it, and the run keeps
// it if it ends without a cost, as when its launcher dies.
func (c *Site) ReportCost(run string, usd float64, estimated bool) error {
	data, err := json.Marshal(reportedCost{&usd, estimated})
	if err != nil {
		return err
	}
	return disk.WriteFile(c.CostFile(run), data)
}

// AddReportedCost gives a result that has no cost the one that its run reported, if any.
func (c *Site) AddReportedCost(run string, result *state.RunResult) {
	if result.CostUSD != nil {
		return
	}
	var cost reportedCost
	if data, err := os.ReadFile(c.CostFile(run)); err == nil && json.Unmarshal(data, &cost) == nil && cost.USD != nil && *cost.USD >= 0 {
		result.CostUSD, result.CostEstimated = cost.USD, cost.Estimated
	}
}

// SharedBudget is the campaign's, with what the runs that have no outcome have reported.
func (c *Site) SharedBudget() (state.Budget, error) {
	shared := state.Budget{USD: c.Config.BudgetUSD}
	if shared.USD == 0 {
		return shared, nil
	}
	runs, err := c.Runs()
	shared.Runs = slices.Clone(runs)
	for i, run := range runs {
		if run.CostUSD == nil && run.Ended.IsZero() {
			shared.Runs[i] = new(*run)
			c.AddReportedCost(run.ID, &shared.Runs[i].RunResult)
		}
	}
	return shared, err
}

// Overspent reports whether all runs together, with what the live ones have reported, have passed the campaign's budget.
func (c *Site) Overspent() (bool, error) {
	shared, err := c.SharedBudget()
	return err == nil && state.Overspent(shared, *c.Config), err
}

// RunLock is held by a run's launcher for as long as it lives.
func (c *Site) RunLock(run string) string { return c.Runtime("locks", "runs", run) }

// runCache spares reading the contracts whose records have not grown.
type runCache struct {
	sync.Mutex
	byContract map[string]sizedRuns
}

// sizedRuns are a contract's runs when its records had this size.
type sizedRuns struct {
	size int64
	runs []*state.Run
}

// Runs returns those of all contracts, and those without one. It reads again only the streams that grew.
// A run whose launcher died counts as ended.
func (c *Site) Runs() ([]*state.Run, error) {
	sizes, err := c.Sizes()
	if err != nil {
		return nil, err
	}
	sizes[""] = c.Size("")
	c.runs.Lock()
	defer c.runs.Unlock()
	if c.runs.byContract == nil {
		c.runs.byContract = map[string]sizedRuns{}
	}
	var all []*state.Run
	for id, size := range sizes {
		if c.runs.byContract[id].size != size {
			s, err := c.Fold(id)
			if err != nil {
				return nil, err
			}
			c.runs.byContract[id] = sizedRuns{size, s.Runs}
		}
		for _, run := range c.runs.byContract[id].runs {
			if run.Outcome == state.Running && !disk.Held(c.RunLock(run.ID)) {
				run = &state.Run{RunStart: run.RunStart, RunResult: state.RunResult{Outcome: state.Incomplete}}
			}
			all = append(all, run)
		}
	}
	return all, nil
}
