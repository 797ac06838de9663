package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/socket"
	"github.com/runagent/runagent/schema"
)

func (a *app) contractCommand() *cobra.Command {
	return parent(&cobra.Command{
		Use: "contract", Short: "Propose, accept, change or cancel a bounded piece of work",
		Example: "  runagent contract submit fix-rounding.yaml\n  runagent contract accept fix-rounding",
	},
		a.contractFileCommand(call.Validate, "Check a contract against its schema and the campaign, and record nothing"),
		a.contractFileCommand(call.Submit, "Propose a contract, for the lead to accept"),
		a.acceptCommand(),
		a.showCommand(),
		a.editCommand(),
		a.amendCommand(),
		a.contractBudgetCommand(),
		a.contractIDCommand(call.Cancel, "Cancel a contract for good; its candidate stays on disk"),
		a.fromIssueCommand(),
		a.fromPRCommand(),
	)
}

func (a *app) contractFileCommand(op call.Op, summary string) *cobra.Command {
	use, files := string(op)+" FILE|-", cobra.ExactArgs(1)
	if op == call.Submit {
		use, files = "submit FILE|-...", cobra.MinimumNArgs(1)
	}
	return &cobra.Command{
		Use: use, Short: summary, Args: files,
		Example: "  runagent contract " + string(op) + " fix-rounding.yaml",
		RunE: a.run(func(ctx context.Context, args []string) (err error) {
			if len(args) > 1 {
				return a.submitEach(ctx, args)
			}
			req := call.Request{Op: op}
			if req.File, req.Body, err = a.readContract(args[0]); err != nil {
				return err
			}
			reply, err := a.call(ctx, req)
			a.printNotes(reply.Notes)
			switch {
			case err != nil:
			case op == call.Validate:
				a.out.line("%s is a valid contract", req.File)
			case op == call.Amend:
				a.printAmended(reply.Contract)
			default:
				a.printStage(reply.Contract)
			}
			return err
		}),
	}
}

