package cli

import (
	"cmp"
	"context"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/cluster"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
)

type machinesResult struct {
	call.Answer
	cluster.Listing
}

func (a *app) machinesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "machines", Short: "List the machines, and drain or revoke one", Args: cobra.NoArgs,
		Long: "List the machines that have joined, with their state: joined, away, draining, drained or revoked.\n\n" +
			"Run it where the coordinator runs, as the same user.",
		Example: "  runagent cluster machines\n  runagent cluster machines drain builder-1 --wait",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			c, _, err := a.openAsPerson(ctx)
			if err != nil {
				return err
			}
			return a.listMachines(ctx, c)
		}),
	}
	var wait bool
	drain := a.setMachineCommand("drain", "Give a machine no new job, and let it finish those it has", machines.Drained, &wait)
	drain.Flags().BoolVar(&wait, "wait", false, "return only once it has no job")
	revoke := a.setMachineCommand("revoke", "Shut a machine out at once, and give its jobs to others", machines.Revoked, new(bool))
	revoke.Long = revoke.Short + ".\n\nThe invitation that it holds then admits no new machine, under any name. Those that have joined stay."
	cmd.AddCommand(drain, revoke, a.setMachineCommand("resume", "Let a drained or revoked machine take jobs again", machines.Joined, new(bool)))
	return cmd
}

func (a *app) setMachineCommand(verb, short string, state machines.State, wait *bool) *cobra.Command {
	return &cobra.Command{
		Use: verb + " NAME", Short: short, Args: cobra.ExactArgs(1), Example: "  runagent cluster machines " + verb + " builder-1",
		RunE: a.run(func(ctx context.Context, args []string) error {
			c, _, err := a.openAsPerson(ctx)
			if err == nil {
				err = cluster.Set(ctx, c, args[0], state)
			}
			if err == nil && *wait {
				err = cluster.AwaitIdle(ctx, c, args[0])
			}
			if err != nil {
				return err
			} else if state == machines.Revoked {
				a.warn("a machine that has not joined before now needs a new copy of the invitation, from `runagent cluster invite`")
			}
			return a.listMachines(ctx, c)
		}),
	}
}

func (a *app) listMachines(ctx context.Context, c *campaign.Campaign) error {
	listing, err := cluster.List(ctx, c)
	if err != nil {
		return err
	}
	a.result = &machinesResult{Listing: listing}
	width := len("MACHINE")
	for _, m := range listing.Machines {
		width = max(width, len(m.Name))
	}
	const row = "%-*s  %-8s  %7s  %4s  %-14s  %s"
	if len(listing.Machines) > 0 {
		a.out.line("%s", dim.of(row, width, "MACHINE", "STATE", "RUNNING", "JOBS", "SEEN", "VERSION"))
	}
	for _, m := range listing.Machines {
		jobs, seen := "-", "-"
		if m.Jobs > 0 {
			jobs = strconv.Itoa(m.Jobs)
		}
		if !m.Seen.IsZero() {
			seen = humanize.Time(m.Seen)
		}
		a.out.line("%s", plain.of(row, width, m.Name, m.State, strconv.Itoa(m.Running), jobs, seen, cmp.Or(m.Version, "-")))
	}
	for _, note := range listing.Notes {
		a.out.line("%s", yellow.of("%s", note))
	}
	return nil
}
