package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/forge/forgename"
	"github.com/runagent/runagent/schema"
)

func (a *app) fromIssueCommand() *cobra.Command {
	var noPilot bool
	cmd := &cobra.Command{
		Use: "from-issue OWNER/REPO#N|URL", Short: "Propose the contract of an issue, for a person to accept", Args: cobra.ExactArgs(1),
		Long: "Propose the contract of an issue, for a person to accept. If the campaign has a pilot, that writes it.\n\n" +
			"Every role gets the issue's text as data, and the contract's pull request closes the issue.\n" +
			"An issue has one contract: the same command again shows it, unless it was cancelled.",
		Example: "  runagent contract from-issue acme/engine#7\n  runagent contract from-issue https://github.com/acme/engine/issues/7 --no-pilot",
		RunE: a.run(func(ctx context.Context, args []string) error {
			ref, ok := forgename.ParseIssue(args[0])
			if !ok {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent contract from-issue --help",
					"%.200q is no issue: write OWNER/REPO#N, or its address", args[0]))
			}
			person, err := a.person(ctx)
			if err != nil {
				return err
			}
			status, notes, err := person.FromIssue(ctx, ref, noPilot)
			a.result = &call.Reply{Contract: status, Notes: notes}
			if err == nil {
				a.printContract(status)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&noPilot, "no-pilot", false, "start no run: the contract may write the whole repository")
	return cmd
}

// printIssue names a contract's issue. Until the contract is accepted, it shows all that agents will read of it.
func (a *app) printIssue(status *campaign.Status) {
	issue := status.Issue
	if issue == nil {
		return
	}
	a.out.line("issue %s by %s: %s", issue.URL, cmp.Or(issue.Author, "a deleted user"), issue.Title)
	if status.State != campaign.Proposed {
		return
	}
	if issue.Text == "" {
		a.out.line("  it has no text")
	} else {
		a.out.line("  its text, which agents get as data:%s", "\n"+issue.Text)
	}
	if len(issue.DependsOn) > 0 {
		a.out.line("  the issue depends on %s", strings.Join(issue.DependsOn, " "))
	}
	if len(issue.DependsOn)+len(status.DependsOn) > 0 {
		a.out.line("  the contract waits for %s", cmp.Or(strings.Join(status.DependsOn, " "), "nothing, as no such issue had a contract"))
	}
}
