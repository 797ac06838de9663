package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

// Standing is an open pull request's last review, as the ledger has it.
type Standing struct {
	Review
	// Stands says that its approval has not been withdrawn.
	Stands bool `json:"stands"`
	// Pending lists void approvals that the forge has not dismissed yet.
	Pending []int64 `json:"pending,omitempty"`
	// EndorsedBy is another writer who has approved its head, so that its commit status succeeds.
	EndorsedBy string `json:"endorsed_by,omitempty"`
	// StaleStatus says that a commit status may show a success that has yet to be withdrawn.
	StaleStatus bool `json:"stale_status,omitempty"`
	// NeedsPerson says that nothing more happens soon without one, and Next is the command for that.
	NeedsPerson bool   `json:"needs_person"`
	Next        string `json:"next"`
}

// Summary is one line on where it stands.
func (r Standing) Summary() string {
	switch {
	case len(r.Pending) > 0:
		return fmt.Sprintf("approval %d is void, and the forge has not dismissed it yet", r.Pending[0])
	case r.StaleStatus:
		return "a success of the status " + forge.ReviewStatus + " is void, and has not been withdrawn yet"
	case r.EndorsedBy != "" && !r.Stands:
		return fmt.Sprintf("%s has approved it all the same: %s", r.EndorsedBy, post.Line(r.Reason))
	case r.Result == Approved && !r.Stands:
		return "the approval has been dismissed since"
	}
	return post.Line(r.Reason)
}

// Standings lists the open pull requests that have a review, the newest first. It asks no forge.
// A damaged stream is refused, and the others are still listed.
func Standings(c *campaign.Campaign) ([]Standing, error) {
	var all []Standing
	err := each(c, func(ref forge.Ref, s *state) {
		if !s.seen.Open || s.last() == nil {
			return
		}
		r := Standing{Review: *s.last(), Stands: s.valid() != nil, Pending: s.pending(), Next: campaign.Command("runagent", "review", "pr", ref.String())}
		r.Pull, r.Title = ref.String(), s.seen.Title
		if r.Result == Running && !journalOf(c).held(r.ID) {
			r.Outcome = abandonment()
		}
		stuck := r.Result == Error && (r.DecidedBy == policyRule || s.attempts() >= c.Config.MaxAttempts)
		if by := s.endorsed(); by != nil {
			r.EndorsedBy = by.Login
		}
		forPerson := (stuck || r.Result == Escalated || r.DecidedBy == forkRule) && r.EndorsedBy == ""
		r.NeedsPerson = !s.again && s.seen.shows(r.Head, r.Base) && (forPerson || r.DecidedBy == accessRule)
		for head := range s.heads {
			p, err := readPlan(journalOf(c).read, ref.Repo, head, []int{ref.Number})
			r.StaleStatus = r.StaleStatus || err == nil && p.withdraws() && !p.shows(p.want)
		}
		if r.NeedsPerson && r.DecidedBy == accessRule {
			r.Next = "runagent doctor"
		} else if stuck && r.DecidedBy == "judge" {
			r.Reason = fmt.Sprintf("%s (see `runagent logs %s`)", post.Line(r.Reason), r.Run)
		}
		if (len(r.Pending) > 0 || r.StaleStatus) && r.Result != Running {
			r.NeedsPerson, r.Next = true, "runagent review sync"
		}
		all = append(all, r)
	})
	slices.SortFunc(all, func(a, b Standing) int { return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.ID, b.ID)) })
	return all, err
}

// Audit recomputes the chain of every review stream, and counts the reviews in them.
func Audit(c *campaign.Campaign) (reviews int, err error) {
	var found schema.Findings
	repos := map[string]bool{}
	found.Take(each(c, func(ref forge.Ref, s *state) {
		if reviews += len(s.reviews); ref.Number != 0 {
			repos[ref.Repo] = true
		}
	}))
	for _, repo := range slices.Sorted(maps.Keys(repos)) {
		commits, err := journalOf(c).commitRefs(repo)
		found.Take(err)
		for _, ref := range commits {
			_, err := journalOf(c).read(ref)
			found.Take(err)
		}
	}
	return reviews, found.Err()
}

func each(c *campaign.Campaign, visit func(forge.Ref, *state)) error {
	var found schema.Findings
	journal := journalOf(c)
	refs, err := journal.refs()
	found.Take(err)
	for _, ref := range append(refs, forge.Ref{}, enabledRef, digestRef) {
		s, err := journal.read(ref)
		if found.Take(err); err == nil {
			visit(ref, s)
		}
	}
	return found.Err()
}
