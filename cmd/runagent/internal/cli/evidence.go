package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

func (a *app) checkCommand() *cobra.Command {
	var t target
	return t.integratedFlag(t.argument(&cobra.Command{
		Use: "check ID", Short: "Run the criteria's commands on the bound files, and record the evidence", Example: "  runagent check fix-rounding",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			reply, err := a.call(ctx, t.request(call.Check))
			for _, e := range reply.Evidence {
				a.out.line("%s %s on binding %s", mark(e.Passed, false), e.Criterion, short(e.Source.Binding))
				a.printRemarks(e.Remarks)
				if output := reply.Output[e.Criterion]; output != "" {
					a.out.line("    | %s", output)
				}
			}
			a.printNotes(reply.Notes)
			if err == nil && len(reply.Evidence) == 0 {
				a.out.line("no criterion has a command: the reviewer judges them all")
			}
			if err == nil {
				a.printNextForPerson(ctx, t)
			}
			return err
		}),
	}))
}

func (a *app) printRemarks(remarks []campaign.Remark) {
	for _, remark := range remarks {
		tone := plain
		if remark.Warns {
			tone = yellow
		}
		a.out.line("     %s", tone.of("%s", remark.Text))
	}
}

func mark(ok, note bool) styled {
	switch {
	case note:
		return yellow.of("note")
	case ok:
		return green.of("ok  ")
	}
	return red.of("FAIL")
}

func (a *app) verifyCommand() *cobra.Command {
	var t target
	var b bundleFlags
	return b.add(t.integratedFlag(t.argument(&cobra.Command{
		Use: "verify-evidence [ID]", Short: "Recompute the records, bindings, inputs, artifacts and logs",
		Long: "Recompute the records, bindings, inputs, artifacts and logs. It runs nothing and writes nothing.\n\n" +
			"With an ID, every command criterion must have passed on the source as it is now.\n" +
			"Without one, the whole campaign is checked, and unfinished work is no finding.\n\n" +
			"With --bundle, a file from `runagent export` is checked instead, with no campaign and no network.\n" +
			"Exit 0 then means that the key signed it, that its contents agree, and that each --source has its bytes.\n" +
			"Only if it says promoted does exit 0 also mean that the work passed its checks and was approved.",
		Example: "  runagent verify-evidence fix-rounding\n" +
			"  runagent verify-evidence --bundle fix-rounding.json --key lead.pem --source engine=./engine",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			if b.given() {
				return a.verifyBundle(ctx, b, t)
			}
			reply, err := a.call(ctx, t.request(call.Verify))
			if info, statErr := os.Stat(t.contract); err != nil && reply.Claims == nil && statErr == nil && !info.IsDir() {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent verify-evidence --help",
					"%s is a file, and no contract: verify a bundle with --bundle FILE --key PUBLIC_KEY", t.contract))
			}
			a.printClaims(reply.Claims)
			return err
		}),
	})))
}

func (a *app) printClaims(claims []promotion.Claim) {
	for _, claim := range claims {
		a.out.line("%s %s", mark(claim.OK, claim.Note), claim.Text)
	}
}
