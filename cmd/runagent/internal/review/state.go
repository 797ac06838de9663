package review

import (
	"slices"
	"strings"
	"time"
)

// state is one pull request, folded from its records.
type state struct {
	seen      sight
	reviews   []*Review
	approvals []*approval
	// gone are the ids of those that were dismissed.
	gone []int64
	// unexplained is the id of a valid one that someone dismissed, until it is known who.
	unexplained  int64
	endorsements []*endorsement
	// compared is the last merge base that a review or a rewind has shown, with its head and base.
	compared marker
	// withdrawalTold says that a review has ended with the present reason why the offer is withdrawn.
	withdrawalTold bool
	// personsHead is the head of which a person has asked for a review, until it moves. Were that to
	// outlast a push, whoever may push could come back to it for one judge after another.
	personsHead string
	// heads are the commits whose status is this pull request's to look after. One is true if an
	// approval from elsewhere names it, so that it may have a success of which no record knows.
	heads map[string]bool
	// comment is the id of ours, and commented the review that it tells of.
	comment   int64
	commented *Review

	deliveries []string
	// lastEvent is the time in the newest delivery.
	lastEvent time.Time
	// again says that something since the last review began calls for another.
	again bool
	// turn counts changes to seen, so that a slow reader cannot undo a later one.
	turn int
	// sweptAt is when the last whole sweep began.
	sweptAt time.Time
	// listed is the change, by the forge's clock, up to which all reviews are known.
	listed time.Time

	// These are for the streams of the same names, which are about no pull request.
	enabled []enabled
	digest
	commitState
}

// approval is one of ours that stands on the forge, as far as is known.
type approval struct {
	saved
	coverage
}

func (s *state) review(id string) *Review {
	for _, r := range slices.Backward(s.reviews) {
		if r.ID == id {
			return r
		}
	}
	return nil
}

// last is the only review that can be running.
func (s *state) last() *Review {
	if len(s.reviews) == 0 {
		return nil
	}
	return s.reviews[len(s.reviews)-1]
}

func (s *state) running(id string) bool {
	r := s.review(id)
	return r != nil && r.Result == Running
}

func (s *state) approval(id int64) *approval {
	if i := slices.IndexFunc(s.approvals, func(a *approval) bool { return a.ID == id }); i >= 0 {
		return s.approvals[i]
	}
	return nil
}

// valid returns the one approval that may stand, or nil.
func (s *state) valid() *approval {
	if i := slices.IndexFunc(s.approvals, func(a *approval) bool { return !a.void }); i >= 0 {
		return s.approvals[i]
	}
	return nil
}

// pending lists the approvals that must still be dismissed.
func (s *state) pending() (ids []int64) {
	for _, a := range s.approvals {
		if a.void {
			ids = append(ids, a.ID)
		}
	}
	return ids
}

// inFlight is how long a request that got no answer may still take effect.
const inFlight = 10 * time.Minute

// owesSweep reports whether the forge may hold an approval of ours that is not in the records.
func (s *state) owesSweep() bool {
	return slices.ContainsFunc(s.reviews, func(r *Review) bool {
		unanswered := !r.posted.IsZero() && r.Result != Approved && s.sweptAt.Before(r.posted.Add(inFlight))
		return unanswered || r.Result != Running && r.Result != Approved && !r.skips && !s.sweptAt.After(r.Ended)
	})
}

// due reports whether the pull request as last seen calls for a new review.
func (s *state) due(maxAttempts int, now time.Time) bool {
	last := s.last()
	switch {
	case !s.seen.Open:
		return false
	case last == nil || s.again || !s.seen.shows(last.Head, last.Base):
		return true
	case last.Result == Error:
		return !now.Before(s.retryAt(maxAttempts))
	}
	return last.Result == Wait || last.Result == Superseded
}

// The pause after max_attempts judges have failed doubles from the first to the longest.
const (
	firstPause   = time.Minute
	longestPause = 24 * time.Hour
)

// retryAt is when a review that ended in an error is tried again. It is zero for at once.
func (s *state) retryAt(maxAttempts int) time.Time {
	beyond := s.attempts() - maxAttempts
	if beyond < 0 {
		return time.Time{}
	}
	return s.last().Ended.Add(min(firstPause<<min(beyond, 20), longestPause))
}

// attempts counts the judges that failed on this head and base since anything else happened.
func (s *state) attempts() (n int) {
	for _, r := range slices.Backward(s.reviews) {
		if r.Result != Error || !s.seen.shows(r.Head, r.Base) {
			break
		}
		if r.Run != "" && !r.Interrupted {
			n++
		}
	}
	return n
}

// finish gives a review its result, once. Only an approved review keeps its approval.
func (s *state) finish(r *Review, o Outcome, at time.Time) {
	if r == nil || r.Result != Running {
		return
	}
	r.Outcome, r.Ended = o, at
	if o.MergeBase != "" {
		s.compared = marker{r.Head, r.Base, o.MergeBase}
	}
	s.withdrawalTold = s.withdrawalTold || o.Result == Refused && o.DecidedBy == offerRule
	for _, a := range s.approvals {
		if a.Review == r.ID && o.Result != Approved {
			a.void = true
		}
	}
}

