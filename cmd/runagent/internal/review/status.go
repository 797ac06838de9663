package review

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/forge"
)

// status is what the commit status forge.ReviewStatus says. The zero value stands for leaving it as it is.
type status struct {
	State       forge.CheckState `json:"state"`
	Description string           `json:"description"`
}

func (v status) passes() bool { return v.State == forge.CheckPassed }

// status says what a pull request's records make of its head.
func (s *state) status() status {
	if a := s.valid(); a != nil && !s.again && a.checked != (tips{}) && (a.Review == "" || s.review(a.Review).Result == Approved) {
		return status{forge.CheckPassed, "approved by runagent"}
	}
	if by := s.endorsed(); by != nil {
		return status{forge.CheckPassed, "approved by " + by.Login}
	}
	r := s.last()
	if n := len(s.reviews); n > 1 && r.Result == Running {
		// These are tried again at each sync, and GitHub takes only so many statuses for a commit.
		if before := s.reviews[n-2]; before.Result == Wait || before.Result == Error {
			r = before
		}
	}
	if r == nil || s.again || !s.seen.shows(r.Head, r.Base) || r.Result == Running || r.Result == Superseded {
		return status{forge.CheckPending, "not reviewed yet"}
	}
	result := string(r.Result)
	if r.DecidedBy != "" {
		result += " by the rule " + r.DecidedBy
	}
	switch r.Result {
	case Approved:
		return status{forge.CheckPending, "runagent's approval was withdrawn; another writer may approve"}
	case Refused, Escalated:
		return status{forge.CheckFailed, result + "; another writer may approve"}
	}
	return status{forge.CheckPending, result + "; another writer may approve"}
}

// commitRef names the stream of a commit's status. That belongs to the commit, and so to every
// pull request that has it as its head.
func commitRef(repo, commit string) forge.Ref {
	return forge.Ref{Repo: repo + commitsFolder + commit}
}

const commitsFolder = "/commits/"

func isCommitRef(ref forge.Ref) bool { return strings.Count(ref.Repo, "/") > 1 }

// commitState is what we have asked the forge to show on one commit.
//
// No lock is held during a request, so writes can land in any order, also after their sender gave
// up. The forge is known to show the last one only if none that differs from it was on its way.
type commitState struct {
	// pulls are the numbers of the pull requests that have had it as their head.
	pulls      []int
	lastWrite  write
	unanswered []write
	// sure says that lastWrite was answered, and crossed that a different write was answered after it began.
	sure, crossed bool
	// forbidden says that the token might not make lastWrite.
	forbidden bool
	// succeeded says that a success may have landed, and that nothing is sure to have landed since.
	succeeded bool
}

type write struct {
	status
	serial int
	at     time.Time
}

func (c *commitState) maySucceed() bool {
	return c.succeeded || slices.ContainsFunc(c.unanswered, write.passes)
}

func (c *commitState) shows(want status) bool { return c.sure && c.lastWrite.status == want }

// owes reports whether want must be written, or written again because another write may land late.
func (c *commitState) owes(want status) bool {
	differs := func(w write) bool { return w.State != want.State }
	return want != status{} && (!c.shows(want) || slices.ContainsFunc(c.unanswered, differs))
}

func (e publishing) apply(s *state, at time.Time) {
	c := &s.commitState
	c.succeeded = c.maySucceed()
	c.unanswered = slices.DeleteFunc(c.unanswered, func(w write) bool { return at.Sub(w.at) > inFlight })
	c.pulls = union(c.pulls, e.Pulls)
	c.lastWrite = write{e.status, c.lastWrite.serial + 1, at}
	c.unanswered = append(c.unanswered, c.lastWrite)
	c.sure, c.crossed, c.forbidden = false, false, false
}

func (e published) apply(s *state, _ time.Time) {
	c := &s.commitState
	answered := write{status: status{State: forge.CheckPassed}} // The worst, for one that was given up as too old.
	i := slices.IndexFunc(c.unanswered, func(w write) bool { return w.serial == e.Serial })
	if i >= 0 {
		answered = c.unanswered[i]
		c.unanswered = slices.Delete(c.unanswered, i, i+1)
	}
	switch last := e.Serial == c.lastWrite.serial; {
	case e.Forbidden:
		c.forbidden = c.forbidden || last
	case last && !c.crossed:
		c.sure, c.succeeded = true, answered.passes()
	case last || i < 0 || answered.State != c.lastWrite.State:
		c.sure, c.crossed, c.succeeded = false, true, c.succeeded || answered.passes()
	}
}

func union(a, b []int) []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// statusPlan is what should become of a commit's status.
type statusPlan struct {
	*commitState
	want status
	// open are the open pull requests that have it as their head, and passing says that one of them passes.
	open    []int
	passing bool
}

// planStatus lets a commit succeed only if every open pull request with that head passes. pulls
// holds all that are known to have had it, by number.
func planStatus(c *commitState, head string, pulls map[int]*state) statusPlan {
	p := statusPlan{commitState: c}
	merged, inherited := false, false
	for number, s := range pulls {
		merged = merged || s.seen.Merged && s.seen.Head == head
		inherited = inherited || s.heads[head] && c.lastWrite.serial == 0
		if s.seen.Open && s.seen.Head == head {
			p.open = append(p.open, number)
		}
	}
	slices.Sort(p.open)
	for _, number := range p.open {
		own := pulls[number].status()
		p.passing = p.passing || own.passes()
		if len(p.open) > 1 {
			own.Description = fmt.Sprintf("#%d, one of %d pull requests with this head: %s", number, len(p.open), own.Description)
		}
		if p.want == (status{}) || p.want.passes() && !own.passes() {
			p.want = own
		}
	}
	if len(p.open) == 0 && !merged && (c.maySucceed() || inherited) {
		p.want = status{forge.CheckPending, "no open pull request has this head"}
	}
	return p
}

// unjoined reports whether the commit's stream has yet to name one of the open pull requests.
func (p statusPlan) unjoined() bool { return len(union(p.pulls, p.open)) > len(p.pulls) }

func (p statusPlan) owed() bool { return p.owes(p.want) || p.unjoined() }

// withdraws reports whether a success may show that must not.
func (p statusPlan) withdraws() bool {
	return p.maySucceed() && p.want != status{} && !p.want.passes()
}
