// Package board shows a campaign as a web page, served live or written as one file.
// It only reads: it takes no lock, records nothing and starts no run or check.
package board

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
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

// everything is the contracts and the runs that have none.
func (s *snapshot) everything() []*contract { return append(slices.Clip(s.Contracts), s.loose) }

// reader follows a campaign, and reads again only the contracts whose records grew.
type reader struct {
	c *campaign.Campaign
	// config is the file's content when it was last opened, and broken why that failed.
	config []byte
	broken error
	// unlisted says that the index and the contracts disagree.
	unlisted error
	last     *snapshot

	reviews     []review.Standing
	reviewsErr  error
	reviewsRead time.Time
}

// clock is how often what depends on the time alone is worked out again.
const clock = 5 * time.Second

// read returns the last snapshot itself if nothing has changed.
func (r *reader) read(ctx context.Context) *snapshot {
	last := cmp.Or(r.last, &snapshot{})
	reopened := r.reopen()
	s := &snapshot{c: r.c, Now: time.Now(), Driven: r.c.Driven(), byID: map[string]*contract{}}
	sizes, listErr := r.c.Sizes()
	for id, size := range sizes {
		if k := r.contract(id, size, last.byID[id]); k != nil {
			s.byID[id] = k
		}
	}
	s.loose = r.contract("", r.c.Size(""), last.loose)
	moved := func(id string) bool { return s.byID[id] != last.byID[id] }
	replan := reopened || s.Driven != last.Driven
	planned := maps.Clone(s.byID)
	for id, k := range s.byID {
		if k.Open() && (replan || moved(id) || slices.ContainsFunc(k.DependsOn(), moved) || k.ages() && s.Now.Sub(k.planned) > clock) {
			planned[id] = k.plan(ctx, s)
		}
	}
	s.byID = planned
	if len(s.byID) != len(last.byID) || r.last == nil || r.unlisted != nil {
		r.unlisted = r.c.AuditIndex(nil)
	}
	reviewed := r.readReviews(s.Now)
	s.reviews = r.reviews
	s.problems = slices.Concat(schema.Reasons(r.broken), schema.Reasons(listErr), schema.Reasons(r.unlisted), schema.Reasons(r.reviewsErr))
	s.Contracts = slices.SortedFunc(maps.Values(s.byID), func(a, b *contract) int {
		return cmp.Or(a.State.Submitted.Compare(b.State.Submitted), cmp.Compare(a.ID, b.ID))
	})
	ticked := s.Now.Sub(last.Now) > clock && slices.ContainsFunc(s.everything(), func(k *contract) bool { return k.Phase == working })
	if replan || ticked || reviewed || s.loose != last.loose || !slices.Equal(s.Contracts, last.Contracts) || !sameReasons(s.problems, last.problems) {
		r.last = s
	}
	return r.last
}

func sameReasons(a, b []schema.Reason) bool {
	return schema.Refusal(a).Error() == schema.Refusal(b).Error()
}

// reopen follows the configuration, and keeps the last sound one while it is broken.
func (r *reader) reopen() bool {
	config, _ := os.ReadFile(campaign.ConfigFile(r.c.Home)) // Open says what is wrong.
	if r.last != nil && bytes.Equal(config, r.config) {
		return false
	}
	c, err := campaign.Open(r.c.Home)
	if r.config, r.broken = config, err; err == nil {
		r.c = c
	}
	return true
}

// contract returns known itself if it still holds, and nil for a submission that left no record.
// Damage is looked at every time, since its repair need not change the size.
func (r *reader) contract(id string, size int64, known *contract) *contract {
	if known != nil && known.size == size && !known.Damaged && slices.Equal(known.dead, r.dead(known.State)) {
		return known
	}
	k := &contract{ID: cmp.Or(id, looseID), size: size}
	var err error
	if k.State, err = r.c.State(id); err != nil {
		reason := schema.Reasons(err)[0]
		if reason.Code == schema.InvalidInput {
			return nil
		} else if known != nil && known.Damaged && known.Reason.Message == reason.Message {
			return known
		}
		k.State, k.Damaged, k.Phase, k.Reason = &campaign.State{ID: id}, true, person, reason
		return k
	}
	// A run that ends as it should adds its record before it lets go of its lock.
	if dead := r.dead(k.State); dead != nil && r.c.Size(id) == size {
		k.dead = dead
	}
	k.Spend = campaign.SpendOf(k.State.Runs)
	switch {
	case k.State.Stage() == campaign.Promoted:
		k.Phase = promoted
	case k.State.Closed():
		k.Phase = cancelled
	case len(k.State.Live()) > len(k.dead):
		k.Phase = working
	}
	return k
}

func (r *reader) dead(s *campaign.State) (ids []string) {
	for _, run := range s.Runs {
		if run.Outcome == campaign.Running && !r.c.Alive(run) {
			ids = append(ids, run.ID)
		}
	}
	return ids
}
