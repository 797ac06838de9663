package board

import (
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// choices are the buttons that make sense for a contract now. They decide nothing: each operation has its own refusals.
type choices struct {
	Accept, CarryOn, Rebase, Tell, Judge, Revert bool
	// CampaignBudget says that a budget holds the contract up, and that the campaign has one.
	CampaignBudget bool
	// Launch is the role whose run is the next step, where only a person may start that.
	Launch string
	// Land is the label of the button that promotes or offers, or "".
	Land string
	// Stuck is why the board could not take the contract further.
	Stuck []schema.Reason
}

func (a *Actions) choicesOn(c *campaign.Campaign, d detail) *choices {
	s := d.State
	if !d.Open() {
		return &choices{Revert: s.Promotion != nil && d.RevertedBy == nil}
	} else if s.Stage() == campaign.Proposed {
		return &choices{Accept: true}
	}
	idle := d.Phase != working
	lands := schedule.Lands(d.Action)
	canRun := idle && !lands && d.Phase != waiting && d.Reason.Code != schema.BudgetSpent
	needsRebase := func(condition promotion.Condition) bool {
		return slices.ContainsFunc(condition.Reasons, func(r schema.Reason) bool { return r.Remedy == remedy.KindRebase })
	}
	offered := choices{
		CarryOn: canRun && d.step.Automatic && !schedule.Driven(c, d.ID),
		Rebase:  idle && (d.Reason.Remedy == remedy.KindRebase || slices.ContainsFunc(d.Gate, needsRebase)),
		Tell:    s.Pull == nil,
		Judge:   d.snap != nil,
		Stuck:   a.stuckOn(c, d.contract),
	}
	offered.CampaignBudget = d.Reason.Code == schema.BudgetSpent && c.Config.BudgetUSD > 0
	if canRun && !d.step.Automatic && s.Pull == nil && !a.hasErrand(d.ID) {
		offered.Launch = d.step.Role
	}
	if lands && state.LandsByPull(s, c.Config) {
		offered.Land = "Offer as a pull request"
	} else if lands {
		offered.Land = "Promote"
	}
	return &offered
}
