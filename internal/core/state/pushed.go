package state

import (
	"reflect"
	"slices"
)

// Published is a head that an offer's branch has had on the forge, and where that left the target branch.
type Published struct{ Base, Head string }

// offering is how the candidate stands to its offer.
type offering struct {
	// included holds, by repository, the newest head on the forge whose changes the candidate has.
	included map[string]Published
	// rebased says that the candidate was rebased after the present commits were made.
	rebased bool
}

func (o *offering) include(repo string, head Published) {
	if o.included == nil {
		o.included = map[string]Published{}
	}
	o.included[repo] = head
}

// noteOffer is called before the record replaces s.Offer.
func (s *State) noteOffer(offer *Offer) {
	if s.Offer == nil || !reflect.DeepEqual(s.Offer.Promotion, offer.Promotion) {
		s.offering.rebased = false
	}
	for _, pull := range offer.Pulls {
		_, l := offer.Part(pull.Repo)
		before, _ := s.partOf(pull.Repo)
		if pull.Delivered && (before == nil || !before.Delivered) {
			s.offering.include(pull.Repo, Published{l.From, pull.Head})
		}
		switch {
		case pull.Pushed != "" && pull.OnlyUpdated:
			s.offering.include(pull.Repo, Published{pull.PushedOn, pull.Pushed})
		case pull.Pushed == "" && pull.Name != "" && !pull.Unpublished:
			s.offering.include(pull.Repo, Published{l.From, pull.Head})
		case pull.Unpublished && (before == nil || !before.Unpublished || before.Delivered && !pull.Delivered):
			s.offering.rebased = false // It may be the same commit, offered anew.
		}
	}
}

// noteRebase is called when a rebase ends.
func (s *State) noteRebase(plan *RebasingRecord) {
	s.offering.rebased = true
	for repo, merge := range plan.Repos {
		if merge.Pushed != "" {
			s.offering.include(repo, Published{merge.PushedOn, merge.Pushed})
		}
	}
}

// answersForge reports whether drive makes a rebase for someone's push, or ahead of a repair. That renews no
// attempts: a program on the forge may answer each repair with a commit and a failure, and so without end.
func (s *State) answersForge(plan RebasingRecord) bool {
	for _, merge := range plan.Repos {
		if merge.Pushed != "" {
			return plan.By.Automatic
		}
	}
	return plan.By.Automatic && len(ToRepair(s)) > 0 && len(plan.Identity.Conflicts) == 0
}

func (s *State) partOf(repo string) (*OfferedPull, Landing) {
	if s.Offer == nil {
		return nil, Landing{}
	}
	return s.Offer.Part(repo)
}

// unmerged returns the offer's pull request in a repository if it is open or closed, and otherwise nil.
func (s *State) unmerged(repo string) (*OfferedPull, Landing) {
	if pull, l := s.partOf(repo); pull != nil && (pull.Ending == "" || pull.Ending == ClosedUnmerged) {
		return pull, l
	}
	return nil, Landing{}
}

// openPulls returns the offer's pull requests that are open.
func (s *State) openPulls() []OfferedPull {
	if s.Offer == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Offer.Pulls), func(pull OfferedPull) bool { return pull.Name == "" || pull.Ending != "" })
}

// Included returns the newest head of the offer's branch whose changes the candidate has. It is zero
// if nothing is on offer in that repository. shared says that the head holds someone else's commits.
func Included(s *State, repo string) (head Published, shared bool) {
	pull, l := s.unmerged(repo)
	if pull == nil {
		return head, false
	}
	head, known := s.offering.included[repo]
	if !known {
		head = Published{l.From, pull.Head}
	}
	return head, pull.Shared || pull.Pushed != ""
}

// ToTakeUp returns the head that someone else gave the offer's branch, if the candidate lacks its changes.
func ToTakeUp(s *State, repo string) *Published {
	pull, _ := s.unmerged(repo)
	if included, _ := Included(s, repo); pull == nil || pull.Pushed == "" || pull.Pushed == included.Head {
		return nil
	}
	return &Published{pull.PushedOn, pull.Pushed}
}

func (s *State) hasPushToTakeUp() bool {
	return slices.ContainsFunc(s.openPulls(), func(pull OfferedPull) bool { return ToTakeUp(s, pull.Repo) != nil })
}

// OfferIsCurrent reports whether the offered commits are those that the work calls for now.
func OfferIsCurrent(s *State) bool {
	moved := func(pull OfferedPull) bool {
		unmerged, _ := s.unmerged(pull.Repo)
		return unmerged != nil && pull.Pushed != ""
	}
	return s.Offered() && !s.offering.rebased && !slices.ContainsFunc(s.Offer.Pulls, moved)
}

// NextPull is a new offer's part for one landing. It goes on with the pull request that is open there.
func NextPull(s *State, l Landing) OfferedPull {
	next := OfferedPull{Repo: l.Repo, Head: l.To, Unpublished: true}
	_, next.Shared = Included(s, l.Repo)
	if before, _ := s.partOf(l.Repo); before != nil && before.Ending == "" {
		next.Name = before.Name
		next.URL = before.URL
	}
	return next
}
