package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
	"github.com/runagent/runagent/roles"
)

func (a *app) tellCommand() *cobra.Command {
	return &cobra.Command{
		Use: "tell ID TEXT|-", Short: "Give a contract's worker a direction, also while it works",
		Long: "Give a contract's worker a direction, also while it works.\n\n" +
			"A live worker is stopped, and goes on in the same session with the direction. Otherwise the next one gets it.\n" +
			"That spends no attempt. The reviewer sees it, and nothing lands until a worker has heard it.",
		Example: `  runagent tell fix-rounding "use the existing parser"`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 || args[0] == "" {
				return errors.New("name the contract, and then say in quotes what to tell its worker")
			}
			return nil
		},
		RunE: a.run(func(ctx context.Context, args []string) error {
			text, err := a.words(args[1:])
			if err != nil {
				return err
			}
			reply, err := a.call(ctx, call.Request{Op: call.Tell, Contract: args[0], Text: text})
			if err != nil {
				return err
			}
			a.printNotes(reply.Notes)
			a.printTold(reply.Contract)
			return nil
		}),
	}
}

func (a *app) printTold(status *campaign.Status) {
	id, follow := bold.of("%s", status.ID), campaign.Command("runagent", "logs", "-f", "--contract", status.ID)
	working := func(run *campaign.Run) bool {
		return run.Outcome == campaign.Running && run.Scope == roles.Write && !run.Interactive
	}
	switch {
	case slices.ContainsFunc(status.Runs, working):
		a.out.line("%s: its worker gets the direction now", id)
		a.out.next(follow)
	case status.Step == nil:
	case status.Step.NeedsPerson:
		a.out.line("%s: its next worker gets the direction, but first: %s", id, status.Step.Reason.Message)
		a.printStep(status)
	case schedule.Driven(a.opened, status.ID):
		a.out.line("%s: its next worker gets the direction, and starts by itself", id)
		a.out.next(follow)
	default:
		a.out.line("%s: its next worker gets the direction", id)
		a.out.next(call.CarryOn(status.ID))
	}
}
