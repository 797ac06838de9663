package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/keys"
	"github.com/runagent/runagent/internal/core/statement"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

func (a *app) attestCommand() *cobra.Command {
	var req call.Attestation
	cmd := &cobra.Command{
		Use: "attest [ID...]", Short: "Sign promotions onto the branch " + statement.Branch + ", or push that branch",
		Long: "Sign a statement of each promotion onto the branch " + statement.Branch + " of each repository that it changed.\n" +
			"With `attest: true`, every new promotion does this by itself. A promotion that this key has signed is left as it is.\n\n" +
			"The key is runagent's own, unless --ssh-key or git's setting " + keys.SSHSetting + " names an SSH key:\n" +
			"a private one, or the .pub file of one that ssh-agent holds.",
		Example: "  runagent attest --all\n  runagent attest --push\n  runagent attest fix-rounding --ssh-key ~/.ssh/id_ed25519.pub",
		RunE: a.run(func(ctx context.Context, ids []string) error {
			usage := func(text string) error {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent attest --help", "%s", text))
			}
			switch {
			case len(ids) == 0 && !req.All && !req.Push:
				return usage("name the contracts, or give --all or --push")
			case req.Remote != "" && !req.Push:
				return usage("--remote goes with --push")
			}
			c, err := a.open()
			if err != nil {
				return err
			}
			req.Contracts = ids
			req.SSHKey = disk.ExpandHome(req.SSHKey)
			reply, err := call.Attest(ctx, c, req)
			a.result = reply
			a.printAttested(reply, req)
			return err
		}),
	}
	cmd.Flags().BoolVar(&req.All, "all", false, "sign every promoted contract")
	cmd.Flags().BoolVar(&req.Push, "push", false, "fetch the remote's branch, join it with yours, and push it")
	cmd.Flags().StringVar(&req.Remote, "remote", "", "with --push, use the remote `NAME` and not the target branch's own")
	cmd.Flags().StringVar(&req.SSHKey, "ssh-key", "", "sign with the SSH key in `FILE`, or through ssh-agent for a public one")
	return cmd
}

func (a *app) printAttested(reply *call.AttestReply, req call.Attestation) {
	before := 0
	for _, s := range reply.Statements {
		if s.Added {
			a.out.line("%s: signed %s in %s with %s", bold.of("%s", s.Contract), short(cmp.Or(s.Commit, s.Tree)), s.Repo, s.Signer)
		} else {
			before++
		}
	}
	if before > 0 {
		a.out.line("statements that were there already: %d", before)
	} else if req.All && len(reply.Statements) == 0 {
		a.out.line("no statement was signed")
	}
	for _, shared := range reply.Shared {
		if shared.Pushed {
			a.out.line("%s: pushed %s to %s", shared.Repo, statement.Branch, shared.Remote)
		} else {
			a.out.line("%s: %s lacks no statement", shared.Repo, shared.Remote)
		}
	}
	a.printNotes(reply.Notes)
	if len(reply.Statements) > before && !req.Push {
		a.out.next("runagent attest --push")
	}
}
