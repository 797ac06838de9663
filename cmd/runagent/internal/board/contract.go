package board

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/schedule"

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

	standing
}

// Loose reports whether this only holds the runs without a contract.
func (c *contract) Loose() bool { return c.ID == looseID }

// Open reports whether the contract has a next step.
func (c *contract) Open() bool { return !c.Damaged && !c.Loose() && !c.State.Closed() }

// DependsOn lists the contracts that must land first.
func (c *contract) DependsOn() []string { return c.State.Contract.DependsOn }

// Doing says in a few words how the contract stands.
func (c *contract) Doing() string {
	switch {
	case c.Damaged:
		return "damaged"
	case c.read.Dead != nil:
		return "abandoned"
	case c.Phase == working && len(c.State.Live()) == 0:
		return "checking"
	case c.Phase == working:
		return c.State.Live()[0].Role + " is working"
	case c.Action == campaign.ToClose:
		return "reviewed"
	case c.Open() && c.State.Stage() != campaign.Accepted || c.State.Stage() == campaign.Closed:
		return string(c.State.Stage())
	case c.awaitsLanding():
		return "ready to land"
	case c.Phase == ready:
		return "ready to " + string(c.Action)
	}
	return c.Phase.Label()
}

// awaitsLanding reports whether only a person's yes is left.
func (c *contract) awaitsLanding() bool {
	return c.Reason.Code == schema.ManualStartRequired && schedule.Lands(c.Action)
}

// Cause is the code of its reason, in other words where that would mislead.
func (c *contract) Cause() string {
	if c.Reason.Code == schema.VerdictRejected && c.Action == campaign.ToDecide {
		return "escalated"
	}
	if c.awaitsLanding() {
		return c.Doing()
	}
	return string(c.Reason.Code)
}

// Words are what the filter searches, in lower case.
func (c *contract) Words() string {
	words := []string{c.ID, c.Doing(), c.Phase.Label(), string(c.Action), c.Cause(), clip(200, c.State.Contract.Goal)}
	if !c.Damaged {
		words = append(words, string(c.State.Stage()))
	}
	if c.Open() {
		for _, reason := range c.State.LackOfEvidence(c.State.Recorded()) { // Another cause may come before a failed check.
			words = append(words, string(reason.Code))
		}
	}
	return strings.ToLower(strings.Join(words, " "))
}

// describe says how a contract stands. It returns known, which may be nil, if that still holds.
func describe(now standing, known *contract) *contract {
	if known != nil && known.same(now) {
		return known
	}
	read := now.read
	shown := &contract{ID: cmp.Or(read.ID, looseID), State: read.State, Damaged: read.State == nil, Spend: campaign.SpendOf(now.counted), standing: now}
	if shown.Damaged {
		shown.State = &campaign.State{ID: read.ID}
	}
	if now.step != nil {
		shown.Action = now.step.Action
		shown.Reason = now.step.Reason
	}
	switch {
	case read.Err != nil:
		shown.Phase = person
	case shown.State.Stage() == campaign.Promoted:
		shown.Phase = promoted
	case shown.State.Closed():
		shown.Phase = cancelled
	case shown.Loose():
		if len(shown.State.Live()) > len(read.Dead) {
			shown.Phase = working
		}
	case read.Dead != nil:
		shown.Phase = person
		shown.Reason = schema.Because(schema.Abandoned, campaign.Command("runagent", "status", read.ID),
			"the launcher of run %s died: this closes the run and keeps its work", read.Dead[0])
	case now.checking:
		shown.Phase = working
		if len(shown.State.Live()) == 0 {
			shown.Reason = schema.Reason{} // What it lacks is being worked out.
		}
	case now.step.NeedsPerson:
		shown.Phase = person
	case len(shown.State.Live()) > 0:
		shown.Phase = working
	case now.step.Action.Waits():
		shown.Phase = waiting
	default:
		shown.Phase = ready
	}
	return shown
}

// run is a run as the page shows it.
type run struct {
	*campaign.Run
	// Outcome is "abandoned" for a run whose launcher died.
	Outcome campaign.Outcome
	Until   time.Time
}

func (c *contract) runs(now time.Time) (runs []run) {
	for _, r := range c.counted {
		shown := run{r, r.Outcome, r.Ended}
		if slices.Contains(c.read.Dead, r.ID) {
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
	return campaign.Spend{USD: *r.CostUSD, Estimated: r.CostEstimated}.String()
}
