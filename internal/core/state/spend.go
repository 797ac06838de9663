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
	// USD sums the costs that were stated or estimated.
	USD float64 `json:"usd"`
	// Unknown counts the runs that stated none, live ones included.
	Unknown int `json:"unknown"`
	// Estimated says that some of USD comes from the configuration's `prices`.
	Estimated bool `json:"estimated,omitempty"`
}

// SpendOf adds up the runs.
func SpendOf(runs []*Run) (spend Spend) {
	for _, run := range runs {
		if run.CostUSD == nil {
			spend.Unknown++
		} else {
			spend.USD += *run.CostUSD
			spend.Estimated = spend.Estimated || run.CostEstimated
		}
	}
	spend.USD = rounded(spend.USD)
	return spend
}

// String never shows an unknown cost as zero, nor an estimate as a fact.
func (s Spend) String() string {
	known := dollars(s.USD)
	if s.Estimated {
		known += " (estimated)"
	}
	switch {
	case s.Unknown == 0:
		return known
	case s.USD == 0:
		return "unknown"
	}
	return fmt.Sprintf("%s + %d unknown", known, s.Unknown)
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

// usage is how much of a budget is taken.
type usage struct {
	// spent is that of the runs that have ended. Live ones have reported some, and may take reserved in all.
	spent, reported, reserved float64
	// uncounted is the first complete run for whose cost there is no figure.
	uncounted *Run
	// expected is, by role, what a run counts as while its cost is not known.
	expected map[string]float64
}

func (b Budget) usage(cfg config.Config) usage {
	u := usage{expected: map[string]float64{}}
	for _, run := range b.Runs {
		if run.CostUSD != nil && run.Outcome != Running {
			u.expected[run.Role] = max(u.expected[run.Role], *run.CostUSD)
		}
	}
	for name, role := range cfg.Roles {
		if role.BudgetUSD > 0 {
			u.expected[name] = role.BudgetUSD
		}
	}
	for _, run := range b.Runs {
		usd, known := u.expected[run.Role]
		switch {
		case run.Outcome == Running:
			if !known {
				usd = b.USD
			}
			reported := *cmp.Or(run.CostUSD, new(0.0))
			u.reported += reported
			u.reserved += max(usd, reported)
		case run.CostUSD != nil:
			u.spent += *run.CostUSD
		case run.Tokens == nil && !run.Changed && (run.RateLimited || run.Unauthorized || run.Unavailable || run.Exhausted):
			// The provider turned it away before it had used anything.
		case known:
			u.spent += usd
		case run.Outcome == Complete:
			u.uncounted = cmp.Or(u.uncounted, run)
		}
	}
	return u
}

// Overspent reports whether the runs have passed the budget. A live one counts with its CostUSD so far.
func Overspent(b Budget, cfg config.Config) bool {
	u := b.usage(cfg)
	return b.USD > 0 && rounded(u.spent+u.reported) > b.USD
}

// Allowance returns what one more run of the role may cost, or +Inf. A live run, and one that
// stated no cost, count as much as their role's budget_usd or else as its dearest run, and a live
// run no less than its CostUSD so far. A refusal with the code [schema.RunActive] lasts only until live runs end.
func (b Budget) Allowance(cfg config.Config, role string) (float64, error) {
	if b.USD == 0 {
		return math.Inf(1), nil
	}
	u := b.usage(cfg)
	if run := u.uncounted; run != nil {
		return 0, schema.Refuse(schema.Because(schema.BudgetSpent, cfg.EditCommand(),
			"the cost of run %s is unknown, so %s cannot be kept: "+
				"give the role %s a budget_usd, at which its runs then count", run.ID, b, run.Role))
	}
	spent, reserved := u.spent, u.reserved
	left := rounded(b.USD - spent - reserved)
	switch expected := u.expected[role]; {
	case rounded(b.USD-spent) <= 0:
		// As much again as the budget was.
		raised := strconv.FormatFloat(math.Ceil(rounded((spent+u.reported+b.USD)*100))/100, 'f', -1, 64)
		next := config.BudgetCommand(cfg, raised)
		if b.Contract != "" {
			next = remedy.Command("runagent", "contract", "budget", b.Contract, raised)
		}
		ended := slices.DeleteFunc(slices.Clone(b.Runs), func(r *Run) bool { return r.Outcome == Running })
		cost := SpendOf(ended)
		counted := ""
		if rounded(spent) > cost.USD {
			counted = ", which counts as " + dollars(spent)
		}
		return 0, schema.Refuse(schema.Because(schema.BudgetSpent, next,
			"%s is spent (cost so far: %s%s): raise it to go on, such as to %s", b, cost, counted, raised))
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
