package campaign

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/schema"
)

// Offer is work that passed the gate, and is to land through pull requests.
type Offer struct {
	Promotion Promotion `json:"promotion"`
	// Pulls has an entry for each repository that the work changes.
	Pulls []OfferedPull `json:"pulls"`
}

// OfferedPull is one repository's part of an offer.
type OfferedPull struct {
	Repo string `json:"repo"`
	// Head is the commit that runagent pushes.
	Head string `json:"head"`
	// Ref (OWNER/REPO#N) and URL are "" until the pull request is open.
	Ref string `json:"ref,omitempty"`
	URL string `json:"url,omitempty"`
	// Ending is "" while it is open, then "merged" for exactly Head, "merged-otherwise" or "closed".
	Ending string `json:"ending,omitempty"`
}

// The endings of an offered pull request.
const (
	Merged          = "merged"
	MergedOtherwise = "merged-otherwise"
	ClosedUnmerged  = "closed"
)

type offered Offer

func (r offered) apply(s *State, _ time.Time) {
	s.Offer = (*Offer)(&r)
	s.sources = append(s.sources, r.Promotion.Reviewed, r.Promotion.Landed)
	for _, pull := range r.Pulls {
		s.Pushed = append(s.Pushed, pull.Head)
	}
}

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

// MakeOffer records an offer under the lock, before anything is pushed. gate sees the state as it
// is then, and may refuse. The caller holds the [Claim].
func (c *Campaign) MakeOffer(ctx context.Context, id string, p Promotion, gate func(*State) error) error {
	return c.update(ctx, id, func(s *State) (entry, error) {
		offer := offered{Promotion: p, Pulls: []OfferedPull{}}
		for _, l := range p.Repos {
			if l.From != l.To {
				offer.Pulls = append(offer.Pulls, OfferedPull{Repo: l.Repo, Head: l.To})
			}
		}
		return offer, gate(s)
	})
}

// NotePull records what became of one pull request of the present offer. Once all are merged with
// exactly the heads that passed the gate, the contract is promoted.
func (c *Campaign) NotePull(ctx context.Context, id string, pull OfferedPull) error {
	return c.update(ctx, id, func(s *State) (entry, error) {
		if s.Offer == nil || s.Closed() {
			return nil, errUnchanged
		}
		offer := Offer{s.Offer.Promotion, slices.Clone(s.Offer.Pulls)}
		if i := slices.IndexFunc(offer.Pulls, func(p OfferedPull) bool { return p.Repo == pull.Repo && p.Head == pull.Head }); i >= 0 {
			offer.Pulls[i] = pull
		}
		if !reflect.DeepEqual(offer, *s.Offer) {
			if err := c.append(s, offered(offer)); err != nil {
				return nil, err
			}
		}
		if slices.ContainsFunc(offer.Pulls, func(p OfferedPull) bool { return p.Ending != Merged }) || offer.Promotion.ContractDigest != s.Digest {
			return nil, errUnchanged
		}
		if len(s.Live()) > 0 {
			return nil, schema.Refuse(s.Busy())
		}
		offer.Promotion.ByPull = true
		return promoted(offer.Promotion), nil
	})
}

// Offered reports whether the offer is about the contract and the candidate as they are now.
func (s *State) Offered() bool {
	return s.Offer != nil && s.Offer.Promotion.ContractDigest == s.Digest && s.Offer.Promotion.Reviewed.Binding == s.Identity.Source.Binding
}

func (s *State) nextOnOffer() *Step {
	again, open := Command("runagent", "promote", s.ID, "--pr"), ""
	person := func(next, format string, args ...any) *Step {
		return &Step{Action: ToDecide, Person: true, Reason: schema.Because(schema.ManualStartRequired, next, format, args...)}
	}
	for _, pull := range s.Offer.Pulls {
		switch {
		case pull.Ref == "":
			return person(again, "the pull request for %s is not open yet", pull.Repo)
		case pull.Ending == ClosedUnmerged:
			return person(again, "%s was closed without being merged: open it again, or cancel the contract", pull.Ref)
		case pull.Ending == MergedOtherwise:
			return person(Command("runagent", "checkpoint", "--contract", s.ID, "--integrated", "--summary", "merged on the forge"),
				"%s was merged with another head than the one that passed the gate: pull it and prove it as integrated work, or cancel the contract", pull.Ref)
		case pull.Ending == "":
			open += " " + pull.URL
		}
	}
	return &Step{Action: ToMerge, Person: true, Reason: schema.Because(schema.ManualStartRequired, "runagent review sync",
		"it is promoted by the first sync after these are merged:%s", open)}
}
