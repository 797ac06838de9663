package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/watch"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

func (a *app) watchCommand() *cobra.Command {
	var once bool
	var every time.Duration
	cmd := &cobra.Command{
		Use: "watch", Short: "Turn requests for a review into review contracts, and labelled issues into proposed ones", Args: cobra.NoArgs,
		Long: "Turn the pull requests that ask for a watched reviewer into review contracts, and keep those up to date.\n\n" +
			"One from the repository itself is reviewed once, by itself. One from a fork waits until a person launches it.\n" +
			"A watch with a label proposes a contract for each open issue on which a writer has put it.\n" +
			"Nothing is posted. In campaign/campaign.yaml, beside `forge`:\n\n" +
			"  watches:\n    - {repo: acme/engine, reviewer: dev, role: reviewer}\n    - {repo: acme/engine, label: runagent}",
		Example: "  runagent watch --once\n  runagent watch --every 5m",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			if every < time.Second {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent watch --help", "--every takes a second or more"))
			}
			person, err := a.person(ctx)
			if err != nil {
				return err
			}
			if err := watch.Check(person.Campaign); err != nil {
				return err
			}
			for a.judging = true; ; {
				if err = a.watchOnce(ctx, person, once); once {
					return err
				} else if ctx.Err() == nil {
					a.err.reasons(schema.Reasons(err))
				}
				select {
				case <-ctx.Done():
					return nil
				case <-time.After(every):
				}
			}
		}),
	}
	cmd.Flags().BoolVar(&once, "once", false, "look once, and exit")
	cmd.Flags().DurationVar(&every, "every", time.Minute, "look again after each `DURATION`")
	return cmd
}

// watchOnce prints the contracts that changed, and with all the other open ones too.
func (a *app) watchOnce(ctx context.Context, person call.Person, all bool) error {
	statuses, err := person.Watch(ctx, all)
	if a.result = (&call.Reply{Contracts: statuses}); len(statuses) > 0 {
		a.printCampaign(statuses, nil, time.Time{})
	} else if all && err == nil && watch.WatchesIssues(person.Campaign.Config) {
		a.out.line("No labelled issue is new, and no open pull request asks for a watched reviewer.")
	} else if all && err == nil {
		a.out.line("No open pull request asks for a watched reviewer.")
	}
	return err
}

func (a *app) fromPRCommand() *cobra.Command {
	return &cobra.Command{
		Use: "from-pr URL", Short: "Make the review contract of a pull request, or bring it up to date", Args: cobra.ExactArgs(1),
		Long: "Make the review contract of a pull request, or bring it up to date. It is accepted at once, and nothing starts.\n\n" +
			"Its baseline is the pull request's head. It writes nothing and is never promoted. All on a fork's runs sealed.",
		Example: "  runagent contract from-pr https://github.com/acme/engine/pull/12\n  runagent contract from-pr acme/engine#12",
		RunE: a.run(func(ctx context.Context, args []string) error {
			ref, err := parsePull(args[0], "runagent contract from-pr --help")
			if err != nil {
				return err
			}
			c, by, err := a.openAsPerson(ctx)
			if err != nil {
				return err
			}
			w, err := watch.New(c, by)
			if err != nil {
				return err
			}
			s, err := w.Adopt(ctx, ref)
			if err != nil {
				return err
			}
			status, err := c.StatusOf(ctx, s)
			if err == nil {
				a.result = &call.Reply{Contract: status}
				a.printContract(status)
			}
			return err
		}),
	}
}

func parsePull(text, help string) (forge.Ref, error) {
	ref, ok := forge.ParseRef(text)
	if !ok {
		return ref, schema.Refuse(schema.Because(schema.InvalidInput, help, "%q is no pull request: write OWNER/REPO#N, or its address", text))
	}
	return ref, nil
}
