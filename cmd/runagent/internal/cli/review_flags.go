package cli

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"
	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// standalone holds the flags that stand in for a campaign. With any of them no campaign is read,
// because in a CI job the one in the checkout may be the pull request's own.
type standalone struct {
	cmd            *cobra.Command
	names          []string
	forge          campaign.Forge
	judge          campaign.Role
	command, label string
}

func (s *standalone) text(into *string, name, usage string) {
	s.cmd.Flags().StringVar(into, name, "", usage)
	s.names = append(s.names, name)
}

func (s *standalone) addJudge(cmd *cobra.Command) *cobra.Command {
	s.cmd, s.names = cmd, append(s.names, "env", "budget-usd")
	s.text(&s.judge.Runner, "runner", "without a campaign, the judge's `RUNNER`: opencode, claude, codex or command")
	s.text(&s.judge.Model, "model", "the judge's `MODEL`")
	s.text(&s.command, "command", "the judge's `PROGRAM` and its arguments, with absolute paths")
	s.text(&s.judge.Sandbox, "sandbox", "the judge's `SANDBOX`: sealed, which is the default; landlock or none give it the key itself")
	cmd.Flags().StringSliceVar(&s.judge.Env, "env", nil, "pass the variable `NAME` to the judge, such as its provider's key")
	cmd.Flags().Float64Var(&s.judge.BudgetUSD, "budget-usd", 0, "stop the judge at this `COST`")
	return cmd
}

func (s *standalone) addForge(cmd *cobra.Command) *cobra.Command {
	s.names = append(s.names, "app-id")
	s.text(&s.forge.Kind, "forge", "without a campaign, the `KIND` of forge: github or gitea")
	s.text(&s.forge.URL, "url", "the forge's `URL`; by default $GITHUB_SERVER_URL, which Actions jobs have")
	s.text(&s.forge.TokenEnv, "token-env", "the `VARIABLE` that holds the token; by default GITHUB_TOKEN or GITEA_TOKEN")
	s.text(&s.forge.App.KeyFile, "app-key-file", "the GitHub App's private key, as a PEM `FILE`")
	s.text(&s.forge.Login, "login", "the exact `LOGIN` that approves")
	s.text(&s.label, "label", "review only if the pull request has this `LABEL`")
	cmd.Flags().Int64Var(&s.forge.App.ID, "app-id", 0, "approve as the GitHub App with this `ID`, in place of a token")
	return cmd
}

func (s *standalone) given() bool {
	for _, name := range s.names {
		if s.cmd.Flags().Changed(name) {
			return true
		}
	}
	return false
}

// open returns the campaign of the working folder, or one made of the flags. repo is "" for a local review.
func (s *standalone) open(ctx context.Context, a *app, repo string) (o review.Options, err error) {
	var c *campaign.Campaign
	help := s.cmd.CommandPath() + " --help"
	if !s.given() {
		if c, err = a.open(); err != nil && schema.Reasons(err)[0].Remedy == remedy.KindInit {
			err = schema.Refuse(schema.Because(schema.InvalidInput, help, "%s: run this in a campaign, or give the flags that stand in for one", schema.Reasons(err)[0].Message))
		}
	} else if err = personOnly(); err == nil {
		c, err = s.campaign(repo, help)
	}
	if err != nil {
		return o, err
	}
	return reviewOptions(ctx, c)
}

func (s *standalone) campaign(repo, help string) (*campaign.Campaign, error) {
	var found schema.Findings
	unless := func(ok bool, problem string) {
		if !ok {
			found.Add(schema.Because(schema.InvalidInput, help, "%s", problem))
		}
	}
	f, judge := s.forge, s.judge
	words, err := shellquote.Split(s.command)
	unless(err == nil, "--command has a quote that is not closed")
	if judge.Command = words; len(words) > 0 {
		judge.Runner = cmp.Or(judge.Runner, "command")
		if strings.Contains(words[0], "/") {
			words[0], _ = filepath.Abs(words[0]) // Without a working folder, it is not found.
		}
	}
	unless(judge.Runner != "", "with these flags no campaign is read, so name the judge: --runner, or --command")
	if repo != "" {
		unless(f.Kind != "", "with these flags no campaign is read, so name the forge: --forge github, or --forge gitea")
		unless(f.Login != "", "a CI job lacks the records of the job before, so it finds earlier approvals by their author: give --login")
		f.URL, f.Repos = cmp.Or(f.URL, os.Getenv("GITHUB_SERVER_URL")), map[string]campaign.ForgeRepo{repo: {}}
		if s.label != "" {
			f.Repos[repo] = campaign.ForgeRepo{Mode: "label", Label: s.label}
		}
		if f.App.KeyFile != "" {
			f.App.KeyFile, _ = filepath.Abs(f.App.KeyFile)
		} else {
			f.TokenEnv = cmp.Or(f.TokenEnv, strings.ToUpper(f.Kind)+"_TOKEN")
		}
	}
	if err := found.Err(); err != nil {
		return nil, err
	}
	c, err := campaign.Standalone(f, judge)
	for _, reason := range schema.Reasons(err) {
		if reason.Code != schema.InvalidInput {
			return nil, err
		}
		unless(false, reason.Message)
	}
	return c, found.Err()
}
