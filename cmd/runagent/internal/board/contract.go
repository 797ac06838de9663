package board

import (
	"context"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

// phase is a contract's state, with the accepted ones told apart by their next step.
// It is also the class that gives a colour and a shape.
type phase string

const (
	person    phase = "person"
	working   phase = "working"
	ready     phase = "ready"
	waiting   phase = "waiting"
	promoted  phase = "promoted"
	cancelled phase = "cancelled"
)

// phases are in the order of their interest.
var phases = []phase{person, working, ready, waiting, promoted, cancelled}

// Label is the phase in words.
func (p phase) Label() string {
	switch p {
	case person:
		return "needs a person"
	case ready:
		return "can go on"
	}
	return string(p)
}

// looseID stands for the runs without a contract. No contract can have it.
const looseID = "(no contract)"

// contract is one contract as last read. The State of a damaged one is empty.
type contract struct {
	ID      string
	State   *campaign.State
	Damaged bool
	Phase   phase
	Action  campaign.Action
	// Reason says why an open contract is not promoted, and gives the command for its next step.
	Reason schema.Reason
	Spend  campaign.Spend

	size    int64
	planned time.Time
	// dead are the runs that have no outcome and no launcher.
	dead []string
}

// Loose reports whether this only holds the runs without a contract.
func (k *contract) Loose() bool { return k.ID == looseID }

// Open reports whether the contract has a next step.
func (k *contract) Open() bool { return !k.Damaged && !k.Loose() && !k.State.Closed() }

// DependsOn lists the contracts that must land first.
func (k *contract) DependsOn() []string { return k.State.Contract.DependsOn }

// Doing says in a few words how the contract stands.
func (k *contract) Doing() string {
	switch {
	case k.Damaged:
		return "damaged"
	case k.dead != nil:
		return "abandoned"
	case k.Phase == working:
		return k.State.Live()[0].Role + " is working"
	case k.Action == campaign.ToClose:
		return "reviewed"
	case k.Open() && k.State.Stage() != campaign.Accepted || k.State.Stage() == campaign.Closed:
		return string(k.State.Stage())
	case k.Phase == ready:
		return "ready to " + string(k.Action)
	}
	return k.Phase.Label()
}

// ages reports whether the step can change with no new record: a handoff grows stale, a rate
// limit ends, a person commits what a dependency awaits.
func (k *contract) ages() bool {
	role, _ := k.State.Parked()
	return k.Action == campaign.ToPromote || k.Action == campaign.ToDecide || role != ""
}

// plan returns a copy with the step that `runagent status` would give.
func (k *contract) plan(ctx context.Context, s *snapshot) *contract {
	next := *k
	next.planned = s.Now
	status, err := s.c.StatusOf(ctx, k.State)
	if err != nil {
		next.Phase, next.Action, next.Reason = person, campaign.ToDecide, schema.Reasons(err)[0]
		return &next
	}
	step := status.Step
	next.Action, next.Reason = step.Action, step.Reason
	switch role, until := k.State.Parked(); {
	case k.dead != nil:
		next.Phase, next.Reason = person, schema.Because(schema.Abandoned, campaign.Command("runagent", "status", k.ID),
			"the launcher of run %s died: this closes the run and keeps its work", k.dead[0])
	case step.NeedsPerson:
		next.Phase = person
	case len(k.State.Live()) > 0:
		next.Phase = working
	case step.Action.Waits():
		next.Phase = waiting
	case role != "" && role == step.Role && until.After(s.Now):
		next.Phase, next.Reason.Message = waiting, "the role "+role+" met a rate limit, and waits until "+stamp(until)
	default:
		next.Phase = ready
	}
	return &next
}

// run is a run as the page shows it.
type run struct {
	*campaign.Run
	// Outcome is "abandoned" for a run whose launcher died.
	Outcome campaign.Outcome
	Until   time.Time
}

func (k *contract) runs(now time.Time) (runs []run) {
	for _, r := range k.State.Runs {
		shown := run{r, r.Outcome, r.Ended}
		if slices.Contains(k.dead, r.ID) {
			shown.Outcome, shown.Until = campaign.Outcome(schema.Abandoned), r.Started
		} else if r.Outcome == campaign.Running {
			shown.Until = now
		}
		if shown.Until.Before(r.Started) { // The clock was set back.
			shown.Until = r.Started
		}
		runs = append(runs, shown)
	}
	return runs
}

// Took is the run's length so far.
func (r run) Took() string {
	switch took := r.Until.Sub(r.Started); {
	case r.Outcome == campaign.Outcome(schema.Abandoned):
		return "length unknown"
	case took < 10*time.Second:
		return took.Round(100 * time.Millisecond).String()
	default:
		return took.Round(time.Second).String()
	}
}

// Cost is never zero for a run that stated none.
func (r run) Cost() string {
	if r.CostUSD == nil {
		return "cost unknown"
	}
	return dollars(*r.CostUSD)
}
