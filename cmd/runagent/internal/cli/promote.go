package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

type promoteResult struct {
	call.Answer
	Promotion *campaign.Promotion `json:"promotion,omitempty"`
	Notes     []string            `json:"notes,omitempty"`
}

func (a *app) promoteCommand() *cobra.Command {
	var t target
	var dryRun, asPull bool
	var reviewers []string
	cmd := &cobra.Command{
		Use: "promote ID", Short: "Land the work, if its evidence and approval are about exactly these bytes",
		Example: "  runagent promote fix-rounding --dry-run\n  runagent promote fix-rounding\n  runagent promote fix-rounding --pr --reviewer dev",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			person, err := a.person(ctx)
			if err != nil {
				return err
			}
			id, err := t.required(person.Campaign)
			if err != nil {
				return err
			}
			person.OnNote = func(text string) { a.printNotes([]string{text}) }
			switch {
			case asPull && (dryRun || t.integrated):
				return schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "promote", id, "--dry-run"),
					"--pr goes with neither --dry-run nor --integrated: a dry run without it passes the same gate"))
			case asPull:
				status, notes, err := person.Offer(ctx, call.Promotion{Contract: id}, reviewers)
				if err == nil {
					a.answerOffered(ctx, person.Campaign, status, notes, reviewers)
				}
				return err
			}
			return a.landing(ctx, person, call.Promotion{Contract: id, Integrated: t.integrated, DryRun: dryRun}, reviewers)
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "run the gate, and land nothing")
	cmd.Flags().BoolVar(&asPull, "pr", false, "open a pull request as the builder, and move no branch here")
	cmd.Flags().StringSliceVar(&reviewers, "reviewer", nil, "with --pr, ask `LOGIN` for a review; the approver judges it if they are in forge.opted_in")
	return t.integratedFlag(t.argument(cmd))
}

func (a *app) landing(ctx context.Context, person call.Person, req call.Promotion, reviewers []string) error {
	switch landed, err := person.Land(ctx, req, reviewers); {
	case err != nil:
		return err
	case landed.Offered != nil:
		a.answerOffered(ctx, person.Campaign, landed.Offered, landed.Notes, reviewers)
	default:
		a.answerPromoted(req, landed.Promotion, landed.Notes)
	}
	return nil
}

func (a *app) answerPromoted(req call.Promotion, promotion *campaign.Promotion, notes []string) {
	a.result = &promoteResult{Promotion: promotion, Notes: notes}
	done := "is promoted"
	if req.DryRun {
		done = "passes the gate; nothing has moved"
	}
	a.out.line("%s %s", bold.of("%s", req.Contract), green.of("%s", done))
	a.printPromotion(promotion)
	if req.DryRun && promotion.Landed.Binding != promotion.Reviewed.Binding {
		a.out.line("  the result differs from the candidate, so promote will run the checks on it")
	}
}

type offerResult struct {
	promoteResult
	Offer *campaign.Offer `json:"offer,omitempty"`
}

func (a *app) answerOffered(ctx context.Context, c *campaign.Campaign, status *campaign.Status, notes, reviewers []string) {
	id := status.ID
	a.result = &offerResult{promoteResult{Promotion: status.Promotion, Notes: notes}, status.Offer}
	done := "passes the gate"
	if status.Promotion != nil {
		done = "is promoted"
	}
	a.out.line("%s %s", bold.of("%s", id), green.of("%s", done))
	a.printOffer(status.Offer)
	if login := offer.Unasked(c, reviewers); login != "" && status.Promotion == nil {
		a.warn("the approver judges it only while someone in forge.opted_in is asked to review it: " + offer.Command(id, login))
	}
	a.printNext(ctx, c, id)
}

func (a *app) printPromotion(p *campaign.Promotion) {
	for _, l := range p.Repos {
		switch {
		case len(l.Uncommitted) > 0:
			a.out.line("  %s: yours to commit on %s: %s", l.Repo, l.Branch, strings.Join(evidence.Strings(l.Uncommitted), " "))
		case l.MergeCommit != "":
			a.out.line("  %s: %s was merged into %s on the forge, as %s", l.Repo, short(l.To), l.Branch, short(l.MergeCommit))
		case p.ByPull && l.From != l.To:
			a.out.line("  %s: %s was merged into %s on the forge", l.Repo, short(l.To), l.Branch)
		case l.From == l.To:
			a.out.line("  %s: %s stays at %s", l.Repo, l.Branch, short(l.To))
		default:
			a.out.line("  %s: %s %s -> %s", l.Repo, l.Branch, short(l.From), short(l.To))
		}
		for _, file := range l.Merged {
			a.out.line("    merged by lines: %s", file.Path)
		}
	}
}

func (a *app) rebaseCommand() *cobra.Command {
	var t target
	return t.argument(&cobra.Command{
		Use: "rebase ID", Short: "Merge the candidate onto the tips of its branches, and pin them as the baseline",
		Long: "Merge the candidate onto the tips of its branches, and pin them as the baseline.\n\n" +
			"Conflicts and hand-made commits are left as uncommitted changes. The work as it was is kept\n" +
			"in refs/runagent/before-rebase/ID. A contract with no candidate gets one.",
		Example: "  runagent rebase fix-rounding",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			person, err := a.person(ctx)
			if err != nil {
				return err
			}
			id, err := t.required(person.Campaign)
			if err != nil {
				return err
			}
			person.OnNote = nil // The notes follow the result.
			status, notes, err := person.Rebase(ctx, id)
			if err != nil {
				return err
			}
			a.result = &call.Reply{Contract: status, Notes: notes}
			a.out.line("%s is rebased", bold.of("%s", id))
			a.printWorktrees(status)
			for _, file := range status.Conflicts {
				a.out.line("  %s %s", yellow.of("conflict:"), file)
			}
			a.printNotes(notes)
			a.printNext(ctx, person.Campaign, id)
			return nil
		}),
	})
}

func (a *app) printOffer(offer *campaign.Offer) {
	if offer == nil {
		return
	}
	for _, pull := range offer.Pulls {
		state := map[campaign.Ending]string{"": "open", campaign.MergedOtherwise: "merged, but not proved"}[pull.Ending]
		if pull.URL == "" {
			a.out.line("  %s: the pull request for %s is not open yet", pull.Repo, short(pull.Head))
		} else {
			a.out.line("  %s: the pull request for %s is %s: %s", pull.Repo, short(pull.Head), cmp.Or(state, string(pull.Ending)), pull.URL)
		}
	}
}
