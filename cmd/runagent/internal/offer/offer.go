// Package offer opens a contract's work as pull requests, and follows them to their merge.
package offer

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// Make offers a contract as the builder, and asks the reviewers for a review. Repeating it finishes
// what was cut off, and updates the same pull requests after further work.
func Make(ctx context.Context, c *campaign.Campaign, req promotion.Request, reviewers []string) error {
	builder, err := account.Builder(c)
	if err != nil {
		return err
	}
	s, err := c.State(req.Contract)
	if err == nil {
		err = Refresh(ctx, c, s) // What is merged must not be offered again, nor what was pushed be overwritten.
	}
	if err != nil {
		return err
	}
	reviewers = Reviewers(c, reviewers)
	p := &publisher{c: c, builder: builder, contract: req.Contract, reviewers: reviewers}
	if err := p.offerToDiscard(ctx, req.By); err != nil {
		return err
	}
	return promotion.Offer(ctx, c, req, p)
}

// offerToDiscard gives a person both ways past a commit that someone has pushed. The gate knows only of the rebase.
func (p *publisher) offerToDiscard(ctx context.Context, by campaign.Caller) error {
	s, err := p.c.State(p.contract)
	if err != nil || by.Automatic || s.Closed() {
		return err
	}
	var found schema.Findings
	for _, repo := range s.RepoNames() {
		if pushed := state.ToTakeUp(s, repo); pushed != nil {
			at, err := placeOf(ctx, p.c, p.builder, repo)
			if err != nil {
				return p.builder.Failed(err)
			}
			included, _ := state.Included(s, repo)
			found.Add(remedy.Rebase(s.ID).Because(schema.Conflict,
				"someone pushed %.12s to the contract's branch in %s, and runagent does not push over it. A rebase takes it into the work; to discard it, run `%s`",
				pushed.Head, at.name, at.push(ctx, "--force", included.Head+":refs/heads/"+s.PullBranch)))
		}
	}
	return found.Err()
}

// Reviewers returns those whom an offer asks: the ones that were named or else, with `land: pull-request`, all who opted in.
func Reviewers(c *campaign.Campaign, named []string) []string {
	if len(named) == 0 && fetches(c) {
		return c.Config.Forge.OptedIn
	}
	return named
}

// Unasked names someone whom an offer must ask for the approver to judge it, or "" if these reviewers will do.
func Unasked(c *campaign.Campaign, reviewers []string) string {
	optedIn := c.Config.Forge.OptedIn
	if len(optedIn) == 0 || slices.ContainsFunc(optedIn, forge.Pull{Reviewers: Reviewers(c, reviewers)}.Asks) {
		return ""
	}
	return optedIn[0]
}

// Command offers a contract, and asks these reviewers.
func Command(contract string, reviewers ...string) string {
	words := []string{"runagent", "promote", contract, "--pr"}
	for _, login := range reviewers {
		words = append(words, "--reviewer", login)
	}
	return campaign.Command(words...)
}

type publisher struct {
	c         *campaign.Campaign
	builder   account.Account
	contract  string
	reviewers []string
}

func (p *publisher) Accepts(ctx context.Context, l campaign.Landing) error {
	return p.builder.Failed(p.accepts(ctx, l))
}

func (p *publisher) accepts(ctx context.Context, l campaign.Landing) error {
	at, err := placeOf(ctx, p.c, p.builder, l.Repo)
	if err != nil {
		return err
	}
	if err := p.mayOffer(ctx, at, l); err != nil {
		return err
	}
	tip, err := at.RemoteTip(ctx, at.remote, l.Branch)
	if err == nil && tip != "" {
		tip, err = at.fetchTarget(ctx, l.Branch)
	}
	on := false
	if err == nil && tip != "" {
		on, err = at.IsAncestor(ctx, l.From, tip)
	}
	if err != nil || on {
		return err
	}
	if fetches(p.c) {
		return schema.Refuse(schema.Because(schema.BaselineMoved, campaign.Command("runagent", "rebase", p.contract),
			"%s of %s is gone or was rewritten, and no longer holds %.12s", l.Branch, at.name, l.From))
	}
	return schema.Refuse(schema.Because(schema.BaselineMoved, p.c.Config.EditCommand(),
		"%s of %s has commits that %s lacks, and they would go into the pull request unreviewed. Set `land: pull-request` in the "+
			"configuration, which builds on the forge's branch. Or, if you may push there, run `%s`", l.Branch, l.Repo, at.name, at.push(ctx, l.Branch)))
}

// push is the command by which the person would push, with their own remote and login.
func (at place) push(ctx context.Context, args ...string) string {
	return campaign.Command(append([]string{"git", "-C", at.Dir, "push", cmp.Or(at.RemoteFor(ctx, at.name), at.remote.URL)}, args...)...)
}

// Publish pushes and opens every pull request, and then describes each, since each names the others.
func (p *publisher) Publish(ctx context.Context, s *campaign.State) error {
	pulls := s.Offer.Pulls
	for i, pull := range pulls {
		if pull.Ending != "" && pull.Ending != campaign.ClosedUnmerged {
			continue
		}
		opened, err := p.open(ctx, s, pull)
		if err == nil {
			pulls[i].Name, pulls[i].URL, pulls[i].Ending = opened.String(), opened.URL, ""
			pulls[i].Unpublished = pull.Unpublished || pull.Ending != ""
			pulls[i].Delivered = pulls[i].Unpublished
			err = p.c.NotePull(ctx, s.ID, pulls[i])
		}
		if err != nil {
			return p.unfinished(err)
		}
	}
	for _, pull := range pulls {
		if pull.Ending != "" {
			continue
		}
		if err := p.present(ctx, s, pull); err != nil {
			return p.unfinished(err)
		}
	}
	return p.unfinished(p.reply(ctx, s))
}

