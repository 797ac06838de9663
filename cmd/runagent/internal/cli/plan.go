package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/schema"
)

func (a *app) planCommand() *cobra.Command {
	var answer string
	var yes bool
	cmd := &cobra.Command{
		Use: "plan FILE|TEXT|-", Short: "Have the pilot propose contracts, and accept, edit or answer them as one plan",
		Long: "Have the pilot propose contracts, and accept, edit or answer them as one plan.\n\n" +
			"It starts a campaign if the repository has none. With no terminal it shows the plan, and leaves it proposed.\n" +
			"The same text again shows a plan that still waits, with no new run.",
		Example: "  runagent plan SPEC.md\n  runagent plan \"move all money to decimals\"\n  runagent plan --answer \"do the parser first\"",
		Args: func(cmd *cobra.Command, args []string) error {
			if answers := cmd.Flags().Changed("answer"); answers == (len(args) > 0) {
				return errors.New("give a file, a text or - to plan for, or else --answer for the last plan")
			} else if answers && strings.TrimSpace(answer) == "" {
				return errors.New("--answer is empty: say what to change")
			}
			return nil
		},
		RunE: a.run(func(ctx context.Context, args []string) (err error) {
			req, open := call.Request{Op: call.Plan, Answer: answer}, a.person
			if len(args) > 0 {
				if req.Text, err = a.readSpec(args); err != nil {
					return err
				}
				open = a.personInNewOrOldCampaign
			}
			person, err := open(ctx)
			if err != nil {
				return err
			}
			person.OnNote = nil // The notes follow the plan.
			return a.plan(ctx, person, req, yes)
		}),
	}
	cmd.SetFlagErrorFunc(textWithDash)
	cmd.Flags().StringVar(&answer, "answer", "", "have the pilot revise the last plan, as this `TEXT` says")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "accept the plan without asking")
	return cmd
}

// fileLike matches one word with a folder or an extension in it, and any name of a document.
var fileLike = lazy.Regexp(`^\S*(/\S*|\.\w{1,8})$|^[^\n]{0,60}\.(?i:md|txt|rst)$`)

// readSpec takes an argument for a file if there is one of that name. A mistyped name must not be planned for.
func (a *app) readSpec(args []string) (text string, err error) {
	path := disk.ExpandHome(args[0])
	file, unopened := os.Open(path)
	switch named := len(args) == 1 && args[0] != "-"; {
	case unopened == nil && named:
		text, err = schema.Text(path, file)
	case named && fileLike().MatchString(path) && len(strings.Fields(path)) <= 3:
		err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent plan --help",
			"cannot read the file: %v. If that was meant as the text itself, give it on stdin, with -", unopened).About(path))
	default:
		if text, err = a.words(args); err == nil && args[0] != "-" {
			err = call.CheckText(text, "the text to plan for", "plan")
		}
	}
	if unopened == nil {
		_ = file.Close()
	}
	if err == nil && strings.TrimSpace(text) == "" {
		err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent plan --help", "%s is empty: say what you want", args[0]))
	}
	return text, err
}

// plan goes round until the person accepts the plan, or leaves it.
func (a *app) plan(ctx context.Context, person call.Person, req call.Request, yes bool) error {
	reply := &call.Reply{}
	err := person.Plan(ctx, req, reply)
	for reply.Runs != nil {
		a.result, a.judging = reply, true
		a.printProposals(reply)
		round := reply.Runs[0].ID
		if yes && err == nil {
			return a.acceptPlan(ctx, person, reply)
		} else if !a.canAsk() || ctx.Err() != nil {
			break
		}
		a.err.reasons(schema.Reasons(err))
		accept, edit, answer := a.askAboutPlan(ctx, reply.Contracts)
		if accept {
			return a.acceptPlan(ctx, person, reply)
		} else if edit == "" && answer == "" {
			break
		}
		if reply = new(call.Reply); answer != "" {
			err = person.Plan(ctx, call.Request{Op: call.Plan, Run: round, Answer: answer}, reply)
			continue
		}
		a.err.reasons(schema.Reasons(a.editContract(ctx, edit)))
		err = person.ShowPlan(ctx, round, reply)
	}
	if len(reply.Contracts) > 0 {
		accept := []string{"runagent", "contract", "accept"}
		for _, status := range reply.Contracts {
			accept = append(accept, status.ID)
		}
		a.out.line("Nothing is accepted yet. `runagent contract edit ID` changes one, and `runagent plan --answer TEXT` has the pilot revise them.")
		a.out.next(campaign.Command(accept...))
	}
	return err
}

// askAboutPlan returns at most one of its three. With none, the plan stays proposed.
func (a *app) askAboutPlan(ctx context.Context, proposals []*campaign.Status) (accept bool, edit, answer string) {
	question := "[a]ccept all, [e]dit NUMBER, answer in words for another round, or Enter to leave it proposed:"
	if len(proposals) == 0 {
		question = "Answer in words for another round, or Enter to leave:"
	}
	a.dropTypedAhead()
	for ctx.Err() == nil {
		answer = a.ask(ctx, question)
		words := strings.Fields(strings.ToLower(answer))
		switch said := strings.Join(words, " "); {
		case slices.Contains([]string{"", "n", "no", "q", "quit"}, said):
			return false, "", ""
		case slices.Contains([]string{"a", "y", "yes", "all", "accept", "accept all"}, said):
			return len(proposals) > 0, "", ""
		case (words[0] == "e" || words[0] == "edit") && len(words) <= 2:
			for i, status := range proposals {
				if named := words[len(words)-1]; len(words) == 1 && len(proposals) == 1 || named == strconv.Itoa(i+1) || named == strings.ToLower(status.ID) {
					return false, status.ID, ""
				}
			}
			a.err.line("Give the number of the contract to edit, as in: e 1")
		case len(words) > 1:
			return false, "", answer
		default: // One word is more likely a slip than worth a run.
			a.err.line("An answer starts another run of the pilot, so it takes more than one word.")
		}
	}
	return false, "", ""
}

// acceptPlan accepts the proposals as they were shown. One that has changed since stays proposed, and so do all.
func (a *app) acceptPlan(ctx context.Context, person call.Person, reply *call.Reply) error {
	var requests []call.Request
	for _, shown := range reply.Contracts {
		if now, err := person.Campaign.State(shown.ID); err != nil {
			return err
		} else if now.Digest != shown.Digest {
			return schema.Refuse(schema.Because(schema.ConfigChanged, campaign.Command("runagent", "status", shown.ID),
				"%s was amended after the plan was shown, so nothing is accepted", shown.ID))
		}
		requests = append(requests, call.Request{Op: call.Accept, Contract: shown.ID})
	}
	accepted, err := call.Each(ctx, person.AsPerson, requests)
	reply.Contracts = accepted.Contracts
	for _, status := range accepted.Contracts {
		a.out.line("%s is %s", bold.of("%s", status.ID), status.State)
	}
	if err == nil {
		a.out.next("runagent drive")
	}
	return err
}

func (a *app) printProposals(plan *call.Reply) {
	a.out.line("")
	for i, status := range plan.Contracts {
		a.out.line("%d. %s: %s", i+1, bold.of("%s", status.ID), status.Goal)
		a.printTerms(status)
	}
	if plan.Withdrawn != nil {
		a.out.line("withdrawn: %s", strings.Join(plan.Withdrawn, " "))
	}
	if k := plan.Checkpoint; k != nil {
		a.out.line("the pilot says: %s", strings.TrimSpace(k.Summary+"\n"+k.Next))
	}
	a.printNotes(plan.Notes)
	a.printRun(plan.Runs[0])
}
