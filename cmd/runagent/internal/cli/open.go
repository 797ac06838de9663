package cli

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

func (a *app) openCommand() *cobra.Command {
	var t target
	var role string
	var shell, afresh bool
	cmd := t.argument(&cobra.Command{
		Use: "open ID", Short: "Work in the candidate yourself, in the worker's CLI and its last session, or in a shell",
		Long: "Work in the candidate yourself, in the worker's CLI and its last session, or in a shell.\n\n" +
			"It is a recorded run, with the role's sandbox and authority, and drive leaves the contract alone meanwhile.\n" +
			"What changes is the role's work and yours, so neither may approve it. On exit, one question records the handoff.",
		Example: "  runagent open fix-rounding\n  runagent open fix-rounding --shell",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			person, err := a.person(ctx)
			if err != nil {
				return err
			}
			id, err := t.required(person.Campaign)
			if err != nil {
				return err
			}
			s, err := person.Campaign.State(id)
			if err != nil {
				return err
			}
			if !term.IsTerminal(int(a.stdin.Fd())) || !a.out.terminal && !a.err.terminal {
				return schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "status", id),
					"open needs a terminal. Without one, `runagent tell` steers the worker, and status names the candidate's folders"))
			}
			seat := &launch.Terminal{Keys: a.stdin, Screen: os.Stdout, Handoff: a.askForHandoff}
			if !a.out.terminal || a.json {
				seat.Screen = os.Stderr
			}
			if shell {
				seat.Shell = cmp.Or(os.Getenv("SHELL"), "/bin/sh")
			}
			req := launch.Request{Role: cmp.Or(role, lastWorker(person.Campaign.Config, s)), Contract: id, Terminal: seat, Resume: !afresh}
			if !shell && person.Campaign.Config.Roles[req.Role].Runner == "acp" {
				return schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "open", id, "--role", req.Role, "--shell"),
					"role %s has the runner acp, whose agent shows no screen: open a shell in its place", req.Role))
			}
			return a.launch(ctx, person, req)
		}),
	})
	cmd.Flags().BoolVar(&shell, "shell", false, "start your shell in place of the role's CLI")
	cmd.Flags().StringVar(&role, "role", "", "the `NAME` of a role that may write (default: the one that worked on it last)")
	cmd.Flags().BoolVar(&afresh, "new", false, "start a new session")
	return cmd
}

// lastWorker names the role that had write scope last, or else the contract's worker.
func lastWorker(cfg campaign.Config, s *campaign.State) string {
	for _, run := range slices.Backward(s.Runs) {
		// A required reviewer that may write has only reviewed, unless it changed something.
		if run.Scope == roles.Write && state.Writes(cfg.Roles[run.Role].Kind) && (run.Changed || run.Role == s.Worker(cfg)) {
			return run.Role
		}
	}
	return cmp.Or(s.Worker(cfg), string(roles.Worker))
}

func (a *app) askForHandoff(ctx context.Context, checkpoint *campaign.Checkpoint) string {
	a.dropTypedAhead()
	if checkpoint != nil {
		a.err.line("the run's checkpoint says: %s", checkpoint.Summary)
		return a.ask(ctx, "That hands the work off. Enter keeps it, or type a better summary:")
	}
	summary := a.ask(ctx, "Hand the work off for checks and review? Say in a line what was done, or Enter to leave it to the worker:")
	switch strings.ToLower(summary) {
	case "n", "no":
		return ""
	case "y", "yes":
		return "Finished at the terminal."
	}
	return summary
}
