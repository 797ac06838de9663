package cli

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/schema"
)

// dollars reads an amount as people type it, and reports whether it can be a budget.
func dollars(text string) (float64, bool) {
	usd, err := strconv.ParseFloat(strings.TrimPrefix(text, "$"), 64)
	return usd, err == nil && call.IsBudget(usd)
}

func (a *app) contractBudgetCommand() *cobra.Command {
	return &cobra.Command{
		Use: "budget ID USD", Short: "Change what a contract's runs may cost; its checks and its review stand", Args: cobra.ExactArgs(2),
		Example: "  runagent contract budget fix-rounding 5",
		RunE: a.run(func(ctx context.Context, args []string) error {
			usd, valid := dollars(args[1])
			if !valid || args[0] == "" {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent contract budget --help",
					"name the contract, and then a number of dollars that is more than 0, such as 5 or 2.50, and not %.100q", args[1]))
			}
			reply, err := a.call(ctx, call.Request{Op: call.Budget, Contract: args[0], BudgetUSD: usd})
			if status := reply.Contract; err == nil {
				a.out.line("%s may now cost %s in all, and has cost %s", bold.of("%s", status.ID), campaign.Spend{USD: status.BudgetUSD}, status.Spend)
				a.printStep(status)
			}
			return err
		}),
	}
}

func (a *app) campaignBudgetCommand() *cobra.Command {
	return &cobra.Command{
		Use: "budget USD", Short: "Change what all the campaign's runs may cost",
		Long: "Change what all the campaign's runs may cost, those that have ended included.\n\n" +
			"It sets budget_usd in the configuration, and changes nothing else there. For one contract, use `runagent contract budget`.",
		Example: "  runagent budget 50",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("give one number of dollars; for a contract's budget, use `runagent contract budget ID USD`")
			}
			return nil
		},
		RunE: a.run(func(ctx context.Context, args []string) error {
			usd, valid := dollars(args[0])
			if !valid {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent budget --help",
					"give a number of dollars that is more than 0, such as 50 or 2.50, and not %.100q", args[0]))
			}
			person, err := a.person(ctx)
			if err != nil {
				return err
			}
			notes, err := person.SetCampaignBudget(usd)
			if err == nil {
				a.result = &call.Reply{Notes: notes}
				a.out.line("The campaign may now cost %s in all", campaign.Spend{USD: usd})
				a.printNotes(notes)
				a.out.next("runagent status")
			}
			return err
		}),
	}
}
