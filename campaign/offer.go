package campaign

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"reflect"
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

// Offers returns the open contracts that have made one.
func (c *Campaign) Offers() ([]*State, error) {
	return c.unclosed("", func(s *State) bool { return s.Offer != nil })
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

// NotePull records what became of one pull request of the present offer. Once all are merged with
// exactly the heads that passed the gate, the contract is promoted.
func (c *Campaign) NotePull(ctx context.Context, id string, pull OfferedPull) error {
	return c.site.Update(ctx, id, func(s *State) (state.Record, error) {
		if s.Offer == nil || s.Closed() {
			return nil, site.ErrUnchanged
		}
		offer := Offer{Promotion: s.Offer.Promotion, Pulls: slices.Clone(s.Offer.Pulls)}
		i := slices.IndexFunc(offer.Pulls, func(p OfferedPull) bool { return p.Repo == pull.Repo && p.Head == pull.Head })
		if i >= 0 && !isStale(pull, offer.Pulls[i]) {
			offer.Pulls[i] = pull
		}
		if !reflect.DeepEqual(offer, *s.Offer) {
			if err := c.site.Append(s, state.OfferedRecord(offer)); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(offer.Pulls, func(p OfferedPull) bool { return p.Ending != Merged }) || offer.Promotion.ContractDigest != s.Digest {
			return nil, site.ErrUnchanged
		}
		if len(s.Live()) > 0 {
			return nil, schema.Refuse(s.Busy())
		}
		offer.Promotion.ByPull = true
		return state.PromotedRecord(offer.Promotion), nil
	})
}

// isStale reports whether news was gathered before the recorded pull request was opened: it is of
// none at all, or of an earlier one that was closed.
func isStale(news, recorded OfferedPull) bool {
	return recorded.Name != "" && news.Name != recorded.Name && (news.Name == "" || news.Ending == ClosedUnmerged)
}
