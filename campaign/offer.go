package campaign

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

const branchPrefix = "runagent/"

// newPullBranch makes a name that nobody can guess before runagent pushes it.
func newPullBranch(id string) string {
	return branchPrefix + strings.ReplaceAll(id, ".", "-") + "/" + strings.ToLower(rand.Text())
}

// OfferOn returns the contract whose acceptance named exactly this branch, and that has made an offer; or nil.
func (c *Campaign) OfferOn(branch string) (*State, error) {
	rest, ours := strings.CutPrefix(branch, branchPrefix)
	if !ours {
		return nil, nil
	}
	ids, err := c.Contracts()
	for _, id := range ids {
		if !strings.HasPrefix(rest, strings.ReplaceAll(id, ".", "-")+"/") {
			continue
		}
		s, err := c.State(id)
		if err != nil || s.Offer != nil && subtle.ConstantTimeCompare([]byte(s.PullBranch), []byte(branch)) == 1 {
			return s, err
		}
	}
	return nil, err
}

// Offers returns the open contracts that have made one, and the cancelled ones whose pull requests are still open.
func (c *Campaign) Offers() (offers []*State, err error) {
	var found schema.Findings
	ids, err := c.Contracts()
	found.Take(err)
	open := func(pull OfferedPull) bool { return pull.Name != "" && pull.Ending == "" }
	for _, id := range ids {
		promotion, gone, _ := c.site.Ending(id)
		if promotion != nil {
			continue
		}
		s, err := c.site.Fold(id)
		if !gone { // Damage to a cancelled contract is for a verification to report.
			found.Take(err)
		}
		if err == nil && s.Offer != nil && (!s.Closed() || slices.ContainsFunc(s.Offer.Pulls, open)) {
			offers = append(offers, s)
		}
	}
	return offers, found.Err()
}

// MakeOffer records an offer under the lock, before anything is pushed. gate sees the state as it
// is then, and may refuse. The caller has [Custody].
func (c *Campaign) MakeOffer(ctx context.Context, id string, p Promotion, gate func(*State) error) error {
	return c.site.Update(ctx, id, func(s *State) (state.Record, error) {
		offer := state.OfferedRecord{Promotion: p, Pulls: []OfferedPull{}}
		for _, l := range p.Repos {
			if l.From != l.To {
				offer.Pulls = append(offer.Pulls, state.NextPull(s, l))
			}
		}
		return offer, gate(s)
	})
}

// NotePull records what became of one pull request of the present offer, also of a cancelled contract.
// Once it has been told that all are merged with exactly the heads that passed the gate, the contract is
// promoted, unless the campaign no longer lets that work land. It knows no merged commit, so the
// promotion claims nothing about one.
func (c *Campaign) NotePull(ctx context.Context, id string, pull OfferedPull) error {
	return c.site.Update(ctx, id, func(s *State) (state.Record, error) {
		if s.Offer == nil || s.Promotion != nil {
			return nil, site.ErrUnchanged
		}
		if record := c.newsOfPull(s, pull); record != nil {
			if err := c.site.Append(s, record); err != nil {
				return nil, err
			}
		}
		unmerged := func(p OfferedPull) bool { return p.Ending != Merged }
		if slices.ContainsFunc(s.Offer.Pulls, unmerged) || len(state.Merges(s)) > 0 || state.Withdrawn(s, c.Config) != "" || !state.IsMerged(s) {
			return nil, site.ErrUnchanged
		}
		promotion, err := state.MergedPromotion(s, c.Config)
		if err != nil {
			return nil, err
		}
		return state.PromotedRecord(*promotion), nil
	})
}

// newsOfPull returns the record that brings the offer up to date with a pull request, or nil.
func (c *Campaign) newsOfPull(s *State, pull OfferedPull) state.Record {
	recorded, l := s.Offer.Part(pull.Repo)
	if recorded == nil || recorded.Head != pull.Head || isStale(pull, *recorded) || state.HasMerge(s, pull.Name) || pull == *recorded {
		return nil
	}
	if pull.Ending == Merged || pull.Ending == MergedOtherwise {
		if why := state.Withdrawn(s, c.Config); why != "" {
			return state.MergedRecord{Repo: pull.Repo, Name: pull.Name, Branch: l.Branch, Head: cmp.Or(pull.Pushed, pull.Head), AgainstGate: why}
		}
	}
	return state.WithPull(s.Offer, pull)
}

// isStale reports whether news was gathered before the recorded pull request was opened: it is of
// none at all, or of an earlier one that was closed.
func isStale(news, recorded OfferedPull) bool {
	return recorded.Name != "" && news.Name != recorded.Name && (news.Name == "" || news.Ending == ClosedUnmerged)
}
