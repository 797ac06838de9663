package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/cluster"
	"github.com/runagent/runagent/cmd/runagent/internal/monitor"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
	"github.com/runagent/runagent/schema"
)

type driveResult struct {
	call.Answer
	*schedule.Report
}

func (a *app) driveCommand() *cobra.Command {
	var opts schedule.Options
	var dryRun bool
	var address string
	cmd := &cobra.Command{
		Use: "drive", Short: "Take every accepted contract through work, checks, review and promotion", Args: cobra.NoArgs,
		Long: "Take every accepted contract through work, checks, review and promotion.\n\n" +
			"It exits 0 once all are promoted, and 1 with each one's reason when nothing more can be done.\n" +
			"Ctrl-C ends the runs and keeps their work; the next drive goes on from there.",
		Example: "  runagent drive --dry-run\n  runagent drive --jobs 8 --follow",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			if opts.Sync < time.Second {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent drive --help", "--sync takes a second or more"))
			}
			c, by, err := a.openAsPerson(ctx)
			if err != nil {
				return err
			}
			m := monitor.New(version(), account.Scrubber(c.Config))
			if address != "" && !dryRun {
				listener, err := listen(address, "runagent drive --help")
				if err != nil {
					return err
				}
				defer m.Serve(listener)()
				a.err.line("/ready and /metrics are at http://%s", listener.Addr().String())
			}
			c.Progress, a.judging = nil, true
			watcher := &driveWatcher{p: a.err}
			opts.By, opts.Watcher = by, measure(watcher, m)
			opts.Coordinate = func(say func(string), stalled func(string, schema.Reason)) (func(), error) {
				return cluster.Coordinate(ctx, c, cluster.Options{Name: cluster.Drive, Patient: opts.Follow, Monitor: m, Say: say, OnStall: stalled})
			}
			opts.OnForge = func(err error) { m.Report(monitor.Forge, err) }
			opts.OnConfiguration = func(err error) { m.Report(monitor.Configuration, err) }
			drive := schedule.Drive
			if dryRun {
				drive = schedule.Preview
			}
			report, err := drive(ctx, c, opts)
			watcher.erase()
			if report == nil {
				return err
			}
			a.result = &driveResult{Report: report}
			if dryRun {
				a.printPlan(report)
			} else {
				a.printReport(report, c.Config.BudgetUSD)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&opts.Follow, "follow", false, "wait for new work until interrupted")
	cmd.Flags().DurationVar(&opts.Sync, "sync", 10*time.Second, "look at the forge after each `DURATION`, where work lands through it or issues are watched")
	cmd.Flags().StringVar(&address, "listen", "", listenHelp)
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "say what would start first, and start nothing")
	return jobsFlag(cmd, &opts.Jobs, 4, "work on at most `N` contracts at once")
}

func (a *app) printPlan(report *schedule.Report) {
	if len(report.Tasks) == 0 {
		a.out.line("Nothing can start.")
	}
	starting := map[string]bool{}
	for _, task := range report.Tasks {
		starting[task.Contract] = true
		a.out.line("%s: would start: %s", bold.of("%s", task.Contract), taskName(task))
	}
	for _, left := range report.Remaining {
		switch reason := left.Reasons[0]; {
		case left.NeedsPerson:
			printStill(a.out, left)
		case !starting[left.Contract]:
			a.out.line("%s: later: %s", bold.of("%s", left.Contract), reason.Message)
		}
	}
}

func (a *app) printReport(report *schedule.Report, budget float64) {
	spend := report.Spend.String()
	if budget > 0 {
		spend += " of " + campaign.Spend{USD: budget}.String()
	}
	a.out.line("%d promoted, %d left, %d runs; the campaign's cost: %s", len(report.Promoted), len(report.Remaining), report.Launched, spend)
	var proposed []string
	for _, left := range report.Remaining {
		if left.Reasons[0].Code == schema.NotAccepted {
			proposed = append(proposed, left.Contract)
		} else if left.Action == campaign.ToClose {
			printStill(a.out, left)
		}
	}
	if len(proposed) > 0 {
		a.out.line("only proposed: %s", strings.Join(proposed, " "))
		a.out.next(campaign.Command("runagent", "contract", "accept", proposed[0]))
	}
}
