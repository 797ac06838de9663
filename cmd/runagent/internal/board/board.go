// Package board shows a campaign as a web page, served live or written as one file.
// Showing only reads: it takes no lock, records nothing and starts no run or check. A board that
// has [Actions] also carries out what its person asks for, through the same operations as the commands.
package board

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/schema"
)

// snapshot is the campaign at one moment. Nothing in it changes once it is made.
type snapshot struct {
	c   *campaign.Campaign
	Now time.Time
	// Contracts are in the order of their submission.
	Contracts []*contract
	byID      map[string]*contract
	// loose holds the runs that have no contract.
	loose *contract
	// problems concern the campaign as a whole.
	problems []schema.Reason
	Driven   bool
	reviews  []review.Standing
}

// Name is the home repository's.
func (s *snapshot) Name() string { return filepath.Base(s.c.Home) }

// Identity tells this campaign from another whose board has had the same address.
func (s *snapshot) Identity() string { return digest(s.c.Home)[:16] }

// everything is the contracts and the runs that have none.
func (s *snapshot) everything() []*contract { return append(slices.Clip(s.Contracts), s.loose) }

// reader makes snapshots of a campaign.
type reader struct {
	follow.Follower
	// replanned is when the steps that depend on the time were last worked out.
	replanned time.Time
	// unlisted says that the index and the contracts disagree.
	unlisted error
	last     *snapshot

	reviews     []review.Standing
	reviewsErr  error
	reviewsRead time.Time
}

// clock is how often what depends on the time alone is worked out again.
const clock = 5 * time.Second

func newReader(c *campaign.Campaign) *reader {
	return &reader{Follower: follow.Follower{Campaign: c, Plan: nextStep}, replanned: time.Now()}
}

// nextStep is the step that `runagent status` would give.
func nextStep(ctx context.Context, c *campaign.Campaign, state *campaign.State) (*campaign.Step, error) {
	status, err := call.Session{Campaign: c}.StatusOf(ctx, state)
	if err != nil {
		return nil, err
	}
	return status.Step, nil
}

// read returns the last snapshot itself if nothing has changed. With tick, it also works out what depends on the time.
func (r *reader) read(ctx context.Context, tick bool) *snapshot {
	last := cmp.Or(r.last, &snapshot{})
	reopened := r.Reopen()
	s := &snapshot{c: r.Campaign, Now: time.Now(), Driven: r.Campaign.Driven(), byID: map[string]*contract{}}
	driveChanged := s.Driven != last.Driven
	tick = tick && s.Now.Sub(r.replanned) > clock
	if driveChanged || tick {
		r.Replan(ctx, func(known *follow.Contract) bool { return driveChanged || ages(known) })
		r.replanned = time.Now()
	}
	listErr := r.Scan(ctx, nil)
	for _, now := range r.standings(s.Now) {
		if now.read.ID == "" {
			s.loose = describe(now, last.loose)
			continue
		}
		shown := describe(now, last.byID[now.read.ID])
		s.byID[shown.ID] = shown
		s.Contracts = append(s.Contracts, shown)
	}
	if len(s.byID) != len(last.byID) || r.last == nil || r.unlisted != nil || tick {
		r.unlisted = r.Campaign.AuditIndex(nil)
	}
	reviewed := r.readReviews(s.Now)
	s.reviews = r.reviews
	for _, err := range []error{r.Broken, listErr, r.unlisted, r.reviewsErr} {
		s.problems = append(s.problems, schema.Reasons(err)...)
	}
	ticked := s.Now.Sub(last.Now) > clock && slices.ContainsFunc(s.everything(), func(c *contract) bool { return c.Phase == working })
	moved := s.loose != last.loose || !slices.Equal(s.Contracts, last.Contracts)
	if reopened || driveChanged || ticked || reviewed || moved || !sameReasons(s.problems, last.problems) {
		r.last = s
	}
	return r.last
}

// ages reports whether an open contract's step can change with no new record: a handoff grows
// stale, a person mends something, or a dependency's commit leaves the target branch.
func ages(known *follow.Contract) bool {
	action := known.Step.Action
	dependent := len(known.State.Contract.DependsOn) > 0 && action != campaign.ToWait
	return action == campaign.ToPromote || action == campaign.ToOffer || action == campaign.ToDecide || dependent
}

func sameReasons(a, b []schema.Reason) bool {
	return schema.Refusal(a).Error() == schema.Refusal(b).Error()
}
