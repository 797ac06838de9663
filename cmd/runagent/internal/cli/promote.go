package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/promotion"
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
			c, by, err := a.openAsPerson(ctx)
			if err != nil {
				return err
			}
			result := &promoteResult{}
			req := promotion.Request{By: by, Integrated: t.integrated, OnCheck: a.announceCheck, OnNote: func(text string) {
				if !slices.Contains(result.Notes, text) { // It starts over when a tip moves.
					result.Notes = append(result.Notes, text)
					a.printNotes([]string{text})
				}
			}}
			if req.Contract, err = t.required(c); err != nil {
				return err
			}
			if asPull && (dryRun || t.integrated) {
				return schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "promote", req.Contract, "--dry-run"),
					"--pr goes with neither --dry-run nor --integrated: a dry run without it passes the same gate"))
			} else if asPull {
				return a.offer(ctx, c, req, reviewers, result)
			} else if len(reviewers) > 0 {
				return schema.Refuse(schema.Because(schema.InvalidInput, offer.Command(req.Contract, reviewers...), "--reviewer goes with --pr"))
			}
			promote, done := promotion.Promote, "is promoted"
			if dryRun {
				promote, done = promotion.Preview, "passes the gate; nothing has moved"
			}
			p, err := promote(ctx, c, req)
			if err != nil {
				return err
			}
			result.Promotion = p
			a.result = result
			a.out.line("%s %s", bold.of("%s", req.Contract), green.of("%s", done))
			a.printPromotion(p)
			if dryRun && p.Landed.Binding != p.Reviewed.Binding {
				a.out.line("  the result differs from the candidate, so promote will run the checks on it")
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "run the gate, and land nothing")
	cmd.Flags().BoolVar(&asPull, "pr", false, "open a pull request as the builder, and move no branch here")
	cmd.Flags().StringSliceVar(&reviewers, "reviewer", nil, "with --pr, ask `LOGIN` for a review; the gate judges it if they are in forge.opted_in")
	return t.integratedFlag(t.argument(cmd))
}

type offerResult struct {
	promoteResult
	Offer *campaign.Offer `json:"offer,omitempty"`
}

func (a *app) offer(ctx context.Context, c *campaign.Campaign, req promotion.Request, reviewers []string, result *promoteResult) error {
	if err := offer.Make(ctx, c, req, reviewers); err != nil {
		return err
	}
	status, err := c.Status(ctx, req.Contract)
	if err != nil {
		return err
	}
	result.Promotion = status.Promotion
	a.result = &offerResult{*result, status.Offer}
	a.out.line("%s %s", bold.of("%s", status.ID), green.of("%s", map[bool]string{true: "is promoted", false: "passes the gate"}[status.Promotion != nil]))
	a.printOffer(status.Offer)
	if login := offer.Unasked(c, reviewers); login != "" && status.Promotion == nil {
		a.err.line("%s the gate judges it only while someone in forge.opted_in is asked to review it: %s", yellow.of("note:"), offer.Command(status.ID, login))
	}
	a.printNext(ctx, c, status.ID)
	return nil
}

func (a *app) printPromotion(p *campaign.Promotion) {
	for _, l := range p.Repos {
		switch {
		case len(l.Uncommitted) > 0:
			a.out.line("  %s: yours to commit on %s: %s", l.Repo, l.Branch, strings.Join(evidence.Strings(l.Uncommitted), " "))
		case p.ByPull && l.From != l.To:
			a.out.line("  %s: %s was merged into %s on the forge", l.Repo, short(l.To), l.Branch)
		case l.From == l.To:
			a.out.line("  %s: %s stays at %s", l.Repo, l.Branch, short(l.To))
		default:
			a.out.line("  %s: %s %s -> %s", l.Repo, l.Branch, short(l.From), short(l.To))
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
			c, by, err := a.openAsPerson(ctx)
			if err != nil {
				return err
			}
			id, err := t.required(c)
			if err != nil {
				return err
			}
			s, err := c.Rebase(ctx, by, id)
			if err != nil {
				return err
			}
			status, err := c.StatusOf(ctx, s)
			if err != nil {
				return err
			}
			reply := &call.Reply{Contract: status}
			for _, name := range s.RepoNames() {
				if s.Baselines[name].SetupDue {
					reply.Notes = append(reply.Notes, fmt.Sprintf("the setup of %s failed or changed bound files, so what it installed may be out of date. "+
						"The worker is told, and the next rebase tries again. Its output is in %s", name, c.LogFile(id+".setup")))
				}
			}
			a.result = reply
			a.out.line("%s is rebased", bold.of("%s", id))
			a.printWorktrees(status)
			for _, file := range status.Conflicts {
				a.out.line("  %s %s", yellow.of("conflict:"), file)
			}
			a.printNotes(reply.Notes)
			a.printNext(ctx, c, id)
			return nil
		}),
	})
}

func (a *app) printOffer(offer *campaign.Offer) {
	if offer == nil {
		return
	}
	for _, pull := range offer.Pulls {
		state := map[campaign.Ending]string{"": "open", campaign.MergedOtherwise: "merged with another head"}[pull.Ending]
		if pull.URL == "" {
			a.out.line("  %s: the pull request for %s is not open yet", pull.Repo, short(pull.Head))
		} else {
			a.out.line("  %s: the pull request for %s is %s: %s", pull.Repo, short(pull.Head), cmp.Or(state, string(pull.Ending)), pull.URL)
		}
	}
}
