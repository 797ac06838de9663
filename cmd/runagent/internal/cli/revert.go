package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
)

func (a *app) revertCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use: "revert ID", Short: "Undo a promoted contract, through the same checks and review", Args: cobra.ExactArgs(1),
		Long: "Undo a promoted contract, through the same checks and review. A worker is needed only for a conflict or a failed check.\n\n" +
			"It makes the contract revert-ID and names those that depend on ID. In a terminal, or with --yes, it goes on as\n" +
			"`runagent do` does. Otherwise it leaves the rest to `runagent drive`.",
		Example: "  runagent revert fix-rounding\n  runagent revert fix-rounding --yes",
		RunE: a.run(func(ctx context.Context, args []string) error {
			person, err := a.person(ctx)
			if err != nil {
				return err
			}
			id, dependants, err := person.ProposeRevert(ctx, args[0], a.canAsk() && !yes)
			if err != nil {
				return err
			}
			a.out.line("%s undoes %s", bold.of("%s", id), args[0])
			for _, dependant := range dependants {
				a.out.line("  %s", yellow.of("%s", dependant.Warning(args[0])))
			}
			result := &doResult{Dependants: dependants}
			if yes || a.canAsk() {
				return a.seeThrough(ctx, person, []string{id}, true, yes, result)
			}
			a.result = result
			return a.prepareRevert(ctx, person, id, result)
		}),
	}
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "check, review and land it without asking")
	return cmd
}

// prepareRevert accepts a revert and makes its work, so that its diff and its conflicts can be seen.
func (a *app) prepareRevert(ctx context.Context, person call.Person, id string, result *doResult) error {
	release, err := schedule.Claim(person.Campaign, []string{id})
	if err != nil {
		return err
	}
	defer release()
	accepted := person.Do(ctx, call.Request{Op: call.Accept, Contract: id})
	if err := accepted.Err(); err != nil {
		return err
	}
	if result.Contract = accepted.Contract; result.Contract.Step.Action == campaign.ToRebase {
		if result.Contract, result.Notes, err = person.Rebase(ctx, id); err != nil {
			return err
		}
	}
	for _, file := range result.Contract.Conflicts {
		a.out.line("  %s %s", yellow.of("conflict, for a worker:"), file)
	}
	a.out.next(call.CarryOn(id))
	return nil
}
