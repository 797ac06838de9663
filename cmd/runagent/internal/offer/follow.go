package offer

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/core/attest"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/git"
)

// Follower reads what becomes of the campaign's pull requests, and records it. It writes nothing to the
// forge but the statements of merged offers. One that is kept makes cheaper requests, and minds a rate limit.
type Follower struct {
	c *campaign.Campaign
	a account.Account
	// brief leaves feedback and obstacles unread.
	brief bool
	// recorded holds the last obstacle that it has recorded of each offered head. It is nil for the approver.
	recorded map[offeredHead]obstacle
}

type offeredHead struct{ pull, head, reviewed string }

// NewFollower signs in as the approver or, where its token is not at hand, as the builder. It makes no request.
func NewFollower(c *campaign.Campaign) (*Follower, error) {
	a, err := account.Gate(c)
	if builder, other := account.Builder(c); err != nil && other == nil {
		return &Follower{c: c, a: builder, recorded: map[offeredHead]obstacle{}}, nil
	}
	return &Follower{c: c, a: a}, err
}

// Look fetches the target branches and reads every pull request on offer. It goes on past errors.
func (f *Follower) Look(ctx context.Context) error {
	err := f.FetchTargets(ctx)
	if !stopsAll(err) {
		err = errors.Join(err, f.followAll(ctx))
	}
	if !stopsAll(err) {
		err = errors.Join(err, PushEvidence(ctx, f.c))
	}
	return f.a.Failed(err)
}

func (f *Follower) followAll(ctx context.Context) error {
	offers, all := f.c.Offers()
	for _, s := range offers {
		err := f.follow(ctx, s)
		if all = errors.Join(all, err); stopsAll(err) {
			break
		}
	}
	return all
}

// stopsAll reports whether every further request would fail the same way.
func stopsAll(err error) bool {
	return errors.Is(err, forge.ErrRateLimited) || errors.Is(err, forge.ErrUnreachable) || errors.Is(err, forge.ErrUnauthorized)
}

// Follow takes one [Follower.Look], and returns the contracts that are promoted after it.
func Follow(ctx context.Context, c *campaign.Campaign) (promoted []string, err error) {
	f, err := NewFollower(c)
	if err != nil {
		return nil, err
	}
	offers, _ := c.Offers() // The look reports any damage.
	errs := []error{f.Look(ctx)}
	for _, s := range offers {
		errs = append(errs, conclude(ctx, c, campaign.Caller{Person: "runagent", Automatic: true}, s.ID))
		if now, err := c.State(s.ID); err == nil && now.Promotion != nil {
			promoted = append(promoted, s.ID)
		}
	}
	attester := attest.Attester{Site: site.Of(c), Bundle: c.SignBundle}
	signed, unsigned := attester.CatchUp(ctx)
	if errs = append(errs, unsigned); len(promoted)+len(signed) > 0 {
		errs = append(errs, PushEvidence(ctx, c))
	}
	return promoted, f.a.Failed(errors.Join(errs...))
}

// Refresh fetches what one contract needs that is about to get a baseline or to be offered: its targets,
// and what has been pushed or merged.
// It asks nothing of the forge for a contract that has no business there.
func Refresh(ctx context.Context, c *campaign.Campaign, s *campaign.State) error {
	if s.Closed() || s.Offer == nil && !fetches(c) {
		return nil
	}
	f, err := NewFollower(c)
	if err != nil {
		return err
	}
	f.brief = true
	if err = f.FetchTargets(ctx); err == nil && s.Offer != nil {
		err = f.follow(ctx, s)
	}
	return f.a.Failed(err)
}

