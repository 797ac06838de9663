package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/cmd/runagent/internal/watch"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

type reviewResult struct {
	call.Answer
	Review *review.Review `json:"review,omitempty"`
}

func (a *app) reviewCommand() *cobra.Command {
	return parent(&cobra.Command{
		Use: "review", Short: "Approve low-risk pull requests, and keep no approval over commits that it did not review",
		Long: "Approve low-risk pull requests, and keep no approval over commits that it did not review.\n\n" +
			"In campaign/campaign.yaml:\n\n" +
			"  forge:\n    kind: gitea\n    url: https://gitea.example.com\n    token_env: APPROVER_TOKEN\n    login: approver\n" +
			"    webhook_secret_env: APPROVER_HOOK_SECRET\n    repos: {acme/engine: {mode: all}}\n\n" +
			"The policy is .runagent/review.yaml on each repository's default branch: see `runagent schema review`.",
		Example: "  runagent review local\n  runagent review pr acme/engine#12\n  runagent review serve --listen 127.0.0.1:7434",
	}, a.reviewPRCommand(), a.reviewLocalCommand(), a.reviewSyncCommand(), a.reviewServeCommand(), a.repoSwitchCommand(true), a.repoSwitchCommand(false))
}

// reviewOptions acts in the name of the person, or where git knows none, of the approver's login.
func reviewOptions(ctx context.Context, c *campaign.Campaign) (review.Options, error) {
	by, err := c.Person(ctx)
	if reasons := schema.Reasons(err); len(reasons) > 0 && reasons[0].Code != schema.NotAuthorized {
		by.Person, err = cmp.Or(c.Config.Forge.Login, "runagent"), nil
	}
	return review.Options{Campaign: c, By: by, Serve: call.Serve}, err
}

func (a *app) reviewPRCommand() *cobra.Command {
	var flags standalone
	var patience time.Duration
	cmd := &cobra.Command{
		Use: "pr OWNER/REPO#N", Short: "Review one pull request and post the result; only an approval exits 0", Args: cobra.ExactArgs(1),
		Long: "Review one pull request and post the result. Only an approval exits 0.\n\n" +
			"Every earlier approval of ours is dismissed first. With --forge it needs no campaign and reads none,\n" +
			"as in a CI job: the flags then say who approves and who judges.",
		Example: "  runagent review pr acme/engine#12\n" +
			"  runagent review pr acme/engine#12 --forge github --login 'github-actions[bot]' --runner claude --env ANTHROPIC_API_KEY",
		RunE: a.run(func(ctx context.Context, args []string) error {
			ref, err := parsePull(args[0], "runagent review pr --help")
			if err != nil {
				return err
			}
			o, err := flags.open(ctx, a, ref.Repo)
			if err != nil {
				return err
			}
			o.OnEvent, o.InJob = a.follow(), inJob()
			if patience < 0 {
				return schema.Refuse(schema.Because(schema.InvalidInput, "runagent review pr --help", "--wait cannot be negative"))
			} else if o.InJob && flags.given() && !flags.cmd.Flags().Changed("wait") {
				patience = jobPatience
			}
			engine, err := review.Open(o)
			if err != nil {
				return err
			}
			r, err := a.reviewPatiently(ctx, engine, ref, patience)
			a.result = &reviewResult{Review: r}
			if r.ID == "" && errors.Is(err, forge.ErrNotFound) {
				return engine.NotFound(ref, "runagent review pr --help")
			} else if err != nil {
				return engine.Failed(err)
			}
			var found schema.Findings
			found.Take(a.printReview(r, o.Campaign, flags.given()))
			found.Take(engine.Failed(r.Unpublished()))
			return found.Err()
		}),
	}
	cmd.Flags().DurationVar(&patience, "wait", 0, "while the result is wait, try again for this `DURATION`; by default 1m in a CI job")
	return flags.addForge(flags.addJudge(cmd))
}

// jobPatience is how long a CI job tries a wait again, unless it is told.
const jobPatience = time.Minute

// inJob goes by the variables that CI systems set.
func inJob() bool {
	return slices.ContainsFunc([]string{"CI", "GITHUB_ACTIONS", "GITEA_ACTIONS", "GITHUB_SERVER_URL"}, func(name string) bool {
		return !slices.Contains([]string{"", "0", "false"}, strings.ToLower(os.Getenv(name)))
	})
}

// reviewPatiently reviews again while the result is wait, with pauses that double, until patience has passed.
func (a *app) reviewPatiently(ctx context.Context, engine *review.Engine, ref forge.Ref, patience time.Duration) (*review.Review, error) {
	deadline := time.Now().Add(patience)
	r, err := engine.Review(ctx, ref)
	for pause := 5 * time.Second; ; pause = min(2*pause, 5*time.Minute) {
		left := time.Until(deadline)
		if err != nil || r.Result != review.Wait || left <= 0 {
			return r, err
		}
		a.err.line("%s %s; trying again in %s", yellow.of("wait:"), r.Reason, min(pause, left).Round(time.Second))
		select {
		case <-ctx.Done():
			return r, nil
		case <-time.After(min(pause, left)):
			r, err = engine.ReviewAgain(ctx, ref)
		}
	}
}

