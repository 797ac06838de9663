package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
)

type digestResult struct {
	call.Answer
	Messages []review.Message `json:"messages"`
}

func (a *app) digestCommand() *cobra.Command {
	var o review.DigestOptions
	cmd := &cobra.Command{
		Use: "digest", Short: "Tell Slack of the merges that runagent approved, each at most once", Args: cobra.NoArgs,
		Long: "Tell Slack of the merges that runagent approved, each at most once. `review serve` does it on a schedule.\n\n" +
			"In campaign/campaign.yaml, beside `forge`:\n\n  digest: {token_env: SLACK_TOKEN, every: 24h}\n\n" +
			"A repository names its channel as digest_channel in .runagent/review.yaml. Without that, one is\n" +
			"guessed from the first team in CODEOWNERS, and gets nothing until you enable it.",
		Example: "  runagent digest --dry-run\n  runagent digest\n  runagent digest enable core",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			engine, _, err := a.openEngine(ctx, nil)
			if err != nil {
				return err
			}
			messages, err := engine.Digest(ctx, o)
			a.result = &digestResult{Messages: append([]review.Message{}, messages...)}
			for _, m := range messages {
				a.out.line("%s: %s: %s", bold.of("%s", cmp.Or(m.Channel, "no channel")), m.State, strings.Join(m.Pulls, " "))
				if m.State == "ready" {
					for line := range strings.SplitSeq(m.Text, "\n") {
						a.out.line("  %s", line)
					}
				} else if advice := m.Advice(); advice != "" {
					a.out.line("  %s", advice)
				}
			}
			if a.judging = len(messages) > 0; !a.judging && err == nil {
				a.out.line("No approved merge is waiting to be told.")
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&o.DryRun, "dry-run", false, "say what would be posted, and post nothing")
	for _, on := range []bool{true, false} {
		cmd.AddCommand(a.switchCommand("digest", "CHANNEL", "core", "a channel that was guessed from a team's name", on, (*review.Engine).EnableChannel))
	}
	return cmd
}

// switchCommand is `enable` or `disable` beneath another command.
func (a *app) switchCommand(parent, argument, example, what string, on bool, set func(*review.Engine, context.Context, string, bool) error) *cobra.Command {
	verb := map[bool]string{true: "enable", false: "disable"}[on]
	return &cobra.Command{
		Use: verb + " " + argument, Short: strings.ToUpper(verb[:1]) + verb[1:] + " " + what, Args: cobra.ExactArgs(1),
		Example: "  runagent " + parent + " " + verb + " " + example,
		RunE: a.run(func(ctx context.Context, args []string) error {
			engine, _, err := a.openEngine(ctx, nil)
			if err == nil {
				err = set(engine, ctx, args[0], on)
			}
			if err == nil {
				a.out.line("%s is %sd", bold.of("%s", args[0]), verb)
			}
			return err
		}),
	}
}

func (a *app) repoSwitchCommand(on bool) *cobra.Command {
	var label string
	cmd := a.switchCommand("review", "OWNER/REPO", "acme/site", "a repository that is not under forge.repos, such as one that an App was installed on", on,
		func(e *review.Engine, ctx context.Context, repo string, on bool) error {
			return e.EnableRepo(ctx, repo, label, on)
		})
	if on {
		cmd.Flags().StringVar(&label, "label", "", "review only the pull requests that have this `LABEL`")
	}
	return cmd
}
