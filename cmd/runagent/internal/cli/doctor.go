package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/doctor"
	"github.com/runagent/runagent/launch"
)

type doctorResult struct {
	call.Answer
	Findings []launch.Finding `json:"findings"`
}

func (a *app) doctorCommand() *cobra.Command {
	var checks bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check git, the sandbox and every role, and give the fix for what would not work", Args: cobra.NoArgs,
		Long: "Check git, the sandbox and every role, and give the fix for what would not work. It calls no model.\n\n" +
			"With --checks, each standing criterion must also pass on the target branch, and fail on a copy of it\n" +
			"whose source is spoiled. One that passes on both is not looking at the checkout.",
		Example: "  runagent doctor\n  runagent doctor --checks",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			result := &doctorResult{}
			a.result, a.judging = result, true
			return doctor.Examine(ctx, a.open, checks, func(f launch.Finding) {
				result.Findings = append(result.Findings, f)
				a.out.line("%s %s: %s", mark(f.OK, f.Note), f.Subject, f.Detail)
			})
		}),
	}
	cmd.Flags().BoolVar(&checks, "checks", false, "also run the standing criteria, to prove that they test the checkout")
	return cmd
}
