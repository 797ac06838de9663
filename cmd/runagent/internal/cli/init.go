package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
)

type initResult struct {
	call.Answer
	*campaign.Created
}

func (a *app) initCommand() *cobra.Command {
	var options campaign.InitOptions
	cmd := &cobra.Command{
		Use: "init", Short: "Start a campaign in this repository; overwrites nothing", Args: cobra.NoArgs,
		Example: "  runagent init\n  runagent init --runner claude --env ANTHROPIC_API_KEY\n  runagent init --repo engine=../engine --runner opencode --model openai/gpt-6-astra",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			if err := personOnly(); err != nil {
				return err
			}
			home, err := topOf(ctx, ".")
			if err != nil {
				return err
			}
			created, err := campaign.Init(ctx, home, options)
			if err != nil {
				return err
			}
			a.result = &initResult{Created: created}
			for _, file := range created.Written {
				a.out.line("wrote %s", file)
			}
			if len(created.Kept) > 0 {
				a.out.line("kept %s", strings.Join(created.Kept, ", "))
			}
			for _, note := range created.Notes {
				a.out.line("%s", note)
			}
			a.out.next(created.Next)
			return nil
		}),
	}
	cmd.Flags().StringToStringVar(&options.Repos, "repo", nil, "a further repository, as `NAME=PATH` from this one; may be repeated")
	cmd.Flags().StringVar(&options.Runner, "runner", "", "the runner of every role (default: the first agent CLI on PATH)")
	cmd.Flags().StringVar(&options.Model, "model", "", "the model of every role")
	cmd.Flags().StringSliceVar(&options.Env, "env", nil, "a variable that every role is passed, such as your API key's, by `NAME`; may be repeated")
	return cmd
}
