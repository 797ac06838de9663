package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/demo"
)

type demoResult struct {
	call.Answer
	Dir string `json:"dir,omitempty"`
}

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo [DIR]", Short: "Take contracts from proposal to promotion, with a scripted agent", Args: cobra.MaximumNArgs(1),
		Example: "  runagent demo\n  runagent demo ./try",
		RunE: a.run(func(ctx context.Context, args []string) error {
			d, err := demo.Build(cmp.Or(args...))
			if d.Dir != "" {
				a.result = &demoResult{Dir: d.Dir}
			}
			if err != nil {
				return err
			}
			show := a.out
			if a.json {
				show = a.err
			}
			show.line("Two real git repositories are in %s. The agent is scripted: no model is called.", d.Dir)
			if d.NoSandbox == nil {
				show.line("Runs and checks are confined by the kernel (%s).", d.Sandbox)
			} else {
				show.line("There is no sandbox here: %v. The demo runs unconfined, with `sandbox: none`.", d.NoSandbox)
			}
			announce := func(comment, command string) {
				if comment != "" {
					show.line("\n%s", dim.of("# %s", comment))
				}
				show.line("%s", bold.of("$ %s", command))
			}
			if err := d.Play(ctx, announce, show.block); err != nil {
				return err
			}
			show.line("Look around:")
			show.next(campaign.Command("cd", d.Home()) + " && ../bin/runagent status fix-rounding")
			return nil
		}),
	}
}