// amendCommand takes a contract's new file or, with a flag, the id of one to change as it is stored.
func (a *app) amendCommand() *cobra.Command {
	cmd := a.contractFileCommand(call.Amend, "Replace a contract; the candidate stays, and evidence and verdicts start over")
	cmd.Use += "|ID"
	cmd.Example += "\n  runagent contract amend fix-rounding --budget-usd 5"
	var change call.Change
	flags := cmd.Flags()
	flags.Float64Var(&change.BudgetUSD, "budget-usd", 0, "let the runs of the contract ID have this `COST` together")
	flags.StringArrayVar(&change.DropInputs, "drop-input", nil, "take this `PATH` out of the inputs of the contract ID; may be repeated")
	flags.StringArrayVar(&change.DropDependencies, "drop-dependency", nil, "let the contract ID no longer wait for the contract `OTHER`; may be repeated")
	flags.StringArrayVar(&change.DropReviewers, "drop-reviewer", nil, "let the contract ID no longer need the approval of this `ROLE`; may be repeated")
	flags.StringArrayVar(&change.AddWrite, "add-write", nil, "let the contract ID change this file or folder, given as `REPO/PATH`; may be repeated")
	editsTests := flags.Bool("edits-tests", false, "let the work of the contract ID change or drop old tests")
	fromFile := cmd.RunE
	stored := a.run(func(ctx context.Context, args []string) error {
		if flags.Changed("budget-usd") && !call.IsBudget(change.BudgetUSD) {
			return schema.Refuse(schema.Because(schema.InvalidInput, "runagent contract amend --help",
				"--budget-usd takes a number of dollars that is more than 0"))
		}
		if flags.Changed("edits-tests") {
			change.EditsTests = editsTests
		}
		reply, err := a.call(ctx, call.Request{Op: call.Amend, Contract: args[0], Change: &change})
		if err == nil {
			a.printAmended(reply.Contract)
		}
		return err
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if slices.ContainsFunc([]string{"budget-usd", "drop-input", "drop-dependency", "drop-reviewer", "add-write", "edits-tests"}, flags.Changed) {
			return stored(cmd, args)
		}
		return fromFile(cmd, args)
	}
	return cmd
}

func (a *app) printAmended(status *campaign.Status) {
	a.out.line("%s is amended, and is %s", bold.of("%s", status.ID), status.State)
	a.printStep(status)
}

// submitEach reads each file once, as it must for stdin or a pipe, and goes on past one that it cannot read.
func (a *app) submitEach(ctx context.Context, files []string) error {
	var found schema.Findings
	var requests []call.Request
	for _, file := range files {
		name, body, err := a.readContract(file)
		if found.Take(err); err == nil {
			requests = append(requests, call.Request{Op: call.Submit, File: name, Body: body})
		}
	}
	found.Take(a.callEach(ctx, requests))
	return found.Err()
}

// readContract reads just past the size limit, so that the one reader can refuse a larger file.
func (a *app) readContract(path string) (name string, body []byte, err error) {
	const pastLimit = 1<<20 + 1
	name, in := "stdin", a.stdin
	if path != "-" {
		var file *os.File
		if file, err = os.Open(disk.ExpandHome(path)); err == nil {
			defer func() { _ = file.Close() }()
		}
		name, in = path, file
	}
	if err == nil {
		body, err = io.ReadAll(io.LimitReader(in, pastLimit))
	}
	if err != nil {
		err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent schema contract", "cannot read the contract: %v; give its file, or - for stdin", err).About(name))
	}
	return name, body, err
}

func (a *app) contractIDCommand(op call.Op, summary string) *cobra.Command {
	var t target
	cmd := t.argument(&cobra.Command{
		Use: string(op) + " ID...", Short: summary, Example: "  runagent contract " + string(op) + " fix-rounding",
		RunE: a.run(func(ctx context.Context, ids []string) error {
			if len(ids) > 1 {
				requests := make([]call.Request, len(ids))
				for i, id := range ids {
					requests[i] = call.Request{Op: op, Contract: id}
				}
				return a.callEach(ctx, requests)
			}
			reply, err := a.call(ctx, t.request(op))
			if err == nil {
				if op == call.Accept {
					a.printNotes(reply.Notes)
				}
				a.printStage(reply.Contract)
			}
			return err
		}),
	})
	one := cmd.Args
	cmd.Args = func(cmd *cobra.Command, ids []string) error {
		if len(ids) > 1 && t.contract == "" {
			return nil
		}
		return one(cmd, ids)
	}
	return cmd
}

// acceptCommand takes ids, or --all.
func (a *app) acceptCommand() *cobra.Command {
	cmd := a.contractIDCommand(call.Accept, "Accept a proposed contract, so that work on it can start")
	cmd.Example += "\n  runagent contract accept --all"
	all := cmd.Flags().Bool("all", false, "accept every proposed contract, but those that a watch has made from issues")
	byID := cmd.RunE
	acceptAll := a.run(func(ctx context.Context, _ []string) error {
		reply, err := a.call(ctx, call.Request{Op: call.Accept, All: true})
		if a.printEach(reply); err == nil && len(reply.Contracts) == 0 {
			a.out.line("There is nothing to accept.")
		} else if err == nil && !socket.Inside() {
			a.out.next("runagent drive")
		}
		return err
	})
	cmd.RunE = func(cmd *cobra.Command, ids []string) error {
		if !*all {
			return byID(cmd, ids)
		} else if len(ids) > 0 || cmd.Flags().Changed("contract") {
			return errors.New("give ids or --all, and not both")
		}
		return acceptAll(cmd, ids)
	}
	return cmd
}

func (a *app) printEach(done *call.Reply) {
	a.printNotes(done.Notes)
	for _, status := range done.Contracts {
		a.out.line("%s is %s", bold.of("%s", status.ID), status.State)
	}
}

func (a *app) callEach(ctx context.Context, requests []call.Request) error {
	done, err := call.Each(ctx, a.send, requests)
	a.result = done
	a.printEach(done)
	if err == nil && len(done.Contracts) > 0 {
		a.printStep(done.Contracts[0])
	}
	return err
}

func (a *app) printNotes(notes []string) {
	for _, note := range notes {
		a.out.line("%s %s", yellow.of("note"), note)
	}
}

func (a *app) printStage(status *campaign.Status) {
	a.out.line("%s is %s", bold.of("%s", status.ID), status.State)
	a.printOffer(status.Offer)
	a.printStep(status)
}

// printStep tells a person what comes next. A run is not told: the step is not its own.
func (a *app) printStep(status *campaign.Status) {
	if status.Step != nil && !socket.Inside() {
		a.out.next(status.Step.Reason.Next)
	}
}

// printNext looks the step up after a command that has already succeeded.
func (a *app) printNext(ctx context.Context, c *campaign.Campaign, id string) {
	if status, err := c.Status(ctx, id); err == nil && id != "" && status.Step != nil {
		a.out.line("%s: %s", id, status.Step.Reason.Message)
		a.printStep(status)
	}
}

// printNextForPerson is printNext after a call, which a run may have made instead.
func (a *app) printNextForPerson(ctx context.Context, t target) {
	if a.json {
		return
	}
	if c, err := a.open(); err == nil {
		a.printNext(ctx, c, cmp.Or(t.contract, c.Here))
	}
}
