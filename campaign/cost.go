package campaign

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// reportedCost is what a run without an outcome has cost so far.
type reportedCost struct {
	USD       *float64 `json:"usd"`
	Estimated bool     `json:"estimated,omitempty"`
}

func (c *Campaign) costFile(run string) string { return c.site.Runtime("cost", run) }

// ReportCost notes what a live run has cost so far. Other runs' budgets count it, and the run keeps
// it if it ends without a cost, as when its launcher dies.
func (c *Campaign) ReportCost(run string, usd float64, estimated bool) error {
	data, err := json.Marshal(reportedCost{&usd, estimated})
	if err != nil {
		return err
	}
	return disk.WriteFile(c.costFile(run), data)
}

// addReportedCost gives a result that has no cost the one that its run reported, if any.
func (c *Campaign) addReportedCost(run string, result *RunResult) {
	if result.CostUSD != nil {
		return
	}
	var cost reportedCost
	if data, err := os.ReadFile(c.costFile(run)); err == nil && json.Unmarshal(data, &cost) == nil && cost.USD != nil && *cost.USD >= 0 {
		result.CostUSD, result.CostEstimated = cost.USD, cost.Estimated
	}
}

// sharedBudget is the campaign's, with what the runs that have no outcome have reported.
func (c *Campaign) sharedBudget() (Budget, error) {
	shared := Budget{USD: c.Config.BudgetUSD}
	if shared.USD == 0 {
		return shared, nil
	}
	runs, err := c.allRuns()
	shared.Runs = slices.Clone(runs)
	for i, run := range runs {
		if run.CostUSD == nil && run.Ended.IsZero() {
			shared.Runs[i] = new(*run)
			c.addReportedCost(run.ID, &shared.Runs[i].RunResult)
		}
	}
	return shared, err
}

// Overspent reports whether all runs together, with what the live ones have reported, have passed the campaign's budget.
func (c *Campaign) Overspent() (bool, error) {
	shared, err := c.sharedBudget()
	return err == nil && state.Overspent(shared, c.Config), err
}
