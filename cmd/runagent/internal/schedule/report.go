package schedule

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// Watcher follows a drive. Any text that it gets may be an agent's.
type Watcher interface {
	// Started is told of each run once it is reserved.
	Started(task Task, run string)
	Ended(Ended)
	// Still is told once why a contract needs a person, or waits out an outage.
	Still(Remaining)
	Warn(error)
	// Show is called about twice a second.
	Show(Table)
}

// Ended is a task that is over. Run is nil unless it was a launch.
type Ended struct {
	Task
	Run     *campaign.Run
	Took    time.Duration
	Reasons []schema.Reason
	// Offer is the contract's now, if it has one.
	Offer *campaign.Offer
	// Verdict is the run's last, if it gave one.
	Verdict *campaign.Verdict
}

// Table is the drive at one moment.
type Table struct {
	Rows                      []Row
	Promoted, Waiting, Person int
	// Spend is the whole campaign's, or that of the only contracts that are driven, live runs left out.
	Spend campaign.Spend
}

// Row is a task under way.
type Row struct {
	Task
	Started time.Time
	CostUSD *float64
	// CostEstimated says that CostUSD comes from the configuration's prices.
	CostEstimated bool
	// Doing is the last thing that it did.
	Doing string
	// runs counts those that it has started. A direction makes a second.
	runs int
	// usedTool is when its agent last called a tool, which takes an answer from its provider.
	usedTool time.Time
}

// Remaining is an open contract, and why it is not promoted.
type Remaining struct {
	Contract    string          `json:"contract"`
	Action      campaign.Action `json:"action"`
	NeedsPerson bool            `json:"needs_person"`
	Reasons     []schema.Reason `json:"reasons"`
}

// Report is what a drive did and left.
type Report struct {
	// Tasks are what a preview would start.
	Tasks []Task `json:"tasks,omitzero"`
	// Promoted and Launched, a count of runs, are this drive's own; Spend is the whole campaign's.
	Promoted  []string       `json:"promoted"`
	Launched  int            `json:"launched"`
	Spend     campaign.Spend `json:"spend"`
	Remaining []Remaining    `json:"remaining"`
}

func (d *driver) progress(row *Row, e launch.Event) {
	row.CostUSD = cmp.Or(e.CostUSD, row.CostUSD)
	switch e.Kind {
	case "start":
		row.runs++
		d.Watcher.Started(row.Task, e.Run)
	case "cost", "estimate":
		row.CostEstimated = e.Kind == "estimate"
	case "note":
		if !d.noted[e.Text] { // Every contract's promotion may say the same.
			d.noted[e.Text] = true
			d.Watcher.Warn(errors.New(e.Text))
		}
	case "trouble":
		if row.Doing = ""; e.Text != "" {
			row.Doing = "its provider is failing: " + e.Text
		}
	case "text", "tool", "denied", "error", "quiet", "check":
		row.Doing = e.Text
		if e.Kind == "tool" {
			row.usedTool = time.Now()
		}
	}
}

func (d *driver) show(next decision) {
	table := Table{Promoted: len(d.report.Promoted), Waiting: len(d.open()) - len(d.running), Spend: campaign.SpendOf(d.runs(nil))}
	if d.Only != nil {
		var runs []*campaign.Run
		for _, id := range d.Only {
			if contract := d.Contract(id); contract != nil && contract.State != nil {
				runs = append(runs, contract.State.Runs...)
			}
		}
		table.Spend = campaign.SpendOf(runs)
	}
	for _, still := range next.still {
		if still.person {
			table.Person, table.Waiting = table.Person+1, table.Waiting-1
		}
	}
	for _, row := range d.rows {
		table.Rows = append(table.Rows, *row)
	}
	slices.SortFunc(table.Rows, func(a, b Row) int { return cmp.Compare(a.Contract, b.Contract) })
	d.Watcher.Show(table)
}

// conclude lists the open contracts, those that need a person first, and refuses for each that
// was accepted, unless it is a review with its verdict.
func (d *driver) conclude(last decision) error {
	known := map[string]standing{}
	for _, still := range last.still {
		known[still.ID] = still
	}
	var first, rest []Remaining
	for _, contract := range d.open() {
		if still, ok := known[contract.ID]; still.person {
			first = append(first, Remaining{contract.ID, contract.Step.Action, true, still.reasons})
		} else if ok {
			rest = append(rest, Remaining{contract.ID, contract.Step.Action, false, still.reasons})
		} else {
			reason := remedy.Run("runagent drive").For(contract.Step.Reason)
			if d.Only != nil {
				reason.Next = call.CarryOn(contract.ID)
			}
			rest = append(rest, Remaining{contract.ID, contract.Step.Action, false, []schema.Reason{reason}})
		}
	}
	d.report.Spend, d.report.Remaining = campaign.SpendOf(d.runs(nil)), append(append(d.report.Remaining, first...), rest...)
	var reasons []schema.Reason
	for _, left := range d.report.Remaining {
		for _, reason := range left.Reasons {
			reason.Message = left.Contract + ": " + reason.Message
			if left.Action != campaign.ToAccept && left.Action != campaign.ToClose {
				reasons = append(reasons, reason)
			}
		}
	}
	return schema.Refuse(reasons...)
}
