package cli

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/statement"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/cluster"
)

func (a *app) statusCommand() *cobra.Command {
	var t target
	var since string
	cmd := t.argument(&cobra.Command{
		Use: "status [ID]", Short: "Say what needs a person, what is running, what has landed, and what it has cost",
		Example: "  runagent status\n  runagent status --since 18:00\n  runagent status fix-rounding --json",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			req := t.request(call.Status)
			req.Since = since
			reply, err := a.call(ctx, req)
			if reply.Contract != nil {
				a.printContract(reply.Contract)
			} else if reply.Contracts != nil {
				if len(reply.Contracts) > 0 || len(reply.Reviews)+len(reply.Landed) == 0 {
					a.printCampaign(reply.Contracts, reply.Runs, reply.Total.Since)
				}
				a.printLanded(reply.Landed)
				a.printReviews(reply.Reviews)
				a.printTotal(*reply.Total)
			}
			if a.opened != nil {
				reply.Notes = append(reply.Notes, cluster.Absence(ctx, a.opened)...)
			}
			for _, note := range reply.Notes {
				a.out.line("%s", yellow.of("%s", note))
			}
			return err
		}),
	})
	cmd.Flags().StringVar(&since, "since", "", "leave out what was over before this `TIME`: 12h, 3d, yesterday, 18:00 or a date")
	return cmd
}

// printLanded lists what other clones have promoted.
func (a *app) printLanded(landings []site.Attested) {
	if len(landings) == 0 {
		return
	}
	a.out.line("%s, as the branch %s says (`runagent audit` verifies it):", bold.of("Landed from other clones"), statement.Branch)
	for _, l := range landings[:min(len(landings), shownPaths)] {
		a.out.line("  %s: %s in %s", bold.of("%s", l.Contract), l.Commit, l.Repo)
	}
	if rest := len(landings) - shownPaths; rest > 0 {
		a.out.line("  and %d more, which --json lists", rest)
	}
}

func (a *app) printUndone(status *campaign.Status) {
	for _, reason := range status.Undone {
		a.out.line("%s", yellow.of("%s", reason.Message))
		a.out.paths(reason)
		a.out.line("  to have it there: %s", reason.Next)
	}
}

// standing says in a sentence what an open contract is doing, or lacks.
func standing(status *campaign.Status) string {
	text := status.Step.Reason.Message
	if run := liveRun(status); run != nil && status.Step.Action == campaign.ToWait {
		text += ", for " + time.Since(run.Started).Round(time.Second).String()
	}
	switch {
	case status.Checking && status.Step.Action == campaign.ToWait:
		return text + ", and a check is running"
	case status.Checking:
		return "a check is running"
	}
	return text
}

func (a *app) printContract(status *campaign.Status) {
	a.out.line("%s is %s: %s", bold.of("%s", status.ID), status.State, status.Goal)
	a.printIssue(status)
	if status.State == campaign.Proposed {
		a.printTerms(status)
	}
	if step := status.Step; step != nil {
		if status.QueuePosition > 0 {
			a.out.line("it is number %d in the queue to land", status.QueuePosition)
		}
		a.out.line("%s", yellow.of("%s", standing(status)))
		if !status.Checking || step.Action == campaign.ToWait {
			a.out.paths(step.Reason)
			a.printStep(status)
		}
	}
	if p := status.Pull; p != nil {
		from := p.Branch
		if p.Fork {
			from += " of the fork " + cmp.Or(p.HeadRepo, "that is unknown")
		}
		a.out.line("pull request %s at %s, from %s into %s: %s", p.URL, short(p.Head), from, p.Base, p.Title)
		if v := status.Verdict; v != nil && status.Step == nil {
			a.out.line("%s said %s: %s", v.By, v.Verdict, v.Reason)
		}
	}
	a.printOffer(status.Offer)
	for _, note := range status.MergeNotes {
		a.out.line("%s", yellow.of("%s", note))
	}
	if status.Promotion != nil {
		a.out.line("landed at %s", localTime(status.ClosedAt))
		a.printPromotion(status.Promotion)
		a.printUndone(status)
	} else {
		a.printWorktrees(status)
	}
	for _, run := range status.Runs {
		a.printRun(run)
	}
	if len(status.Runs) > 1 {
		a.out.line("cost of all runs: %s", status.Spend)
	}
	for _, e := range status.Evidence {
		if len(e.Remarks) > 0 && slices.Contains(status.CurrentLogs, e.Log) {
			a.out.line("%s criterion %s, in %s", mark(e.Passed, false), e.Criterion, e.Log)
			a.printRemarks(e.Remarks)
		}
	}
	for _, u := range status.Surprises {
		a.out.line("surprise %s by %s: %s", bold.of("%s", u.ID), u.By, u.Summary)
		if u.Resolved {
			a.out.line("  decided by %s: %s", u.ResolvedBy, u.Decision)
		}
	}
	for _, direction := range status.Directions {
		heard := "which no worker has finished with yet"
		if direction.HeardIn != "" {
			heard = "heard in " + direction.HeardIn
		}
		a.out.line("direction by %s, %s: %s", direction.By, heard, direction.Text)
	}
	for _, v := range status.WithFindings {
		since := ""
		if k := status.Checkpoint; k != nil && k.Time.After(v.Time) && k.Source.Binding != v.Source.Binding {
			since = ", before the files changed"
		}
		a.out.line("%s said %s on binding %s%s: %s", v.By, v.Verdict, short(v.Source.Binding), since, v.Reason)
		for _, finding := range v.Findings {
			a.out.line("  %s", finding)
		}
	}
	if k := status.Checkpoint; k != nil {
		a.out.line("last checkpoint by %s: %s", k.By, k.Summary)
		if k.Next != "" {
			a.out.line("  then: %s", k.Next)
		}
	}
}

// printTerms shows what accepting lets agents write, and which commands it lets runagent run.
func (a *app) printTerms(status *campaign.Status) {
	if len(status.DependsOn) > 0 && status.Issue == nil {
		a.out.line("  depends on %s", strings.Join(status.DependsOn, " "))
	}
	for _, repo := range slices.Sorted(maps.Keys(status.Write)) {
		a.out.line("  may write in %s: %s", repo, strings.Join(status.Write[repo], " "))
	}
	for _, criterion := range status.Criteria {
		if a.out.line("  criterion %s: %s", criterion.ID, criterion.Text); criterion.Run != "" {
			a.out.line("    runs: %s", criterion.Run)
		}
	}
}

func (a *app) printWorktrees(status *campaign.Status) {
	for _, name := range slices.Sorted(maps.Keys(status.Worktrees)) {
		a.out.line("  %s at %s: %s", name, short(status.Baselines[name]), status.Worktrees[name])
	}
}
