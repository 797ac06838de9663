package state

import (
	"reflect"
	"slices"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
)

// PullMerge is what the merge of one offered pull request did.
type PullMerge struct {
	Repo string `json:"repo"`
	// Name is the pull request, as OWNER/REPO#N. Branch is the one that it was merged into.
	Name   string `json:"name"`
	Branch string `json:"branch"`
	// Head is the head that was merged, and Commit the branch's commit after that. Onto is its commit before.
	// Commit and Onto are "" where they are not known.
	Head   string `json:"head"`
	Commit string `json:"commit,omitempty"`
	Onto   string `json:"onto,omitempty"`
	// Offered lists the offered commits whose change, and nothing else, it brought in. With none, it is not proved.
	Offered []string `json:"offered,omitempty"`
	// ByLines are the files of that change which the branch had changed too.
	ByLines []evidence.Path `json:"by_lines,omitempty"`
	// Unreviewed are some of the files in which it differs from the offered change.
	Unreviewed []evidence.Path `json:"unreviewed,omitempty"`
	// AgainstGate says why the campaign did not let it land. Nothing that is recorded later erases that.
	AgainstGate string `json:"against_gate,omitempty"`
}

func (m PullMerge) proved() bool { return len(m.Offered) > 0 && m.AgainstGate == "" }

// MergedRecord says that an offered pull request was merged. It may follow a cancellation.
type MergedRecord PullMerge

// merging is what a contract's records say of its offers and their merges.
type merging struct {
	// offers are all that were made, oldest first. Any of them may be the one that gets merged.
	offers []pastOffer
	merges []PullMerge
	// takenUp counts the merges that could not be promoted, and that a person's rebase has since made part of the baseline.
	takenUp int
	// checked is the binding of the merged commits, once a check has run on them.
	checked string
}

// pastOffer is an offer, with the contract as it stood when the gate let that through.
type pastOffer struct {
	Promotion
	then *State
	// merges counts those that came before it.
	merges int
}

// rememberOffer is called after each record that has changed s.Offer.
func (s *State) rememberOffer() {
	offers := s.merging.offers
	if n := len(offers); n > 0 && reflect.DeepEqual(offers[n-1].Promotion, s.Offer.Promotion) {
		return
	}
	then := *s
	then.merging = merging{}
	s.merging.offers = append(offers, pastOffer{Promotion: s.Offer.Promotion, then: &then, merges: len(s.merging.merges)})
}

func (r MergedRecord) apply(s *State, _ time.Time) {
	s.merging.merges = append(s.merging.merges, PullMerge(r))
	s.merging.checked = ""
	if !slices.Contains(s.Pushed, r.Head) { // Whoever made it, pushing over it now loses nothing.
		s.Pushed = append(s.Pushed, r.Head)
	}
	s.dropFeedback(func(f Feedback) bool { return f.Pull == r.Name })
	if s.Offer == nil {
		return
	}
	offer := *s.Offer
	offer.Pulls = slices.Clone(offer.Pulls)
	for i, pull := range offer.Pulls {
		if pull.Name == r.Name {
			offer.Pulls[i] = OfferedPull{Repo: pull.Repo, Head: pull.Head, Name: pull.Name, URL: pull.URL, Ending: MergedOtherwise}
			if PullMerge(r).proved() {
				offer.Pulls[i].Ending = Merged
			}
		}
	}
	s.Offer = &offer
}

// takeUpMerges is called when a rebase ends. A person's rebase gives up on merges that cannot be
// promoted: the work goes on from the branch as it is now, and is proved anew.
func (s *State) takeUpMerges(by Caller) {
	if by.Automatic || s.mergeObstacle(config.Config{}) == nil {
		return
	}
	if !s.awaitsPull() {
		s.Offer = nil
		s.offering = offering{}
		for i := range s.feedback {
			s.feedback[i].settled = true
		}
	}
	s.merging.takenUp = len(s.merging.merges)
	s.merging.checked = ""
}

// Merges returns every recorded merge of the contract's pull requests, oldest first.
func Merges(s *State) []PullMerge { return s.merging.merges }

// TakenUp returns the merges that could not be promoted, and from which the work has gone on.
func TakenUp(s *State) []PullMerge { return s.merging.merges[:s.merging.takenUp] }

// HasMerge reports whether the merge of the pull request with this name is recorded.
func HasMerge(s *State, name string) bool {
	return slices.ContainsFunc(s.merging.merges, func(m PullMerge) bool { return m.Name == name })
}