func (a *app) reviewLocalCommand() *cobra.Command {
	var flags standalone
	var base string
	cmd := &cobra.Command{
		Use: "local", Short: "Put the commits of this branch through the same rules and judge; nothing is posted", Args: cobra.NoArgs,
		Long: "Put the commits of this branch through the same rules and judge. Nothing is posted, and only an approval exits 0.\n\n" +
			"The policy comes from the default branch. With --runner it needs no campaign.",
		Example: "  runagent review local\n  runagent review local --base release-2 --runner claude",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			o, err := flags.open(ctx, a, "")
			if err != nil {
				return err
			}
			o.OnEvent = a.follow()
			r, dirty, err := review.Local(ctx, o, ".", base)
			if err != nil {
				return err
			}
			if a.result = (&reviewResult{Review: r}); dirty {
				a.err.line("%s only commits are reviewed, and this checkout has changes that are not committed", yellow.of("note:"))
			}
			return a.printReview(r, o.Campaign, flags.given())
		}),
	}
	cmd.Flags().StringVar(&base, "base", "", "compare with `REF`, and not with the default branch")
	return flags.addJudge(cmd)
}

// printReview returns the review's refusal.
func (a *app) printReview(r *review.Review, c *campaign.Campaign, standalone bool) error {
	for _, rule := range r.Rules {
		a.out.line("%s %s: %s", mark(rule.Passed, rule.Waits || r.Result == review.Skipped), rule.Name, rule.Reason)
	}
	a.out.line("review %s of %s: %s", bold.of("%s", r.ID), short(r.Head), resultOf(r.Result))
	again := campaign.Command(append([]string{"runagent"}, os.Args[1:]...)...)
	return r.Err(cmp.Or(r.Remedy(c, standalone), again))
}

func resultOf(result review.Result) styled {
	looks := map[review.Result]style{review.Approved: green, review.Refused: red, review.Error: red, review.Skipped: dim}
	return cmp.Or(looks[result], yellow).of("%s", result)
}

// openEngine is for the commands that review by themselves.
func (a *app) openEngine(ctx context.Context, log *slog.Logger) (engine *review.Engine, o review.Options, err error) {
	c, err := a.open()
	if err != nil {
		return nil, o, err
	}
	if o, err = reviewOptions(ctx, c); err != nil {
		return nil, o, err
	}
	o.By.Automatic, o.Log = true, log
	engine, err = review.Open(o)
	return engine, o, err
}

type syncResult struct {
	call.Answer
	review.Synced
	// Promoted are the contracts whose pull requests were found merged.
	Promoted []string `json:"promoted"`
}

const jobsHelp = "judge at most `N` pull requests at a time"

func (a *app) reviewSyncCommand() *cobra.Command {
	var jobs int
	cmd := &cobra.Command{
		Use: "sync", Short: "Dismiss every approval that no longer holds, and review what is new", Args: cobra.NoArgs,
		Long: "Go once over the open pull requests: dismiss every approval that no longer holds, and review what is new.\n\n" +
			"A contract whose pull requests are merged is promoted. Judges always run in the sealed sandbox.\n" +
			"It exits 0 if nothing failed, whatever the reviews decided.",
		Example: "  runagent review sync",
		RunE: a.run(func(ctx context.Context, _ []string) error {
			engine, o, err := a.openEngine(ctx, nil)
			if err != nil {
				return err
			}
			done, err := engine.Sync(ctx, jobs)
			promoted, unfollowed := offer.Follow(ctx, o.Campaign)
			a.result, a.judging = &syncResult{Synced: done, Promoted: append([]string{}, promoted...)}, true
			for _, id := range promoted {
				a.out.line("%s %s", bold.of("%s", id), green.of("is promoted"))
			}
			for _, r := range done.Reviews {
				a.out.line("%s at %s: %s: %s", bold.of("%s", r.Pull), short(r.Head), resultOf(r.Result), r.Reason)
			}
			if err == nil || done.Open > 0 {
				a.out.line("%d open, %d reviewed", done.Open, len(done.Reviews))
			}
			return engine.Failed(errors.Join(err, unfollowed, watch.Refresh(ctx, o.Campaign, o.By, "")))
		}),
	}
	return jobsFlag(cmd, &jobs, 2, jobsHelp)
}

// printReviews is the part of status about pull requests. Skipped ones are only counted.
func (a *app) printReviews(all []review.Standing) {
	shown := slices.DeleteFunc(slices.Clone(all), func(r review.Standing) bool {
		return r.Result == review.Skipped && !r.NeedsPerson && !r.Stands && r.Contract == ""
	})
	if len(all) > 0 {
		a.out.line("%s (%d open, %d skipped)", bold.of("Pull requests"), len(all), len(all)-len(shown))
	}
	for _, r := range shown {
		a.out.line("  %s at %s: %s: %s", bold.of("%s", r.Pull), short(r.Head), resultOf(r.Result), r.Summary())
		if r.NeedsPerson {
			a.out.line("      needs a person: %s", r.Next)
		}
	}
}