// present describes a pull request, asks for its review, and records that it is published.
func (p *publisher) present(ctx context.Context, s *campaign.State, pull campaign.OfferedPull) error {
	ref, _ := forge.ParseRef(pull.Name)
	if err := p.builder.Describe(ctx, ref, p.body(s, pull)); err != nil {
		return err
	}
	if err := p.ask(ctx, ref, pull.Head); err != nil {
		return fmt.Errorf("%s is open, but could not %w", pull.URL, err)
	}
	return site.Of(p.c).Update(ctx, s.ID, func(now *campaign.State) (state.Record, error) {
		recorded, _ := now.Offer.Part(pull.Repo)
		if recorded == nil || recorded.Name != pull.Name || !recorded.Unpublished || now.Closed() {
			return nil, site.ErrUnchanged
		}
		published := *recorded
		published.Unpublished = false
		published.Delivered = false
		return state.WithPull(now.Offer, published), nil
	})
}

// ask spares those who have approved this head: on Gitea, a new request would void their approval.
func (p *publisher) ask(ctx context.Context, ref forge.Ref, head string) error {
	if len(p.reviewers) == 0 {
		return nil
	}
	reviews, err := p.builder.Reviews(ctx, ref)
	if err != nil {
		return err
	}
	asked := slices.DeleteFunc(slices.Clone(p.reviewers), func(login string) bool {
		return slices.ContainsFunc(reviews, func(r forge.Review) bool {
			return r.State == forge.Approved && r.Commit == head && strings.EqualFold(r.Author.Login, login)
		})
	})
	if len(asked) == 0 {
		return nil
	}
	return p.builder.RequestReview(ctx, ref, asked)
}

func (p *publisher) unfinished(err error) error {
	reasons := schema.Reasons(p.builder.Failed(err))
	for i, reason := range reasons {
		if reason.Code == schema.ReviewFailed {
			reasons[i].Next = Command(p.contract, p.reviewers...)
		}
	}
	return schema.Refuse(reasons...)
}

// open pushes over nothing but our own commits, and finds or opens the branch's pull request.
func (p *publisher) open(ctx context.Context, s *campaign.State, pull campaign.OfferedPull) (none forge.Pull, err error) {
	at, err := placeOf(ctx, p.c, p.builder, pull.Repo)
	if err != nil {
		return none, err
	}
	known, err := p.stillOpen(ctx, s, pull)
	if err != nil {
		return none, err
	}
	was, err := at.RemoteTip(ctx, at.remote, s.PullBranch)
	if err == nil && was != pull.Head {
		if err = mayReplace(ctx, at, s, pull, was); err == nil {
			err = at.Push(ctx, at.remote, pull.Head, s.PullBranch, was)
		}
	}
	if err != nil {
		return none, p.explainPush(at, err)
	} else if known != nil {
		return *known, nil
	}
	open, err := p.builder.OpenPulls(ctx, at.name)
	if err != nil {
		return none, err
	}
	_, l := s.Offer.Part(pull.Repo)
	for _, found := range open {
		if found.HeadBranch == s.PullBranch && found.HeadRepo == at.name && found.Base == l.Branch && strings.EqualFold(found.Author.Login, p.c.Config.Forge.Builder.Login) {
			return found, nil
		}
	}
	return p.builder.Propose(ctx, at.name, s.PullBranch, l.Branch, post.Title(p.builder.Scrub(s.ID+": "+s.Contract.Goal)), p.body(s, pull))
}

// stillOpen returns the pull request that an update is for, or nil if the records have no open one. It refuses
// if that has ended while the update was being checked: a second one would hide a merge, or undo a closing.
func (p *publisher) stillOpen(ctx context.Context, s *campaign.State, pull campaign.OfferedPull) (*forge.Pull, error) {
	ref, opened := forge.ParseRef(pull.Name)
	if !opened || pull.Ending != "" {
		return nil, nil
	}
	found, err := p.builder.Pull(ctx, ref)
	if err != nil || found.Open {
		return &found, err
	}
	ended := schema.Because(schema.Conflict, campaign.Command("runagent", "status", s.ID),
		"%s was merged or closed just now, so nothing was pushed to it", pull.Name)
	return nil, remedy.All(schema.Refuse(ended), Refresh(ctx, p.c, s))
}

// mayReplace refuses unless the branch's present commit, was, is runagent's own or stays in the history.
func mayReplace(ctx context.Context, at place, s *campaign.State, pull campaign.OfferedPull, was string) (err error) {
	may := was == "" || !pull.Shared && slices.Contains(s.Pushed, was)
	if !may && at.HasCommit(ctx, was) {
		may, err = at.IsAncestor(ctx, was, pull.Head)
	}
	if may || err != nil {
		return err
	}
	next, advice := campaign.Command("runagent", "rebase", s.ID), "a rebase takes it into the work"
	if pull.Name == "" {
		next, advice = at.push(ctx, "--force", pull.Head+":refs/heads/"+s.PullBranch), "you may"
	}
	return schema.Refuse(schema.Because(schema.Conflict, next,
		"someone pushed %.12s to the contract's branch in %s: runagent does not push over it, but %s", was, at.name, advice))
}