// standingMerges returns the merges on which a promotion would rest, or founder. An ending that has
// no record of its own, as earlier releases wrote it, is a merge whose commit is not known.
func (s *State) standingMerges() []PullMerge {
	merges := slices.Clone(s.merging.merges[s.merging.takenUp:])
	if s.Offer == nil {
		return merges
	}
	for _, pull := range s.Offer.Pulls {
		if pull.Ending != Merged && pull.Ending != MergedOtherwise || HasMerge(s, pull.Name) {
			continue
		}
		_, l := s.Offer.Part(pull.Repo)
		merge := PullMerge{Repo: pull.Repo, Name: pull.Name, Branch: l.Branch, Head: pull.Head}
		if pull.Ending == Merged {
			merge.Offered = []string{pull.Head}
		}
		merges = append(merges, merge)
	}
	return merges
}

// awaitsPull reports whether a pull request of the offer is still open.
func (s *State) awaitsPull() bool {
	return s.Offer != nil && slices.ContainsFunc(s.Offer.Pulls, func(pull OfferedPull) bool {
		return pull.Name != "" && pull.Ending == "" && !HasMerge(s, pull.Name)
	})
}

// OfferedIn returns the commits that have been offered in a repository, newest first.
func OfferedIn(s *State, repo string) (landings []Landing) {
	for _, offer := range slices.Backward(s.merging.offers) {
		for _, l := range offer.Repos {
			if l.Repo == repo && l.From != l.To && !slices.ContainsFunc(landings, func(known Landing) bool { return known.To == l.To }) {
				landings = append(landings, l)
			}
		}
	}
	return landings
}

// WithdrawnFor is [Withdrawn] for the newest offer that a merge brought in, or else for the present one.
func WithdrawnFor(s *State, cfg config.Config, merge PullMerge) string {
	for _, offer := range slices.Backward(s.merging.offers) {
		if slices.ContainsFunc(offer.Repos, merge.broughtIn) {
			return s.withdrawnFrom(offer, cfg)
		}
	}
	return Withdrawn(s, cfg)
}

func (m PullMerge) broughtIn(l Landing) bool {
	return m.Repo == l.Repo && slices.Contains(m.Offered, l.To)
}

func (s *State) withdrawnFrom(offer pastOffer, cfg config.Config) string {
	with := *s
	with.merging = merging{} // Its evaluation plans a step, which would ask this again.
	with.Offer = &Offer{Promotion: offer.Promotion}
	with.verdictsAtOffer = offer.then.verdictsAtOffer
	return Withdrawn(&with, cfg)
}

// mergedOffer returns the newest offer that the merges have brought in whole, with the merged commits
// filled in; or nil. Commits that were offered apart have not been proved together.
func (s *State) mergedOffer() *pastOffer {
	merges := s.standingMerges()
	if len(merges) == 0 || s.awaitsPull() {
		return nil
	}
	for _, offer := range slices.Backward(s.merging.offers) {
		offer.Repos = slices.Clone(offer.Repos)
		whole := true
		for i, l := range offer.Repos {
			if at := slices.IndexFunc(merges, func(m PullMerge) bool { return m.broughtIn(l) }); at >= 0 {
				offer.Repos[i].MergeCommit = merges[at].Commit
				offer.Repos[i].MergedOnto = merges[at].Onto
			} else if l.From != l.To {
				whole = false
			}
		}
		for _, merge := range s.merging.merges[max(offer.merges, s.merging.takenUp):] {
			whole = whole && slices.ContainsFunc(offer.Repos, merge.broughtIn)
		}
		if whole {
			offer.ByPull = true
			return &offer
		}
	}
	return nil
}

// LandedSpan leads from the commit that a branch had before a landing's work to the one that holds it.
// Where the commit that a merge made is not known, the offered commit stands for it.
func LandedSpan(l Landing) (from, to string) {
	if l.MergeCommit != "" {
		return l.MergedOnto, l.MergeCommit
	}
	return l.From, l.To
}

// LandedCommit is the end of [LandedSpan].
func LandedCommit(l Landing) string {
	_, to := LandedSpan(l)
	return to
}

// promotedOffer returns the offer by whose merge the contract was promoted, or nil.
func (s *State) promotedOffer() *pastOffer {
	if s.Promotion == nil || !s.Promotion.ByPull {
		return nil
	}
	for i, offer := range slices.Backward(s.merging.offers) {
		if offer.Reviewed == s.Promotion.Reviewed {
			return &s.merging.offers[i]
		}
	}
	return nil
}

// weighedIn returns the state in which the verdict at this place is weighed. An approval of work that
// was merged stands as it did at the offer: a repair, its review and a rebase since were about other files.
func (s *State) weighedIn(verdict int) *State {
	offer := s.promotedOffer()
	if offer == nil || verdict >= len(offer.then.Verdicts) {
		return s
	}
	then := *offer.then
	then.overwritten = s.overwritten
	if then.now().baselines != s.now().baselines { // The gate compared the baselines of that time.
		then.overwritten = map[SourceRef][]evidence.Path{s.Verdicts[verdict].Source: nil}
	}
	return &then
}
