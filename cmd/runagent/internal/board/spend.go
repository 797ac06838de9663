package board

import (
	"cmp"
	"slices"

	"github.com/runagent/runagent/campaign"
)

// share is what one role or contract cost. Width is in percent of the dearest.
type share struct {
	Name  string
	Spend campaign.Spend
	Width float64
}

type spend struct {
	Total  campaign.Spend
	Runs   int
	Budget float64
	// Used is the percentage of the budget that stated costs make up.
	Used             float64
	Roles, Contracts []share
	// Others says that more contracts ran than are listed.
	Others bool
	// Damaged counts the contracts whose runs are missing from the sums.
	Damaged int
}

// shownShares bounds the dearest contracts; the table of contracts has every one's cost.
const shownShares = 5

func spendOf(s *snapshot) any {
	view := spend{Budget: s.c.Config.BudgetUSD}
	var all []*campaign.Run
	roles, contracts := map[string][]*campaign.Run{}, map[string][]*campaign.Run{}
	for _, k := range s.everything() {
		if k.Damaged {
			view.Damaged++
		}
		for _, run := range k.counted {
			all = append(all, run)
			roles[run.Role] = append(roles[run.Role], run)
			contracts[k.ID] = k.counted
		}
	}
	view.Total, view.Runs = campaign.SpendOf(all), len(all)
	view.Used = percent(view.Total.USD, view.Budget)
	view.Roles, view.Contracts = shares(roles), shares(contracts)[:min(len(contracts), shownShares)]
	view.Others = len(contracts) > shownShares
	return view
}

func shares(groups map[string][]*campaign.Run) (all []share) {
	for name, runs := range groups {
		all = append(all, share{Name: name, Spend: campaign.SpendOf(runs)})
	}
	slices.SortFunc(all, func(a, b share) int {
		return cmp.Or(cmp.Compare(b.Spend.USD, a.Spend.USD), cmp.Compare(b.Spend.Unknown, a.Spend.Unknown), cmp.Compare(a.Name, b.Name))
	})
	for i := range all {
		all[i].Width = percent(all[i].Spend.USD, all[0].Spend.USD)
	}
	return all
}
