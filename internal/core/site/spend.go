package site

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// reportedCost is what a run without an outcome has cost so far.
type reportedCost struct {
	USD       *float64 `json:"usd"`
	Estimated bool     `json:"estimated,omitempty"`
}

// costFile holds what a live run has reported.
func (c *Site) costFile(run string) string { return c.Runtime("cost", run) }

// ReportCost notes what a live run has cost so far. Other runs' budgets count it, and the run keeps
// it if it ends without a cost, as when its launcher dies.
func (c *Site) ReportCost(run string, usd float64, estimated bool) error {
	data, err := json.Marshal(reportedCost{&usd, estimated})
	if err != nil {
		return err
	}
	return disk.WriteFile(c.costFile(run), data)
}

// AddReportedCost gives a result that has no cost the one that its run reported, if any.
func (c *Site) AddReportedCost(run string, result *state.RunResult) {
	if result.CostUSD != nil {
		return
	}
	var cost reportedCost
	if data, err := os.ReadFile(c.costFile(run)); err == nil && json.Unmarshal(data, &cost) == nil && cost.USD != nil && *cost.USD >= 0 {
		result.CostUSD, result.CostEstimated = cost.USD, cost.Estimated
	}
}

// SharedBudget is the campaign's, with what the runs that have no outcome have reported.
func (c *Site) SharedBudget() (state.Budget, error) {
	shared := state.Budget{USD: c.Config.BudgetUSD}
	if shared.USD == 0 {
		return shared, nil
	}
	runs, _, err := c.runs.update(c, func(run *state.Run) *state.Run { return run })
	shared.Runs = c.WithReportedCosts(runs)
	return shared, err
}

// WithReportedCosts returns the runs, with a copy of each that has no outcome, which has the cost that it has reported.
func (c *Site) WithReportedCosts(runs []*state.Run) []*state.Run {
	counted := slices.Clone(runs)
	for i, run := range runs {
		if run.CostUSD == nil && run.Ended.IsZero() {
			counted[i] = new(*run)
			c.AddReportedCost(run.ID, &counted[i].RunResult)
		}
	}
	return counted
}

// Overspent reports whether all runs together, with what the live ones have reported, have passed the campaign's budget
// as cfg has it. That may be newer than the site's own, which must have a budget too.
func (c *Site) Overspent(cfg config.Config) (bool, error) {
	shared, err := c.SharedBudget()
	shared.USD = cfg.BudgetUSD
	return err == nil && state.Overspent(shared, cfg), err
}

// RunLock is held by a run's launcher for as long as it lives.
func (c *Site) RunLock(run string) string { return c.Runtime("locks", "runs", run) }
