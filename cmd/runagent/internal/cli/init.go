package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

type initResult struct {
	call.Answer
	*campaign.Created
}

// personInNewOrOldCampaign is [app.person], but first starts a campaign in a repository that has never had one.
func (a *app) personInNewOrOldCampaign(ctx context.Context) (call.Person, error) {
	person, err := a.person(ctx)
	if reasons := schema.Reasons(err); len(reasons) == 0 || reasons[0].Remedy != remedy.KindInit {
		return person, err
	}
	home, notRepo := topOf(ctx, ".")
	if notRepo != nil || !disk.Gone(filepath.Join(home, "campaign", "runtime")) {
		return person, cmp.Or(notRepo, err)
	}
	switch cli, found := agent.Find(); {
	case !found:
		return person, schema.Refuse(schema.Because(schema.InvalidInput, "runagent init --help",
			"no agent CLI is on PATH: install Claude Code, Codex or OpenCode and sign in, or start a campaign for a program of your own"))
	case cli.Credential == "":
		return person, schema.Refuse(schema.Because(schema.InvalidInput, cli.SignIn,
			"%s is installed, but has no login and no API key that runagent can find: sign in, or export the key", cli.Runner))
	}
	created, err := campaign.Init(ctx, home, campaign.InitOptions{})
	if err != nil {
		return person, err
	}
	text, err := os.ReadFile(campaign.ConfigFile(home))
	if err != nil {
		return person, err
	}
	a.out.line("This repository had no campaign, so it now has what `runagent init` writes, in %s:", bold.of("campaign/campaign.yaml"))
	for line := range strings.Lines(string(text)) {
		if !strings.HasPrefix(line, "#") {
			a.out.line("  %s", dim.of("%s", line))
		}
	}
	for _, note := range created.Notes[:len(created.Notes)-1] { // The last leads to a contract by hand.
		a.out.line("%s", note)
	}
	a.out.line("")
	return a.person(ctx)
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
			a.out.line("To have a change made, checked and reviewed, run `runagent do \"WHAT YOU WANT\"`.")
			a.out.next("runagent do --help")
			return nil
		}),
	}
	cmd.Flags().StringToStringVar(&options.Repos, "repo", nil, "a further repository, as `NAME=PATH` from this one; may be repeated")
	cmd.Flags().StringVar(&options.Runner, "runner", "", "the runner of every role, or gemini, qwen or copilot (default: the first agent CLI on PATH that is signed in)")
	cmd.Flags().StringVar(&options.Model, "model", "", "the model of every role")
	cmd.Flags().StringSliceVar(&options.Env, "env", nil, "a variable that every role is passed, such as your API key's, by `NAME`; may be repeated (default: the CLI's key, if it is exported)")
	return cmd
}
