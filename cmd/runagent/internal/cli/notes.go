package cli

import (
	"context"
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
)

func (a *app) checkpointCommand() *cobra.Command {
	var t target
	var note campaign.Note
	cmd := &cobra.Command{
		Use: "checkpoint [ID] --summary TEXT", Short: "Leave a note for the next run, bound to the source as it is now",
		Long: "Leave a note for the next run, bound to the source as it is now.\n\n" +
			"A run is complete only if it checkpoints after its last edit. A person's checkpoint answers for\n" +
			"edits made by hand, and for changed inputs and artifacts, and is a fresh handoff.\n\n" +
			"An artifact is an ordinary file in the home repository or the candidate. It cannot be a secret,\n" +
			"such as .env or a private key, or lie in .git or campaign/runtime.",
		Example: `  runagent checkpoint --summary "Halves round to even" --artifact out/report.csv`,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			req := t.request(call.Checkpoint)
			req.Text, req.Next, req.Artifacts = note.Summary, note.Next, note.Artifacts
			req.Dir, _ = os.Getwd() // Without one, artifacts are still found from the home repository.
			reply, err := a.call(ctx, req)
			if err == nil {
				a.out.line("checkpoint recorded at binding %s", short(reply.Checkpoint.Source.Binding))
				a.printNotes(reply.Notes)
				a.printNextForPerson(ctx, t)
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&note.Next, "next", "", "what the next run should do")
	cmd.Flags().StringArrayVar(&note.Artifacts, "artifact", nil, "a file to cite by hash, in the home repository or the candidate; repeat for each `PATH`")
	return t.integratedFlag(t.argument(requiredText(cmd, &note.Summary, "summary", "what was done")))
}

func (a *app) surpriseCommand() *cobra.Command {
	var t target
	var text string
	const raiseExample = `  runagent surprise raise --summary "The corpus expects halves to round up"`
	const resolveExample = `  runagent surprise resolve fix-rounding.s1 --decision "The corpus is wrong; follow the contract"`
	raise := &cobra.Command{
		Use: "raise --summary TEXT", Short: "Report a finding that contradicts the contract, and block it", Args: cobra.NoArgs, Example: raiseExample,
		RunE: a.run(func(ctx context.Context, _ []string) error {
			req := t.request(call.Raise)
			req.Text = text
			reply, err := a.call(ctx, req)
			if err == nil {
				a.out.line("surprise %s raised; the contract is blocked until it is resolved", bold.of("%s", reply.Surprise.ID))
			}
			return err
		}),
	}
	resolve := &cobra.Command{
		Use: "resolve SURPRISE --decision TEXT", Short: "Decide a surprise, so that work can go on", Args: cobra.ExactArgs(1), Example: resolveExample,
		RunE: a.run(func(ctx context.Context, args []string) error {
			req := t.request(call.Resolve)
			req.Surprise, req.Text = args[0], text
			reply, err := a.call(ctx, req)
			if err == nil {
				a.out.line("surprise %s resolved", bold.of("%s", reply.Surprise.ID))
				a.printNextForPerson(ctx, target{contract: campaign.ContractOf(args[0])})
			}
			return err
		}),
	}
	return parent(&cobra.Command{Use: "surprise", Short: "Raise or resolve a finding that contradicts a contract", Example: raiseExample + "\n" + resolveExample},
		t.flag(requiredText(raise, &text, "summary", "what was found")),
		t.flag(requiredText(resolve, &text, "decision", "what was decided; later prompts carry it")))
}

func (a *app) verdictCommand() *cobra.Command {
	var t target
	var reason string
	var findings []string
	cmd := &cobra.Command{
		Use: "verdict approve|reject|escalate --reason TEXT [--finding PATH:LINE:TEXT]...", Short: "Judge the source as it is now",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("verdict takes one of approve, reject and escalate: name the contract with --contract ID")
			}
			return nil
		},
		Long: "Judge the source as it is now.\n\n" +
			"An approval counts only if it is independent. A rejection or an escalation stands until the\n" +
			"bytes change or a person approves.\n\n" +
			"A finding is about one line. Its PATH is REPO/PATH, or relative to your folder or to the top of a\n" +
			"repository, or absolute in the candidate. The worker gets it beside that code, and the next review\n" +
			"sees what became of it. A verdict takes up to 50, each with up to 2,000 bytes of text.",
		ValidArgs: []string{string(campaign.Approve), string(campaign.Reject), string(campaign.Escalate)},
		Example: `  runagent verdict approve --contract fix-rounding --reason "Meets every criterion"` + "\n" +
			`  runagent verdict reject --contract fix-rounding --reason "Ties are wrong" --finding "src/round.go:12:This rounds up"`,
		RunE: a.run(func(ctx context.Context, args []string) error {
			req := t.request(call.Verdict)
			req.Verdict, req.Text = campaign.Judgement(args[0]), reason
			req.Findings = findings
			req.Dir, _ = os.Getwd() // Without one, paths are still found from the top of a repository.
			reply, err := a.call(ctx, req)
			if err == nil {
				about := "the change under review"
				if binding := reply.Verdict.Source.Binding; binding != "" {
					about = "binding " + short(binding)
				}
				a.out.line("verdict %s recorded for %s", bold.of("%s", reply.Verdict.Verdict), about)
				a.printNextForPerson(ctx, t)
			}
			return err
		}),
	}
	cmd.Flags().StringArrayVar(&findings, "finding", nil, "what you have to say about one line; repeat for each `PATH:LINE:TEXT`")
	return t.integratedFlag(t.flag(requiredText(cmd, &reason, "reason", "why; the worker reads this after a rejection")))
}
