package state

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// Spend is what some runs cost.
type Spend struct {
	// USD sums the costs that were stated.
	USD float64 `json:"usd"`
	// Unknown counts the runs that stated none, live ones included.
	Unknown int `json:"unknown"`
}

// SpendOf adds up the runs.
func SpendOf(runs []*Run) (spend Spend) {
	for _, run := range runs {
		if run.CostUSD == nil {
			spend.Unknown++
		} else {
			spend.USD += *run.CostUSD
		}
	}
	spend.USD = rounded(spend.USD)
	return spend
}

// String never shows an unknown cost as zero.
func (s Spend) String() string {
	switch {
	case s.Unknown == 0:
		return dollars(s.USD)
	case s.USD == 0:
		return "unknown"
	}
	return fmt.Sprintf("%s + %d unknown", dollars(s.USD), s.Unknown)
}

func dollars(usd float64) string {
	if usd > 0 && usd < 0.01 {
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

// rounded keeps ten runs of 0.1 from leaving a crumb of a budget of 1.
func rounded(usd float64) float64 { return math.Round(usd*1e9) / 1e9 }

// Budget is a cap that several runs share.
type Budget struct {
	// Contract is the contract that has the cap, or "" for the campaign.
	Contract string
	// USD is the cap; 0 is none.
	USD  float64
	Runs []*Run
}

// Allowance returns what one more run of the role may cost, or +Inf. A live run, and one that
// stated no cost, count as much as their role's budget_usd or else as its dearest run. A refusal
// with the code [schema.RunActive] lasts only until live runs end.
func (b Budget) Allowance(cfg config.Config, role string) (float64, error) {
	if b.USD == 0 {
		return math.Inf(1), nil
	}
	dearest := map[string]float64{}
	for _, run := range b.Runs {
		if run.CostUSD != nil {
			dearest[run.Role] = max(dearest[run.Role], *run.CostUSD)
		}
	}
	estimate := func(role string) (float64, bool) {
		if limit := cfg.Roles[role].BudgetUSD; limit > 0 {
			return limit, true
		}
		usd, known := dearest[role]
		return usd, known
	}
	var spent, reserved float64
	for _, run := range b.Runs {
		usd, known := estimate(run.Role)
		switch {
		case run.CostUSD != nil:
			spent += *run.CostUSD
		case run.Outcome == Running && known:
			reserved += usd
		case run.Outcome == Running:
			reserved += b.USD
		case run.RateLimited || run.Unauthorized: // The provider turned it away.
		case known:
			spent += usd
		case run.Outcome == Complete:
			return 0, schema.Refuse(schema.Because(schema.BudgetSpent, cfg.EditCommand(),
				"the cost of run %s is unknown, so %s cannot be kept: "+
					"give the role %s a budget_usd, at which its runs then count", run.ID, b, run.Role))
		}
	}
	left := rounded(b.USD - spent - reserved)
	switch expected, _ := estimate(role); {
	case rounded(b.USD-spent) <= 0:
		// As much again as the budget was.
		raised := strconv.FormatFloat(math.Ceil(rounded((spent+b.USD)*100))/100, 'f', -1, 64)
		next := cfg.EditCommand()
		if b.Contract != "" {
			next = remedy.Command("runagent", "contract", "budget", b.Contract, raised)
		}
		ended := slices.DeleteFunc(slices.Clone(b.Runs), func(r *Run) bool { return r.Outcome == Running })
		return 0, schema.Refuse(schema.Because(schema.BudgetSpent, next,
			"%s is spent (cost so far: %s): raise it to go on, such as to %s", b, SpendOf(ended), raised))
	case reserved > 0 && (left <= 0 || left < expected):
		return 0, schema.Refuse(
			schema.Because(schema.BudgetSpent, "runagent status", "live runs may use up what is left of %s", b),
			schema.Because(schema.RunActive, "runagent status", "wait for a run to end, or give roles a smaller budget_usd"))
	}
	return left, nil
}

func (b Budget) String() string {
	if b.Contract == "" {
		return "the campaign's budget_usd of " + dollars(b.USD)
	}
	return "the contract's budget_usd of " + dollars(b.USD)
}

// Budget is the contract's own.
func (s *State) Budget() Budget {
	return Budget{Contract: s.ID, USD: cmp.Or(s.budgetUSD, s.Contract.BudgetUSD), Runs: s.Runs}
}
