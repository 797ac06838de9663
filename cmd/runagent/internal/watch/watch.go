// Package watch turns pull requests into review contracts, and starts those that may start by themselves.
// It also turns issues into proposed contracts.
package watch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/probe"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Watcher reads one campaign's forge, and writes nothing there.
type Watcher struct {
	c     *campaign.Campaign
	by    campaign.Caller
	forge account.Account
}

// Starter runs a role as a contract's reviewer, as a program and not as the person.
type Starter func(ctx context.Context, contract, role string) error

// New makes no request.
func New(c *campaign.Campaign, by campaign.Caller) (*Watcher, error) {
	a, err := account.Gate(c)
	return &Watcher{c: c, by: by, forge: a}, err
}

// Adopt is a person's request for a pull request's review contract. It starts nothing.
func (w *Watcher) Adopt(ctx context.Context, ref forge.Ref) (*campaign.State, error) {
	if w.c.Config.LocalRepo(ref.Repo) == "" {
		return nil, schema.Refuse(w.c.Invalid([]string{"repos"}, "%s", campaign.NoCheckout(ref.Repo)))
	}
	pull, err := w.forge.Pull(ctx, ref)
	switch {
	case errors.Is(err, forge.ErrNotFound):
		return nil, w.forge.NotFound(ref, "runagent contract from-pr --help")
	case err != nil:
		return nil, w.forge.Failed(err)
	case !pull.Open:
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent contract from-pr --help", "%s is closed: only an open pull request is reviewed", ref))
	}
	s, err := w.link(ctx, pull, nil, "")
	return s, w.forge.Failed(err)
}

// Pass is [Watcher.Look] and then [Watcher.Review]. Like them it goes on past errors, and returns
// the ids of the contracts that changed, though one may come twice.
func (w *Watcher) Pass(ctx context.Context, start Starter) (changed []string, err error) {
	looked, lookErr := w.Look(ctx)
	reviewed, reviewErr := w.Review(ctx, start)
	return append(looked, reviewed...), w.forge.Failed(errors.Join(lookErr, reviewErr))
}

// Look brings every open review contract up to date, and links what asks for a watched reviewer. It starts nothing.
func (w *Watcher) Look(ctx context.Context) (changed []string, err error) {
	w = w.automatic()
	open, err := w.c.ReviewContracts("")
	err = errors.Join(err, w.Refresh(ctx, open...))
	for _, watch := range w.c.Config.Watches {
		if watch.Reviewer != "" {
			err = errors.Join(err, w.discover(ctx, watch))
		}
	}
	return w.changedSince(open), w.forge.Failed(err)
}

// Review runs the reviews that hold a start token, one after another.
func (w *Watcher) Review(ctx context.Context, start Starter) (changed []string, err error) {
	open, err := w.c.ReviewContracts("")
	for _, s := range open {
		err = errors.Join(err, w.review(ctx, s.ID, start))
	}
	return w.changedSince(open), w.forge.Failed(err)
}

// automatic returns the watcher as a program, whose acts are not the person's own.
func (w *Watcher) automatic() *Watcher {
	program := *w
	program.by.Automatic = true
	return &program
}

// changedSince lists the review contracts that have gained records since these were the open ones.
func (w *Watcher) changedSince(open []*campaign.State) (changed []string) {
	known := map[string]bool{}
	for _, was := range open {
		known[was.ID] = true
		if s, err := w.c.State(was.ID); err == nil && s.Records != was.Records {
			changed = append(changed, s.ID)
		}
	}
	now, _ := w.c.ReviewContracts("") // Reading open has reported any damage.
	for _, s := range now {
		if !known[s.ID] {
			changed = append(changed, s.ID)
		}
	}
	return changed
}

// Refresh brings review contracts up to date with their pull requests, and starts nothing.
func (w *Watcher) Refresh(ctx context.Context, contracts ...*campaign.State) (err error) {
	for _, s := range contracts {
		err = errors.Join(err, w.refresh(ctx, s))
	}
	return w.forge.Failed(err)
}

func (w *Watcher) refresh(ctx context.Context, s *campaign.State) error {
	ref, _ := forge.ParseRef(s.Pull.Name)
	pull, err := w.forge.Pull(ctx, ref)
	switch {
	case err != nil:
	case !pull.Open:
		err = unlessTaken(w.c.ClosePull(ctx, w.by, s.ID))
	case pull.Head != s.Pull.Head || pull.Base != s.Pull.Base || s.Pull.BaseCommit == "":
		_, err = w.link(ctx, pull, s, "")
	}
	return err
}