// follow wants s to have been read before the forge is, so that old news never passes for new.
func (f *Follower) follow(ctx context.Context, s *campaign.State) (err error) {
	for _, pull := range s.Offer.Pulls {
		ref, opened := forge.ParseRef(pull.Name)
		if !opened || pull.Ending != "" && pull.Ending != campaign.ClosedUnmerged {
			continue
		}
		p, failure := f.a.Pull(ctx, ref)
		if failure == nil && p.Merged {
			failure = noteMerge(ctx, f.c, f.a, s, pull, p)
		} else if failure == nil {
			failure = f.followUnmerged(ctx, s, pull, p)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// look is one reading of a pull request that is not merged.
type look struct {
	*Follower
	s       *campaign.State
	landing campaign.Landing
	forge   forge.Pull
	// tip is the target branch's, once it has been read.
	tip string
	// now is the pull request as it will be recorded.
	now campaign.OfferedPull
	// feedback is all that it asks of the work, and obstacles all that keeps it from being merged.
	feedback  []state.Feedback
	obstacles []obstacle
}

func (f *Follower) followUnmerged(ctx context.Context, s *campaign.State, pull campaign.OfferedPull, p forge.Pull) error {
	l := &look{Follower: f, s: s, forge: p, now: pull}
	_, l.landing = s.Offer.Part(pull.Repo)
	if l.now.Ending = ""; !p.Open {
		l.now.Ending = campaign.ClosedUnmerged
	}
	if s.Closed() { // Of a cancelled contract's pull request, only its end matters.
		return f.c.NotePull(ctx, s.ID, l.now)
	}
	if err := l.readHead(ctx); err != nil {
		return err
	}
	if f.brief && p.Open {
		return l.record(ctx, pull, false)
	}
	var unread error
	if p.Open {
		unread = l.readOpen(ctx)
	}
	if kind, detail := sumUp(l.obstacles); l.isNews(obstacle{kind, detail}, unread) {
		l.now.Obstacle, l.now.Detail = kind, detail
	}
	return errors.Join(unread, l.record(ctx, pull, unread == nil))
}

// isNews reports whether an obstacle is to replace the recorded one. An outage says nothing of the pull
// request. The builder may see less than the approver, so it says each thing once, or the two would take turns for ever.
func (l *look) isNews(found obstacle, unread error) bool {
	if found.kind == state.Conflicting {
		return true
	} else if stopsAll(unread) {
		return false
	}
	if l.recorded != nil && found.text == l.now.Detail {
		l.recorded[l.offeredHead()] = found
	}
	last, known := l.recorded[l.offeredHead()]
	return !known || last != found || l.now.Obstacle == state.Conflicting
}

func (l *look) offeredHead() offeredHead {
	return offeredHead{l.now.Name, l.now.Head, l.s.Offer.Promotion.Reviewed.Binding}
}

// readHead finds out whether someone else has pushed. Git has the last word, as a forge's answer can lag.
func (l *look) readHead(ctx context.Context) error {
	included, _ := state.Included(l.s, l.now.Repo)
	head := l.forge.Head
	if head != included.Head || !l.forge.Open {
		at, err := placeOf(ctx, l.c, l.a, l.now.Repo)
		if err != nil {
			return err
		}
		if head, err = at.RemoteTip(ctx, at.remote, l.s.PullBranch); err != nil {
			return fmt.Errorf("read the branch of %s: %w", l.now.Name, err)
		}
	}
	if head == l.now.Head {
		included = l.noteDelivery(included)
	}
	own := head == included.Head && head == l.now.Head
	replaceable := !l.now.Shared && !l.now.Delivered && slices.Contains(l.s.Pushed, head)
	replaced := l.now.Unpublished && (head == included.Head || replaceable)
	switch {
	case head == "" || head == l.now.Pushed && l.now.PushedOn != "":
	case own || replaced:
		l.now.Pushed, l.now.PushedOn, l.now.OnlyUpdated = "", "", false
	default:
		return l.readPushed(ctx, included)
	}
	return nil
}

// noteDelivery is called if the branch has the offered commit, whose push may have had no time to be recorded.
// It returns the head that the work includes, which is that commit if this is news.
func (l *look) noteDelivery(included state.Published) state.Published {
	if !l.now.Unpublished || l.now.Delivered {
		return included
	}
	l.now.Delivered = true
	return state.Published{Base: l.landing.From, Head: l.now.Head}
}

// readPushed fetches a head that is not runagent's, and compares it with the last one that the work includes.
func (l *look) readPushed(ctx context.Context, included state.Published) error {
	at, err := placeOf(ctx, l.c, l.a, l.now.Repo)
	if err != nil {
		return err
	}
	head, err := at.fetch(ctx, l.s.PullBranch, "refs/runagent/pushed/"+l.s.ID)
	if err != nil {
		return err
	}
	if builtOn, err := at.IsAncestor(ctx, l.now.Head, head); err != nil {
		return err
	} else if builtOn {
		included = l.noteDelivery(included)
	}
	tip, err := at.fetchTarget(ctx, l.landing.Branch)
	if err != nil {
		return err
	}
	base, err := at.MergeBase(ctx, head, tip)
	if err != nil || base == head { // It has been merged meanwhile, or holds no change.
		base = ""
	}
	l.now.Pushed, l.now.PushedOn, l.now.OnlyUpdated = head, base, false
	if err == nil && base != "" {
		l.now.OnlyUpdated, err = at.SameChange(ctx, git.Span{From: included.Base, To: included.Head}, git.Span{From: base, To: head})
	}
	return errors.Join(err, site.Of(l.c).KeepInGit(ctx, l.now.Repo, head))
}

// record writes what is new, unless the pull request's record has changed since it was read as before.
// whole says that all feedback could be read, so that what is missing is gone.
func (l *look) record(ctx context.Context, before campaign.OfferedPull, whole bool) error {
	news := func(s *campaign.State) (news state.FeedbackRecord) {
		for _, f := range l.feedback {
			if !state.HasHeard(s, f.Key) && (f.Kind != state.FailedCheck || s.Offered()) {
				news.Added = append(news.Added, f)
			}
		}
		for _, heard := range state.ToRepair(s) {
			shown := slices.ContainsFunc(l.feedback, func(f state.Feedback) bool { return f.Key == heard.Key })
			known := slices.ContainsFunc(state.ToRepair(l.s), func(old state.Heard) bool { return old.Key == heard.Key })
			// A push hides the old head's checks. A repair that has begun still needs to know what it is for.
			hidden := heard.Kind == state.FailedCheck && l.now.Pushed != "" && l.forge.Open && state.RepairHasBegun(s, heard)
			if whole && known && !shown && !hidden && heard.Pull == before.Name {
				news.Gone = append(news.Gone, heard.Key)
			}
		}
		return news
	}
	isEmpty := func(r state.FeedbackRecord) bool { return len(r.Added)+len(r.Gone) == 0 }
	if l.now == before && isEmpty(news(l.s)) {
		return nil
	}
	at := site.Of(l.c)
	return at.Update(ctx, l.s.ID, func(s *campaign.State) (state.Record, error) {
		if pull, _ := s.Offer.Part(before.Repo); s.Closed() || pull == nil || *pull != before {
			return nil, site.ErrUnchanged
		}
		if feedback := news(s); !isEmpty(feedback) {
			if err := at.Append(s, feedback); err != nil {
				return nil, err
			}
		}
		if l.now == before {
			return nil, site.ErrUnchanged
		}
		if l.recorded != nil && l.now.Detail != before.Detail {
			l.recorded[l.offeredHead()] = obstacle{l.now.Obstacle, l.now.Detail}
		}
		return state.WithPull(s.Offer, l.now), nil
	})
}
