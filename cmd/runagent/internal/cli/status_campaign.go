package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/schema"
)

// printCampaign says where each contract stands. loose are the runs that have none.
func (a *app) printCampaign(all []*campaign.Status, loose []*campaign.Run, since time.Time) {
	if len(all) == 0 && since.IsZero() {
		a.out.line("There are no contracts yet. `runagent do` makes one from a request, and `runagent plan` several from a larger text.")
		a.out.next("runagent do --help")
	}
	running := func(s *campaign.Status) bool { return s.Checking || liveRun(s) != nil }
	waiting := func(s *campaign.Status) bool {
		return !s.Step.NeedsPerson && s.Step.Action == campaign.ToWait && !running(s)
	}
	a.printSteps("Needs a person", all, func(s *campaign.Status) bool { return s.Step.NeedsPerson && !running(s) })
	a.printSteps("Running", all, running)
	for _, run := range loose {
		if run.Outcome == campaign.Running {
			a.printRun(run)
		}
	}
	a.printQueue(all)
	a.printSteps("Can go on", all, func(s *campaign.Status) bool { return !s.Step.NeedsPerson && !s.Step.Action.Waits() && !running(s) })
	a.printSteps("Waiting", all, waiting)
	a.printSteps("Reviewed, and open until their pull requests close", all, func(s *campaign.Status) bool { return s.Step.Action == campaign.ToClose })
	a.printPromoted(all, since)
	for _, stage := range []campaign.Stage{campaign.Cancelled, campaign.Closed} {
		var ids []string
		for _, status := range all {
			if status.State == stage {
				ids = append(ids, status.ID)
			}
		}
		if n := len(ids); n > shownPaths {
			ids = append(ids[:shownPaths], "...")
			a.out.line("%s (%d): %s", bold.of("%s", stage), n, strings.Join(ids, " "))
		} else if n > 0 {
			a.out.line("%s: %s", bold.of("%s", stage), strings.Join(ids, " "))
		}
	}
	reverts := revertsIn(all)
	for _, status := range all {
		if reverts[status.ID] == "" {
			a.printUndone(status)
		}
		for _, merge := range status.Merges {
			if merge.AgainstGate != "" && status.State == campaign.Cancelled {
				a.out.line("%s", yellow.of("%s: %s was merged against the gate: %s", status.ID, merge.Name, merge.AgainstGate))
			}
		}
	}
}

func (a *app) printTotal(total call.Total) {
	title := "Total"
	if !total.Since.IsZero() {
		title += " since " + localTime(total.Since)
	} else if total.Landed+total.Open+total.Runs == 0 {
		return
	}
	a.out.line("%s: %d landed, %d open; %s, cost %s", bold.of("%s", title), total.Landed, total.Open, counted(total.Runs, "run"), total.Spend)
}

func localTime(t time.Time) string { return t.Local().Format("2006-01-02 15:04") }

func liveRun(status *campaign.Status) *campaign.Run {
	if n := len(status.Runs); n > 0 && status.Runs[n-1].Outcome == campaign.Running {
		return status.Runs[n-1]
	}
	return nil
}

// revertsIn returns, by the id of a contract whose work is undone, the revert that has landed for it and stands.
func revertsIn(all []*campaign.Status) map[string]string {
	reverts := map[string]string{}
	for _, status := range all {
		if status.Reverts != "" && status.Promotion != nil && status.Undone == nil {
			reverts[status.Reverts] = status.ID
		}
	}
	return reverts
}

// printPromoted lists what has landed, the newest last: all of it since a time, and otherwise the latest.
func (a *app) printPromoted(all []*campaign.Status, since time.Time) {
	landed := slices.DeleteFunc(slices.Clone(all), func(s *campaign.Status) bool { return s.Promotion == nil })
	if len(landed) == 0 {
		return
	}
	slices.SortStableFunc(landed, func(a, b *campaign.Status) int { return a.ClosedAt.Compare(b.ClosedAt) })
	a.out.line("%s", bold.of("Landed"))
	if earlier := len(landed) - shownPaths; earlier > 0 && since.IsZero() {
		a.out.line("  %s", dim.of("%d earlier, which `runagent status --since %s` lists", earlier, landed[0].ClosedAt.Local().Format(time.DateOnly)))
		landed = landed[earlier:]
	}
	reverts := revertsIn(all)
	for _, status := range landed {
		what := headline(cmp.Or(status.Title, status.Goal))
		if revert := reverts[status.ID]; revert != "" {
			what += " (reverted by " + revert + ")"
		}
		a.out.line("  %s  %s (cost %s): %s", localTime(status.ClosedAt), bold.of("%s", status.ID), status.Spend, what)
	}
}

// printSteps lists the wanted ones of the open contracts that are not in the queue.
func (a *app) printSteps(title string, all []*campaign.Status, wanted func(*campaign.Status) bool) {
	chosen := slices.DeleteFunc(slices.Clone(all), func(s *campaign.Status) bool { return s.Step == nil || s.QueuePosition > 0 || !wanted(s) })
	if len(chosen) == 0 {
		return
	}
	a.out.line("%s", bold.of("%s", title))
	halted := map[string][]string{} // By their message, the contracts that wait for one role or one budget.
	for _, status := range chosen {
		if reason := status.Step.Reason; status.Step.Action == campaign.ToWait && (reason.Code == schema.AgentError || reason.Code == schema.BudgetSpent) {
			halted[reason.Message] = append(halted[reason.Message], status.ID)
		}
	}
	for _, status := range chosen {
		switch ids := halted[status.Step.Reason.Message]; {
		case len(ids) < 2:
			a.out.line("  %s (%s): %s", bold.of("%s", status.ID), status.State, standing(status))
		case ids[0] == status.ID:
			a.out.line("  %s: %s", bold.of("%s", strings.Join(ids, ", ")), status.Step.Reason.Message)
		default:
			continue
		}
		if !status.Checking {
			a.out.paths(status.Step.Reason)
			a.out.line("      %s", status.Step.Reason.Next)
		}
	}
}

func (a *app) printQueue(all []*campaign.Status) {
	queue := slices.DeleteFunc(slices.Clone(all), func(s *campaign.Status) bool { return s.QueuePosition == 0 })
	if len(queue) == 0 {
		return
	}
	slices.SortFunc(queue, func(a, b *campaign.Status) int { return cmp.Compare(a.QueuePosition, b.QueuePosition) })
	a.out.line("%s", bold.of("In the queue to land"))
	for _, status := range queue {
		a.out.line("  %d. %s: %s", status.QueuePosition, bold.of("%s", status.ID), standing(status))
	}
}
