package review

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/forge"
)

// endorsement is someone else's approval, which makes the status succeed whatever the approver decided.
// It is tied to a head and a base when it is first listed, since GitHub can move its commit later.
type endorsement struct {
	endorsed
	coverage
	// lastMergeBase is the one that was last known when it was first listed, or "". If the base has
	// lost that commit, nothing shows whether its reviewer saw the diff from before or after.
	lastMergeBase string
	// overrules says that it came after the pull request was told why its offer is now withdrawn.
	overrules bool
}

func (s *state) endorsement(id int64) *endorsement {
	if i := slices.IndexFunc(s.endorsements, func(n *endorsement) bool { return n.ID == id }); i >= 0 {
		return s.endorsements[i]
	}
	return nil
}

// currentEndorsements are those of the present head and base that are not void.
func (s *state) currentEndorsements() []*endorsement {
	return slices.DeleteFunc(slices.Clone(s.endorsements), func(n *endorsement) bool { return n.void || !s.seen.shows(n.Head, n.Base) })
}

// endorsed returns an endorsement that counts, or nil. One counts once it has been checked.
// A withdrawal outweighs those from before it, whose reviewers did not know of it.
func (s *state) endorsed() *endorsement {
	for _, n := range s.currentEndorsements() {
		if n.checked != (tips{}) && (s.seen.Withdrawn == "" || n.overrules) {
			return n
		}
	}
	return nil
}

func (e endorsed) apply(s *state, _ time.Time) {
	n := &endorsement{endorsed: e, coverage: coverage{void: e.Outdated}, overrules: s.withdrawalTold}
	if s.compared.head == e.Head && s.compared.base == e.Base {
		n.lastMergeBase = s.compared.mergeBase
	}
	s.endorsements = append(s.endorsements, n)
}

// lastWords returns, by id, the approvals that may be endorsements: by people other than the
// author, who have said nothing since but comments.
func (e *Engine) lastWords(pull forge.Pull, listed []forge.Review) map[int64]forge.Review {
	last := map[string]forge.Review{}
	for _, r := range listed {
		if r.State != forge.Commented {
			last[strings.ToLower(r.Author.Login)] = r
		}
	}
	delete(last, strings.ToLower(pull.Author.Login))
	approvals := map[int64]forge.Review{}
	for _, r := range last {
		// The marker tells our own where no login is configured.
		if r.State == forge.Approved && r.Commit != "" && policy.Author(r.Author, e.bots()).Passed && markerOf(r.Body) == (marker{}) {
			approvals[r.ID] = r
		}
	}
	return approvals
}

// noteEndorsements records those that are new in a list of reviews, and voids those that have gone
// from it or whose reviewers may not write. before is the state from before the list was asked for.
func (e *Engine) noteEndorsements(ctx context.Context, pull forge.Pull, before *state, listed []forge.Review) error {
	standing, s := e.lastWords(pull, listed), before
	var errs []error
	for _, n := range before.endorsements {
		if _, stands := standing[n.ID]; !stands && !n.void {
			errs = append(errs, e.void(ctx, pull.Ref, n.ID, "it was dismissed, or its reviewer has said otherwise since"))
		}
	}
	listOutdated := sync.OnceValues(func() ([]int64, error) { return e.forge.Outdated(ctx, pull.Ref) })
	for _, r := range listed {
		if _, stands := standing[r.ID]; !stands || before.endorsement(r.ID) != nil {
			continue
		}
		outdated, err := listOutdated()
		if err != nil && !errors.Is(err, forge.ErrForbidden) && !errors.Is(err, forge.ErrNotFound) {
			return errors.Join(append(errs, err)...)
		}
		if s, err = e.journal.update(ctx, pull.Ref, func(s *state) entry {
			if s.endorsement(r.ID) != nil {
				return nil
			}
			return endorsed{r.ID, r.Author.Login, r.Commit, pull.Base, slices.Contains(outdated, r.ID)}
		}); err != nil {
			return err
		}
	}
	for _, n := range s.currentEndorsements() {
		_, err := e.confirmRight(ctx, pull, n)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// confirmRight reports whether an endorsement's reviewer is known to have the right to write, and voids it if the forge says no.
func (e *Engine) confirmRight(ctx context.Context, pull forge.Pull, n *endorsement) (bool, error) {
	may, err := e.forge.CanWrite(ctx, pull.Repo, n.Login)
	if err == nil && !may {
		err = e.void(ctx, pull.Ref, n.ID, n.Login+" may not write to the repository")
	}
	return may && err == nil, err
}
