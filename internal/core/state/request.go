package state

import (
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/config"
)

// Request says that runagent wrote a contract itself, for `runagent do` or `runagent revert`.
type Request struct {
	// AskFirst keeps drive from landing the work: a person is to see it first.
	AskFirst bool `json:"ask_first,omitempty"`
	// Rivals are the other tries at the same request. Only one of them all can land.
	Rivals []string `json:"rivals,omitempty"`
	// Reverts is the promoted contract that this one undoes, and Undo has its commits by repository.
	Reverts string          `json:"reverts,omitempty"`
	Undo    map[string]Span `json:"undo,omitempty"`
}

// Span leads from the commit that a branch had before some work to the one that holds it.
type Span struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// RequestOf returns what a contract was written for. requested is false if someone submitted it as a file.
func RequestOf(s *State) (request Request, requested bool) {
	if s.request == nil {
		return request, false
	}
	return *s.request, true
}

// landsByItself reports whether drive may promote or offer approved work.
func (s *State) landsByItself(cfg config.Config) bool {
	request, _ := RequestOf(s)
	begun := s.Offer != nil || s.Landing != nil // A person has said yes.
	return !cfg.ManualPromotion && (!request.AskFirst || begun)
}

// ToUndo returns the commits that the next rebase of a revert takes back, by repository. That is
// nothing once it has been done, or once a worker or a person has taken the work up.
func ToUndo(s *State) map[string]Span {
	if s.request == nil || s.undone || len(s.handoffs) > 0 || slices.ContainsFunc(s.Runs, func(run *Run) bool { return run.Changed }) {
		return nil
	}
	return s.request.Undo
}

// BeforePromotion returns the parts of a promoted contract's work that its promotion does not name, since a rebase had
// made them part of the baseline: the commits of interrupted promotions, landed or not, and merged pull requests.
func BeforePromotion(s *State) (interrupted []Landing, merges []PullMerge) {
	named := func(merge PullMerge) bool { return slices.ContainsFunc(s.Promotion.Repos, merge.broughtIn) }
	return s.interrupted, slices.DeleteFunc(slices.Clone(Merges(s)), named)
}

// noteUndone is called when the rebase ends that has taken the commits back. With no conflict, no worker is needed.
func (s *State) noteUndone(pin PinnedRecord, at time.Time) {
	s.undone = true
	if pin.Clean {
		s.handOff(Checkpoint{By: pin.By, Summary: "Undoes " + s.request.Reverts + ".", Source: pin.Identity.Source, Time: at})
		s.queue.joined = at
	}
}

// HasWon reports whether a try has landed, or is on its way there, so that no rival may.
func HasWon(s *State) bool {
	return s.Promotion != nil || s.Landing != nil || len(s.standingMerges()) > 0 ||
		s.Offer != nil && slices.ContainsFunc(s.Offer.Pulls, func(pull OfferedPull) bool { return pull.Ending == "" && !s.cancelled })
}

// Round is one run of a pilot towards a plan.
type Round struct {
	// Spec names the stored text that the plan is for.
	Spec string `json:"spec"`
	// Answers is the run of the round before, and Proposals are the contracts of its plan. This run may replace them.
	Answers   string   `json:"answers,omitempty"`
	Proposals []string `json:"proposals,omitempty"`
}

// ProposedIn reports whether a run has submitted the contract, or a version of it.
func ProposedIn(s *State, run string) bool { return slices.Contains(s.proposers, run) }
