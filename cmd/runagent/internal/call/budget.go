package call

import (
	"context"
	"fmt"
	"math"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// budget changes what a contract's runs may cost, and nothing that a check or a verdict is about.
func (s Session) budget(ctx context.Context, id string, usd float64) error {
	if err := s.By.May(roles.Amend); err != nil {
		return err
	}
	if err := requireDollars(usd, "runagent contract budget --help"); err != nil {
		return err
	}
	return site.Of(s.Campaign).Update(ctx, id, func(now *state.State) (state.Record, error) {
		return state.BudgetedRecord{By: s.By, BudgetUSD: usd}, schema.Refuse(state.RequireOpen(now)...)
	})
}

// SetCampaignBudget changes what all runs together may cost. The notes say what else that means.
func (p Person) SetCampaignBudget(usd float64) (notes []string, err error) {
	if err := requireDollars(usd, "runagent budget --help"); err != nil {
		return nil, err
	}
	file, err := config.SetBudget(p.Campaign.Config, usd)
	if err != nil {
		return nil, err
	}
	notes = []string{"the budget stands in " + file + ", which runagent does not commit"}
	// A contract that cannot be read only goes without its note.
	open, _ := site.Of(p.Campaign).Unclosed("", func(*state.State) bool { return true })
	for _, s := range open {
		for _, run := range s.Live() {
			notes = append(notes, fmt.Sprintf("run %s keeps the allowance that it began with; `%s` ends it and keeps its work",
				run.ID, campaign.Command("runagent", "stop", run.ID)))
		}
		if s.Recorded().Integrated && usd != p.Campaign.Config.BudgetUSD {
			notes = append(notes, s.ID+" is integrated work, whose checks and review are about that file too")
		}
	}
	return notes, nil
}

// IsBudget reports whether an amount of dollars can be a budget.
func IsBudget(usd float64) bool { return usd > 0 && usd < math.Inf(1) }

func requireDollars(usd float64, help string) error {
	if IsBudget(usd) {
		return nil
	}
	return schema.Refuse(schema.Because(schema.InvalidInput, help, "a budget is a number of dollars that is more than 0, such as 5 or 2.50"))
}
