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
	return &cobra.Command{
		Use: "doctor", Short: "Check git, the sandbox and every role, and give the fix for what would not work", Args: cobra.NoArgs,
		Example: "  runagent doctor",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			result := &doctorResult{}
			a.result, a.judging = result, true
			return doctor.Examine(ctx, a.open, func(f launch.Finding) {
				result.Findings = append(result.Findings, f)
				a.out.line("%s %s: %s", mark(f.OK, f.Note), f.Subject, f.Detail)
			})
		}),
	}
}
