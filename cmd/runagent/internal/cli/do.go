package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
)

func (a *app) doCommand() *cobra.Command {
	var wanted call.Wanted
	var contract string
	var yes bool
	cmd := &cobra.Command{
		Use: "do TEXT|-", Short: "Take one request through work, checks and review, and ask before it lands",
		Long: "Take one request through work, checks and review, and ask before it lands.\n\n" +
			"It writes the contract, and starts a campaign if the repository has none. With no terminal and no --yes,\n" +
			"it stops before the landing and prints the command. It exits 0 only if the work has landed, or is offered.\n" +
			"After Ctrl-C or `runagent stop`, the same command carries on. If a standing criterion has failed, it first takes\n" +
			"in what you have mended since, in the configuration or on the branch.",
		Example: "  runagent do \"fix the rounding of halves\"\n" +
			"  runagent do \"speed up the parser\" --write 'parser/**' --check 'make bench' --yes\n" +
			"  runagent do \"add a dark theme\" --try worker,architect",
		Args: func(cmd *cobra.Command, args []string) error {
			switch changed := cmd.Flags().Changed; {
			case changed("contract") && (contract == "" || len(args) > 0 || slices.ContainsFunc([]string{"check", "write", "try"}, changed)):
				return errors.New("--contract takes the id of a contract to carry on with as it is, and goes with no request, --check, --write or --try")
			case len(args) == 0 && contract == "":
				return errors.New("say what you want, in quotes")
			case len(args) > 1 && changed("write"):
				return errors.New("put the request in quotes, and each glob too, so that the shell does not expand it")
			case changed("try") && len(wanted.Tries) == 0:
				return errors.New("--try takes the names of roles, with commas between them")
			}
			return nil
		},
		RunE: a.run(func(ctx context.Context, args []string) (err error) {
			if contract != "" {
				return a.carryOn(ctx, contract, yes)
			}
			if wanted.Text, err = a.words(args); err != nil {
				return err
			}
			return a.do(ctx, wanted, yes)
		}),
	}
	cmd.SetFlagErrorFunc(textWithDash)
	flags := cmd.Flags()
	flags.StringArrayVar(&wanted.Checks, "check", nil, "a `COMMAND` that must pass in this folder, beside the standing criteria; may be repeated")
	flags.StringArrayVar(&wanted.Write, "write", nil, "let only this `GLOB` change, from this folder or as REPO/GLOB; may be repeated (default: all that is not protected)")
	flags.StringSliceVar(&wanted.Tries, "try", nil, "give the request to each of these `ROLES` apart, and land one; with --yes, the first that passes")
	flags.BoolVarP(&yes, "yes", "y", false, "land without asking")
	flags.StringVar(&contract, "contract", "", "in place of a request, carry on with the contract `ID`")
	return cmd
}

func (a *app) do(ctx context.Context, wanted call.Wanted, yes bool) (err error) {
	if err := wanted.Check(); err != nil {
		return err
	}
	person, err := a.personInNewOrOldCampaign(ctx)
	if err != nil {
		return err
	}
	if wanted.Dir, err = os.Getwd(); err != nil {
		return err
	}
	ids, isNew, err := person.Propose(ctx, wanted)
	if err != nil {
		return err
	}
	if !isNew {
		a.out.line("carrying on with %s", bold.of("%s", strings.Join(ids, ", ")))
	}
	return a.seeThrough(ctx, person, ids, true, yes, &doResult{})
}

func (a *app) carryOn(ctx context.Context, id string, yes bool) error {
	person, err := a.person(ctx)
	if err != nil {
		return err
	}
	ids, err := person.WithRivals(id)
	if err != nil {
		return err
	}
	return a.seeThrough(ctx, person, ids, false, yes, &doResult{})
}

// seeThrough claims some contracts, accepts those of the person's own request, and takes one of them to its landing.
func (a *app) seeThrough(ctx context.Context, person call.Person, ids []string, accept, yes bool, result *doResult) error {
	release, err := schedule.Claim(person.Campaign, ids)
	if err != nil {
		return err
	}
	defer release()
	for i, id := range ids {
		status, err := person.Campaign.Status(ctx, id)
		if err != nil {
			return err
		}
		if status.State != campaign.Proposed || !accept {
			continue
		}
		if err := person.Do(ctx, call.Request{Op: call.Accept, Contract: id}).Err(); err != nil {
			return err
		}
		if i == 0 {
			a.out.line("%s %s", dim.of("contract"), bold.of("%s", strings.Join(ids, ", ")))
			a.printTerms(status)
		}
	}
	person.Campaign.Progress, a.judging = nil, true
	person.OnNote = func(text string) { a.printNotes([]string{text}) }
	defer func() { a.result = result }()
	if err := person.TakeUp(ctx, ids); err != nil {
		return err
	}
	return (&errand{app: a, person: person, ids: ids, yes: yes, result: result}).run(ctx)
}
