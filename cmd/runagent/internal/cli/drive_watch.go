package cli

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// driveWatcher prints a line for each thing that happens and, on a terminal, a live table below them.
type driveWatcher struct {
	p     *printer
	table *schedule.Table
	// drawn is the height of the table on the screen.
	drawn int
}

func taskName(task schedule.Task) string {
	if task.Role != "" {
		return fmt.Sprintf("%s (%s)", task.Action, task.Role)
	}
	return string(task.Action)
}

// above prints over the table.
func (w *driveWatcher) above(say func()) {
	w.erase()
	w.p.write(time.Now().Format(time.TimeOnly) + " ")
	say()
	w.draw()
}

func (w *driveWatcher) Started(task schedule.Task, run string) {
	w.above(func() { w.p.line("%s: %s started as run %s", bold.of("%s", task.Contract), taskName(task), run) })
}

func (w *driveWatcher) Ended(e schedule.Ended) {
	took := fmt.Sprintf("%.1f s", e.Took.Seconds())
	what := green.of("%s", map[campaign.Action]string{campaign.ToCheck: "checks passed", campaign.ToRebase: "rebased onto the tip", campaign.ToPromote: "promoted"}[e.Action])
	if e.Action == campaign.ToCheckMerge {
		what = green.of("merged, and promoted")
	}
	if e.Action == campaign.ToOffer && e.Offer != nil {
		what = green.of("is on offer:")
		for _, pull := range e.Offer.Pulls {
			what = green.of("%s %s", what.text, pull.URL)
		}
	}
	if e.Run != nil {
		what, took = green.of("run %s is %s", e.Run.ID, e.Run.Outcome), took+", "+runCost(e.Run)
		if e.Run.Outcome == campaign.Failed {
			what.text = "run " + e.Run.ID + " failed"
		}
	}
	if v := e.Verdict; v != nil && len(e.Reasons) == 0 {
		if what.text += fmt.Sprintf(", and says %s: %s", v.Verdict, headline(v.Reason)); v.Verdict != campaign.Approve {
			what.style = yellow
		}
	}
	if len(e.Reasons) > 0 && e.Run != nil {
		what = yellow.of("%s: %s", what.text, e.Reasons[0].Message)
		if why := e.Reasons[0]; why.Code == schema.ScopeViolation && len(why.Paths) > 0 {
			what = yellow.of("%s; the files: %s", what.text, state.SomeOf(evidence.Paths(why.Paths)))
		}
	} else if e.Action == schedule.Requeue {
		what = yellow.of("goes to the back of the queue: %s", e.Reasons[0].Message)
		if files := evidence.Paths(e.Reasons[0].Paths); len(files) > 0 {
			what = yellow.of("%s: %s", what.text, state.SomeOf(files))
		}
	} else if len(e.Reasons) > 0 {
		what = yellow.of("%s: %s", e.Action, e.Reasons[0].Message)
	}
	w.above(func() { w.p.line("%s: %s %s", bold.of("%s", e.Contract), what, dim.of("(%s)", took)) })
}

func (w *driveWatcher) Still(left schedule.Remaining) { w.above(func() { printStill(w.p, left) }) }

func printStill(p *printer, left schedule.Remaining) {
	if !left.NeedsPerson {
		p.line("%s: %s", bold.of("%s", left.Contract), left.Reasons[0].Message)
		return
	}
	p.line("%s: %s %s", bold.of("%s", left.Contract), red.of("needs a person:"), left.Reasons[0].Message)
	p.paths(left.Reasons[0])
	p.line("  %s %s", dim.of("next:"), left.Reasons[0].Next)
}

func (w *driveWatcher) Warn(err error) { w.above(func() { w.p.line("%s", yellow.of("%v", err)) }) }

func (w *driveWatcher) Show(table schedule.Table) {
	if w.p.terminal && os.Getenv("TERM") != "dumb" {
		w.table = &table
		w.erase()
		w.draw()
	}
}

func (w *driveWatcher) erase() {
	if w.drawn > 0 {
		w.p.write(fmt.Sprintf("\x1b[%dA\r\x1b[J", w.drawn))
	}
	w.drawn = 0
}

// draw turns wrapping off, so that each row is one line of the screen whatever it holds.
func (w *driveWatcher) draw() {
	t := w.table
	if t == nil {
		return
	}
	rows, width := t.Rows, len("CONTRACT")
	if _, height, err := term.GetSize(int(os.Stderr.Fd())); err == nil && height > 0 {
		rows = rows[:min(len(rows), max(height-4, 0))]
	}
	costWidth := len("$1000.00")
	for _, row := range rows {
		if width = max(width, len(row.Contract)); row.CostEstimated {
			costWidth = len("$100.00 (estimated)")
		}
	}
	w.p.write("\x1b[?7l\n")
	w.p.line("%s", dim.of("%-*s  %-20s %7s  %-*s %s", width, "CONTRACT", "STEP", "TIME", costWidth, "COST", "DOING"))
	for _, row := range rows {
		spent := ""
		if row.CostUSD != nil {
			spent = campaign.Spend{USD: *row.CostUSD, Estimated: row.CostEstimated}.String()
		} else if row.Role != "" {
			spent = "unknown"
		}
		w.p.line("%s  %s", bold.of("%-*s", width, row.Contract), plain.of("%-20s %7s  %-*s %s", taskName(row.Task),
			time.Since(row.Started).Round(time.Second), costWidth, spent, strings.Join(strings.Fields(fmt.Sprintf("%.200s", row.Doing)), " ")))
	}
	w.p.line("%d promoted, %d working, %d waiting, %d for a person; cost %s", t.Promoted, len(t.Rows), t.Waiting, t.Person, t.Spend)
	w.p.write("\x1b[?7h")
	w.drawn = len(rows) + 3
}
