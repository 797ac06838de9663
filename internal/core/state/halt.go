package state

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// LongestWait is how long a provider is waited for before a person is told.
const LongestWait = 12 * time.Hour

// aboutRole starts each message about an outage.
const aboutRole = "the role "

// NeedsPerson reports whether waiting will not end the outage, or not soon.
func (o Outage) NeedsPerson() bool {
	return StopsRole(o.Last) || o.Until.Sub(o.First.Ended) > LongestWait
}

// Planned is a contract and its next step, which is nil if it is closed.
type Planned struct {
	State *State
	Step  *Step
}

// launches reports whether the step is a run that nothing but a budget or its provider can hold up.
func (p Planned) launches() bool {
	step, held := p.Step, p.State.held
	return step != nil && step.Role != "" && (step.Automatic || !step.NeedsPerson) && (len(held) == 0 || isHalt(held[0]))
}

func isHalt(held schema.Reason) bool {
	return held.Code == schema.BudgetSpent || held.Code == schema.AgentError && strings.HasPrefix(held.Message, aboutRole)
}

// Halt rewrites the steps that a spent budget, or a role that is parked or stopped, holds up now. runs are all
// the campaign's. Where that takes a person, the first contract asks for one and the others wait. What drive has
// recorded of such causes is dropped, so the steps follow from the runs and the configuration alone.
func Halt(cfg config.Config, runs []*Run, now time.Time, contracts ...Planned) {
	h := halts{cfg: cfg, now: now, runs: runs, outages: Outages(cfg, runs), budgets: map[string]error{}}
	asked := map[string]bool{}
	for _, contract := range contracts {
		if !contract.launches() {
			continue
		}
		s, step := contract.State, contract.Step
		if len(s.held) > 0 && step.Automatic {
			free := *s
			free.held = nil
			*step = *free.Next(cfg, nil, now)
		}
		switch reason, waits := h.of(s, step); {
		case reason.Code == "":
		case waits == "":
			*step = Step{Action: ToWait, Reason: reason}
		case asked[reason.Message]:
			reason.Message = "waits for " + waits
			*step = Step{Action: ToWait, Reason: reason}
		default:
			step.NeedsPerson, step.Reason = true, reason
			asked[reason.Message] = waits != ownBudget
		}
	}
}

const ownBudget = "a larger budget of its own"

// halts is what [Halt] knows of the whole campaign.
type halts struct {
	cfg     config.Config
	now     time.Time
	runs    []*Run
	outages map[string]Outage
	// budgets remembers, by role, the refusal of the campaign's budget.
	budgets map[string]error
}

// outage returns the one that holds a role up now. That of a stopped role lasts until a run tries again.
func (h halts) outage(role string) (Outage, bool) {
	o, found := h.outages[role]
	return o, found && o.Probe == nil && (StopsRole(o.Last) || h.now.Before(o.Until))
}

// of returns what holds a step up, or the zero reason. waits names what it takes, if that is a person's to give.
// A step that a fallback can take goes to that.
func (h halts) of(s *State, step *Step) (reason schema.Reason, waits string) {
	if o, down := h.outage(step.Role); down {
		fallbacks := Fallbacks(s, h.cfg, step.Action, step.Role)
		i := slices.IndexFunc(fallbacks, func(role string) bool {
			_, down := h.outage(role)
			return !down
		})
		state := "parked"
		if reason = o.Reason(); StopsRole(o.Last) {
			state = "stopped"
			reason.Message += ", and `runagent drive` tries again" // As the next command, it would be refused beside a drive that follows.
		}
		if i < 0 && o.NeedsPerson() {
			return reason, aboutRole + step.Role + ", which is " + state
		} else if i < 0 {
			return reason, ""
		}
		step.Reason.Message += fmt.Sprintf(" (the role %s is %s, and its fallback %s takes over)", step.Role, state, fallbacks[i])
		step.Role, step.Reason.Next = fallbacks[i], remedy.Command("runagent", "launch", "--role", fallbacks[i], "--contract", s.ID)
	}
	if _, known := h.budgets[step.Role]; !known {
		_, h.budgets[step.Role] = Budget{USD: h.cfg.BudgetUSD, Runs: h.runs}.Allowance(h.cfg, step.Role)
	}
	_, own := s.Budget().Allowance(h.cfg, step.Role)
	switch reasons := schema.Reasons(cmp.Or(own, h.budgets[step.Role])); {
	case len(reasons) == 0:
		return schema.Reason{}, ""
	case slices.ContainsFunc(reasons, func(r schema.Reason) bool { return r.Code == schema.RunActive }):
		return reasons[0], ""
	case own != nil:
		return reasons[0], ownBudget
	default:
		return reasons[0], "the campaign's budget_usd"
	}
}
