package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

type runResult struct {
	call.Answer
	Run    *campaign.Run `json:"run,omitempty"`
	Prompt string        `json:"prompt,omitempty"`
}

func (a *app) launchCommand() *cobra.Command {
	var t target
	var req launch.Request
	var dryRun bool
	cmd := &cobra.Command{
		Use: "launch --role NAME", Short: "Run one role, on a contract or without one",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("launch takes no arguments: write --role NAME --contract ID")
			}
			return nil
		},
		Long: "Run one role, on a contract or without one.\n\n" +
			"The first launch pins the baseline and makes the candidate. Ctrl-C ends the run and keeps its work.",
		Example: "  runagent launch --role worker --contract fix-rounding\n  runagent launch --role pilot --prompt \"Plan the move to decimal money\"",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			person, err := a.person(ctx)
			if err != nil {
				return err
			}
			req.Contract = cmp.Or(t.contract, person.Campaign.Here)
			req.Integrated = t.integrated
			if !dryRun {
				return a.launch(ctx, person, req)
			}
			result := &runResult{}
			a.result = result
			result.Run, result.Prompt, err = person.PreviewLaunch(ctx, req)
			a.out.block(result.Prompt)
			return err
		}),
	}
	cmd.Flags().StringVar(&req.Prompt, "prompt", "", "`TEXT` to add to the run's prompt")
	cmd.Flags().BoolVar(&req.Resume, "resume", false, "continue this role's last session on the contract")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the prompt, and start nothing")
	return t.integratedFlag(t.flag(requiredText(cmd, &req.Role, "role", "the role's `NAME` in campaign.yaml")))
}

// launch runs a role, and says how that went and what comes next.
func (a *app) launch(ctx context.Context, person call.Person, req launch.Request) (err error) {
	result := &runResult{}
	a.result = result
	if result.Run, err = person.Launch(ctx, req); result.Run != nil {
		a.judging = true
		a.printRun(result.Run)
	}
	if err == nil && !a.json {
		a.printNext(ctx, person.Campaign, req.Contract)
	}
	return err
}

func (a *app) printRun(run *campaign.Run) {
	look := cmp.Or(map[campaign.Outcome]style{campaign.Complete: green, campaign.Failed: red}[run.Outcome], yellow)
	took := cmp.Or(run.Ended, time.Now()).Sub(run.Started).Seconds()
	a.out.line("run %s (%s): %s, %s, %s", bold.of("%s", run.ID), run.Role, look.of("%s", run.Outcome), fmt.Sprintf("%.1f s", took), runCost(run))
	if run.Machine != "" {
		a.out.line("  on the machine %s", run.Machine)
	}
	for _, denied := range run.Denied {
		a.out.line("  %s %s", yellow.of("denied:"), denied)
	}
}

func (a *app) stopCommand() *cobra.Command {
	var name runOrContract
	return name.flag(&cobra.Command{
		Use: "stop RUN|ID", Short: "End a live run, or that of a contract, and keep its work", Args: cobra.ExactArgs(1),
		Example: "  runagent stop fix-rounding\n  runagent stop fix-rounding.r1",
		RunE: a.run(func(ctx context.Context, args []string) error {
			person, err := a.person(ctx)
			if err != nil {
				return err
			}
			id := args[0]
			if s, err := name.contract(person.Campaign, id); err != nil {
				return err
			} else if s != nil && len(s.Live()) == 0 {
				return schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "status", id), "no run is live on %s", id))
			} else if s != nil {
				id = s.Live()[0].ID
			}
			run, err := person.Stop(ctx, id)
			if err == nil {
				a.result = &runResult{Run: run}
				a.printRun(run)
			}
			return err
		}),
	})
}