func (e seen) apply(s *state, at time.Time) {
	now := e.Pull
	for _, a := range s.approvals {
		if !a.void && (!now.shows(a.Head, a.Base) || now.Withdrawn != "") {
			a.void, s.again = true, true
		}
	}
	switch r := s.last(); {
	case r == nil:
	case now.Head != r.Head:
		s.finish(r, because(Superseded, "the head moved to %.12s", now.Head), at)
	case now.Base != r.Base:
		s.finish(r, because(Superseded, "the base changed to %s", now.Base), at)
	case s.seen.Wanted && !now.Wanted:
		s.finish(r, because(Superseded, "the pull request was closed, made a draft, or lost its label or its reviewer"), at)
	case now.Withdrawn != s.seen.Withdrawn || now.Unproved != s.seen.Unproved:
		s.finish(r, because(Superseded, "the campaign's offer changed"), at)
	}
	if now.Head != s.personsHead {
		s.personsHead = ""
	}
	if now.Withdrawn != s.seen.Withdrawn {
		s.withdrawalTold = false
		for _, n := range s.endorsements {
			n.overrules = false
		}
	}
	proved := s.seen.Unproved && !now.Unproved && s.last() != nil && s.last().Result != Approved
	s.again = s.again || now.Wanted && !s.seen.Wanted || now.Withdrawn != s.seen.Withdrawn || proved
	if now.Open {
		s.hold(now.Head, false)
	}
	if !now.like(s.seen) {
		s.turn++
	}
	s.seen = now
}

// hold adds to heads.
func (s *state) hold(head string, elsewhere bool) {
	if s.heads == nil {
		s.heads = map[string]bool{}
	}
	s.heads[head] = s.heads[head] || elsewhere
}

func (e released) apply(s *state, _ time.Time) { delete(s.heads, e.Head) }

func (e listed) apply(s *state, _ time.Time) { s.listed = e.Updated }

func (e delivered) apply(s *state, at time.Time) {
	s.deliveries, s.lastEvent = append(s.deliveries, e.Delivery), e.Pull.Updated
	if !e.Pull.Updated.Before(s.seen.Updated) { // Otherwise the forge has told us more since.
		seen{e.Pull}.apply(s, at)
	}
}

func (e started) apply(s *state, at time.Time) {
	if !strings.HasPrefix(e.Review, "local.") { // Those are of any branch, and post nothing.
		seen{e.Pull}.apply(s, at)
		s.finish(s.last(), because(Superseded, "review %s began", e.Review), at)
	}
	for _, a := range s.approvals {
		a.void = a.void || !e.Skips
	}
	if e.ByPerson {
		s.personsHead = e.Pull.Head
	}
	s.again, s.unexplained = false, 0
	s.turn++
	s.reviews = append(s.reviews, &Review{
		ID: e.Review, Title: e.Pull.Title, URL: e.Pull.URL, Head: e.Pull.Head, Base: e.Pull.Base,
		Outcome: because(Running, "it has not ended yet"), Started: at, skips: e.Skips,
	})
}

func (e approving) apply(s *state, at time.Time) {
	if r := s.review(e.Review); r != nil {
		r.posted, r.MergeBase = at, e.MergeBase
	}
}

// An approval is valid only as the first of a review that still runs. One from elsewhere, such as
// an earlier CI job, is valid while it names the present head and base and no review here has begun on them.
func (e saved) apply(s *state, _ time.Time) {
	if slices.Contains(s.gone, e.ID) { // The list was stale, or someone restored it.
		s.approvals = append(s.approvals, &approval{e, coverage{void: true}})
		return
	}
	r := s.review(e.Review)
	valid := s.running(e.Review) && r.Approval == 0
	if e.Review == "" {
		valid = !slices.ContainsFunc(s.reviews, func(r *Review) bool { return !r.skips && r.Head == e.Head && r.Base == e.Base })
		if len(e.Head) == len(s.seen.Head) {
			s.hold(e.Head, true)
		}
	}
	valid = valid && s.seen.shows(e.Head, e.Base) && s.seen.Withdrawn == "" && s.valid() == nil
	if r != nil && r.Result == Running && r.Approval == 0 {
		r.Approval = e.ID
	}
	s.approvals = append(s.approvals, &approval{e, coverage{e.MergeBase, e.Tips, !valid}})
}

func (e dismissed) apply(s *state, _ time.Time) {
	if a := s.approval(e.ID); a != nil && !a.void || s.unexplained == e.ID {
		s.again, s.unexplained = s.again || e.Displaced, 0
		if e.Unexplained {
			s.unexplained = e.ID
		}
	}
	s.gone = append(s.gone, e.ID)
	s.approvals = slices.DeleteFunc(s.approvals, func(a *approval) bool { return a.ID == e.ID })
}

func (e swept) apply(s *state, _ time.Time) {
	if e.Began.After(s.sweptAt) {
		s.sweptAt = e.Began
	}
}

func (e ended) apply(s *state, at time.Time) { s.finish(s.review(e.Review), e.Outcome, at) }

func (e reported) apply(s *state, _ time.Time) {
	if e.Comment != 0 {
		s.comment, s.commented = e.Comment, s.review(e.Review)
	}
	if r := s.review(e.Review); r != nil {
		r.reported = true
		// The label is gone, so finding it again means that a person put it back.
		if e.Unlabelled && r == s.last() {
			s.seen.Wanted = false
		}
	}
}