// discover takes only a pull request's name and page from the list. Whose its head is comes from
// a read of its own, and stays unknown if that fails.
func (w *Watcher) discover(ctx context.Context, watch campaign.Watch) error {
	listed, err := w.forge.OpenPulls(ctx, strings.ToLower(watch.Repo))
	errs := []error{err}
	for _, found := range listed {
		if !found.Asks(watch.Reviewer) || w.isOffer(found) {
			continue
		}
		s, _, err := w.c.ReviewContract(w.c.Config.LocalRepo(found.Repo), found.String())
		if errs = append(errs, err); err != nil || s != nil && s.Stage() != campaign.Closed && s.Stage() != campaign.Proposed {
			continue
		}
		pull, err := w.forge.Pull(ctx, found.Ref)
		if errs = append(errs, err); ctx.Err() != nil {
			break // An interruption is no reason to mark it for good.
		} else if err != nil {
			pull = forge.Pull{Ref: found.Ref, URL: found.URL, Title: found.Title, Base: found.Base, HeadBranch: found.HeadBranch}
		}
		if err != nil || pull.Open && pull.Asks(watch.Reviewer) {
			_, err = w.link(ctx, pull, nil, watch.Role)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// isOffer is true of the campaign's own pull request, which has had its review.
func (w *Watcher) isOffer(p forge.Pull) bool {
	s, _ := w.c.OfferOn(p.HeadBranch) // What cannot be read is reviewed.
	return s != nil && slices.ContainsFunc(s.Offer.Pulls, func(own campaign.OfferedPull) bool { return own.Name == p.String() })
}

// link records a pull request even if its commits cannot be fetched, so that no verdict outlasts a push.
func (w *Watcher) link(ctx context.Context, p forge.Pull, known *campaign.State, role string) (*campaign.State, error) {
	pull := campaign.Pull{
		Name: p.String(), Repo: w.c.Config.LocalRepo(p.Repo), URL: p.URL, Title: post.Line(w.forge.Scrub(p.Title)),
		Head: p.Head, HeadRepo: p.HeadRepo, Branch: p.HeadBranch, Base: p.Base,
		MaintainersMayPush: p.MaintainersMayPush, Fork: !strings.EqualFold(p.HeadRepo, p.Repo),
	}
	if known != nil {
		pull.Repo = known.Pull.Repo
	}
	if p.Mergeable == forge.Clean || p.Mergeable == forge.Conflicted {
		pull.Mergeable = new(p.Mergeable == forge.Clean)
	}
	var unfetched error
	if p.Head != "" {
		pull.BaseCommit, unfetched = w.fetch(ctx, pull.Repo, p)
	}
	s, err := w.c.LinkPull(ctx, w.by, pull, role)
	return s, errors.Join(err, unfetched)
}

// fetch brings the commits into the checkout's object store, and returns where the head left its base.
func (w *Watcher) fetch(ctx context.Context, repo string, p forge.Pull) (string, error) {
	at, err := w.c.Checkout(ctx, repo)
	if err != nil {
		return "", err
	}
	checkout := git.Repo{Dir: at.Dir}
	remote, err := w.forge.Remote(ctx, p.Repo)
	if err != nil {
		return "", err
	}
	from, kept := remote.Remote, "refs/runagent/pulls/"+strings.Replace(p.String(), "#", "/", 1)
	if _, err := checkout.Fetch(ctx, from, p.Head, kept+"/head"); err != nil {
		return "", err
	}
	tip, err := checkout.Fetch(ctx, from, "refs/heads/"+p.Base, kept+"/base")
	if err != nil {
		return "", err
	}
	shared, err := checkout.MergeBase(ctx, tip, p.Head)
	if err != nil {
		return "", err
	}
	return cmp.Or(shared, tip), nil
}

// review runs a contract's one automatic review. The launch checks the mark and the token again, under the lock.
func (w *Watcher) review(ctx context.Context, id string, start Starter) error {
	status, err := w.c.Status(ctx, id)
	if err != nil || status.Pull.ManualStart || !status.StartToken || status.Step.Action != campaign.ToReview || !status.Step.Automatic {
		return err
	}
	done, turnedAway, err := probe.Admit(ctx, w.c, status.Step.Role, func(run *campaign.Run) bool { return state.ContractOf(run.ID) == id })
	if err != nil || turnedAway != nil {
		return err // The contract keeps its token for a later pass.
	}
	defer done()
	err = start(ctx, id, status.Step.Role)
	if now, readErr := w.c.State(id); readErr == nil && now.Stage() == campaign.Closed {
		return nil // The pull request was closed while earlier reviews ran.
	}
	return unlessTaken(err)
}

// unlessTaken is nil if another process came first.
func unlessTaken(err error) error {
	if slices.ContainsFunc(schema.Reasons(err), func(r schema.Reason) bool {
		return r.Code == schema.RunActive || r.Code == schema.ManualStartRequired
	}) {
		return nil
	}
	return err
}
