package state

import (
	"fmt"
	"reflect"
	"slices"
)

// MergeNotes says what a reader must know of the contract's merges, beyond what its step says.
func MergeNotes(s *State) (notes []string) {
	for i, merge := range s.merging.merges {
		switch {
		case i < s.merging.takenUp, s.Stage() == Cancelled, s.Recorded().Integrated, s.Closed() && !merge.proved():
			notes = append(notes, Unproved(merge))
		case len(merge.ByLines) > 0 && merge.proved():
			notes = append(notes, fmt.Sprintf("%s had changed %s too, and %s merged the two by lines: the work was reviewed before that merge, and not after it",
				merge.Branch, SomeOf(merge.ByLines), merge.Name))
		}
	}
	offer := s.promotedOffer()
	if offer == nil {
		return notes
	}
	for _, l := range s.Promotion.Repos {
		if l.From != l.To && l.MergeCommit == "" {
			notes = append(notes, fmt.Sprintf("the commit that the merge made in %s was not recorded, and not checked: "+
				"the evidence is about the offered commit %.12s, and %s may have moved before the merge", l.Repo, l.To, l.Branch))
		}
	}
	if s.workedSince(offer) {
		notes = append(notes, fmt.Sprintf("work that was done after the offer did not land: it stays in the candidate, "+
			"and a clean saves it in refs/runagent/cleaned/%s", s.ID))
	}
	return notes
}

// workedSince reports whether a run or a person has changed the candidate since an offer was made.
func (s *State) workedSince(offer *pastOffer) bool {
	changed := func(run *Run) bool { return run.Changed }
	return s.Identity.Source.Binding != offer.Reviewed.Binding && (slices.ContainsFunc(s.Runs[len(offer.then.Runs):], changed) ||
		!reflect.DeepEqual(s.Identity.ByHand, offer.then.Identity.ByHand))
}

// Unproved describes a merge that no promotion rests on.
func Unproved(m PullMerge) string {
	switch {
	case m.proved():
		return fmt.Sprintf("%s was merged as %.12s, which was not promoted", m.Name, m.Commit)
	case m.AgainstGate != "":
		return fmt.Sprintf("%s was merged against the gate, and that merge is not proved: %s", m.Name, m.AgainstGate)
	case len(m.Unreviewed) > 0:
		return fmt.Sprintf("%s was merged with changes to %s that did not pass the gate", m.Name, SomeOf(m.Unreviewed))
	}
	return fmt.Sprintf("%s was merged with another head, or into another branch, than passed the gate", m.Name)
}
