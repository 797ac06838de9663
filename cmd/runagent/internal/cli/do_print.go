package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
)

// printWork shows one contract's work in full, and several tries side by side.
func (a *app) printWork(all []call.Work) {
	if len(all) == 1 && all[0].Runs+len(all[0].Diff.Files) == 0 {
		return
	}
	a.out.line("")
	if len(all) > 1 {
		a.printTries(all)
		return
	}
	work := all[0]
	if work.Summary != "" {
		a.out.line("%s: %s", bold.of("%s", work.Contract), work.Summary)
	}
	printStats(a.out, work.Diff, shownPaths)
	for _, check := range work.Checks {
		a.out.line("%s %s", mark(check.Passed, false), checkName(check.Criterion))
		a.printRemarks(check.Remarks)
		if output := work.Output[check.Criterion]; output != "" {
			a.out.line("    | %s", output)
		}
		if !check.Passed && check.Log != "" {
			a.out.line("     %s", dim.of("`%s` shows all that it printed", campaign.Command("runagent", "logs", check.Log)))
		}
	}
	for _, criterion := range work.Unchecked {
		a.out.line("%s %s has not run on these files", mark(false, true), checkName(criterion))
	}
	if len(work.Checks)+len(work.Unchecked) == 0 {
		a.out.line("%s no check has a command, so only the review judges this work: --check adds one", mark(false, true))
	}
	for _, v := range work.Verdicts {
		a.out.line("%s review: %s says %s: %s", mark(v.Verdict == campaign.Approve, false), v.By, v.Verdict, v.Reason)
		for _, finding := range v.Findings {
			a.out.line("     %s", finding)
		}
	}
	a.out.line("%s in %s; cost %s", counted(work.Runs, "run"), seconds(work.Seconds), work.Spend)
}

func seconds(s float64) time.Duration {
	return time.Duration(s * float64(time.Second)).Round(time.Second)
}

func (a *app) printTries(tries []call.Work) {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(columns, "#\tTRY\tWORKER\tCHECKS\tVERDICT\tDIFF\tTIME\tCOST")
	for i, try := range tries {
		passed := slices.DeleteFunc(slices.Clone(try.Checks), func(check campaign.CheckResult) bool { return !check.Passed })
		var verdicts []string
		for _, v := range try.Verdicts {
			verdicts = append(verdicts, string(v.Verdict))
		}
		added, removed := linesOf(try.Stats)
		_, _ = fmt.Fprintf(columns, "%d\t%s\t%s\t%d of %d passed\t%s\t%s, +%d -%d\t%s\t%s\n", i+1, try.Contract, try.Worker,
			len(passed), len(try.Checks)+len(try.Unchecked), cmp.Or(strings.Join(verdicts, ", "), "none"),
			counted(len(try.Stats), "file"), added, removed, seconds(try.Seconds), try.Spend)
	}
	_ = columns.Flush() // A builder takes all.
	a.out.block(table.String())
	for i, try := range tries {
		if !try.Ready {
			a.out.line("%d %s", i+1, yellow.of("cannot land: %s", try.Obstacle))
		}
		for _, v := range try.Verdicts {
			a.out.line("%d %s: %s", i+1, v.By, v.Reason)
		}
		for _, check := range try.Checks {
			a.printRemarks(slices.DeleteFunc(slices.Clone(check.Remarks), func(remark campaign.Remark) bool { return !remark.Warns }))
		}
	}
}

// checkName calls a criterion a check, unless its id does, as do those from --check.
func checkName(id string) string {
	if slices.Contains(strings.Split(id, "-"), "check") {
		return id
	}
	return "check " + id
}
