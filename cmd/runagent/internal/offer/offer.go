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
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/git"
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
	if err == nil && s.Offer != nil && !s.Closed() {
		err = follow(ctx, c, builder, s) // What is merged must not be offered again.
	}
	if err != nil {
		return builder.Failed(err)
	}
	return promotion.Offer(ctx, c, req, &publisher{c: c, builder: builder, contract: req.Contract, reviewers: reviewers})
}

// Unasked names someone whom an offer must ask for the gate to judge it, or "" if these reviewers will do.
func Unasked(c *campaign.Campaign, reviewers []string) string {
	optedIn := c.Config.Forge.OptedIn
	if len(optedIn) == 0 || slices.ContainsFunc(optedIn, forge.Pull{Reviewers: reviewers}.Asks) {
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

// place is one repository, here and on the forge.
type place struct {
	git.Repo
	name   string
	remote git.Remote
}

func (p *publisher) place(ctx context.Context, repo string) (at place, err error) {
	if at.name = p.c.Config.ForgeRepo(repo); at.name == "" {
		return at, schema.Refuse(p.c.Invalid([]string{"forge", "repos"}, "the work changes %s, which is not on the forge: add `OWNER/NAME: {repo: %[1]s}` to forge.repos", repo))
	}
	checkout, err := p.c.Checkout(ctx, repo)
	if err != nil {
		return at, err
	}
	at.Dir = checkout.Dir
	remote, err := p.builder.Remote(ctx, at.name)
	at.remote = remote.Remote
	return at, err
}

func (p *publisher) Accepts(ctx context.Context, l campaign.Landing) error {
	return p.builder.Failed(p.accepts(ctx, l))
}

func (p *publisher) accepts(ctx context.Context, l campaign.Landing) error {
	at, err := p.place(ctx, l.Repo)
	if err != nil {
		return err
	}
	if err := mayPush(ctx, p.c, p.builder, at.name); err != nil {
		return err
	}
	tip, err := at.RemoteTip(ctx, at.remote, l.Branch)
	if err == nil && tip != "" {
		tip, err = at.Fetch(ctx, at.remote, "refs/heads/"+l.Branch, "refs/runagent/offered-on/"+p.contract)
	}
	on := false
	if err == nil && tip != "" {
		on, err = at.IsAncestor(ctx, l.From, tip)
	}
	if err != nil || on {
		return err
	}
	return schema.Refuse(schema.Because(schema.BaselineMoved, at.push(ctx, l.Branch),
		"%s of %s has commits that %s lacks, and they would go into the pull request unreviewed: push them first", l.Branch, l.Repo, at.name))
}

// push is the command by which the person would push, with their own remote and login.
func (at place) push(ctx context.Context, args ...string) string {
	return campaign.Command(append([]string{"git", "-C", at.Dir, "push", cmp.Or(at.RemoteFor(ctx, at.name), at.remote.URL)}, args...)...)
}

func (p *publisher) Publish(ctx context.Context, s *campaign.State) error {
	pulls := s.Offer.Pulls
	for i, pull := range pulls {
		if pull.Ending == campaign.Merged || pull.Ending == campaign.MergedOtherwise {
			continue
		}
		opened, err := p.open(ctx, s, pull)
		if err == nil {
			pulls[i].Name, pulls[i].URL, pulls[i].Ending, pulls[i].Pushed = opened.String(), opened.URL, "", ""
			err = p.c.NotePull(ctx, s.ID, pulls[i])
		}
		if err != nil {
			return p.unfinished(err)
		}
	}
	// Only now does each know of the others.
	for _, pull := range pulls {
		ref, _ := forge.ParseRef(pull.Name)
		if pull.Ending != "" {
			continue
		}
		err := p.builder.Describe(ctx, ref, p.body(s, pull))
		if err == nil && len(p.reviewers) > 0 {
			if err = p.builder.RequestReview(ctx, ref, p.reviewers); err != nil {
				err = fmt.Errorf("%s is open, but could not %w", pull.URL, err)
			}
		}
		if err != nil {
			return p.unfinished(err)
		}
	}
	return nil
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
	at, err := p.place(ctx, pull.Repo)
	if err != nil {
		return none, err
	}
	was, err := at.RemoteTip(ctx, at.remote, s.PullBranch)
	if err == nil && was != "" && !slices.Contains(s.Pushed, was) {
		discard := at.push(ctx, "--force", pull.Head+":refs/heads/"+s.PullBranch)
		err = schema.Refuse(schema.Because(schema.Conflict, discard, "someone pushed %.12s to the contract's branch in %s: runagent does not push over it, but you may", was, at.name))
	} else if err == nil && was != pull.Head {
		err = at.Push(ctx, at.remote, pull.Head, s.PullBranch, was)
	}
	if err != nil {
		return none, err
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
