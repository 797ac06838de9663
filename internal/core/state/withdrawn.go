package state

import (
	"slices"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/schema"
)

// Withdrawn says why the campaign no longer lets the commits on offer land, or returns "". Work on a
// repair withdraws nothing: the offered commits are as proved as they were. The text may quote a verdict.
func Withdrawn(s *State, cfg config.Config) string {
	switch {
	case s.Offer == nil || s.Promotion != nil:
		return ""
	case s.cancelled:
		return "the contract " + s.ID + " was cancelled"
	case s.Offer.Promotion.ContractDigest != s.Digest:
		return "the contract " + s.ID + " was amended after this work was offered"
	case len(s.openSurprises()) > 0:
		return s.WhileBlocked()[0].Message
	case !s.approvedAsDirected(s.Offer.Promotion.Reviewed.Binding):
		return "the worker of " + s.ID + " was given a direction after this work was approved"
	}
	offered := Subject{Binding: s.Offer.Promotion.Reviewed.Binding}
	e := Evaluate(Facts{State: s, Config: cfg, Disk: &Snapshot{Subject: offered}})
	for i, w := range e.Verdicts {
		// A person who objects during a repair means the pull request too.
		sinceOffer := i >= s.verdictsAtOffer && w.By.Run == "" && !w.Answered
		if w.Verdict.Verdict != Approve && (w.Counts || sinceOffer) {
			return w.By.String() + " said " + string(w.Verdict.Verdict) + ": " + w.Reason
		}
	}
	if who := e.lacksSinceOffer(); who != "" {
		return "the campaign now requires the approval of " + who + ", which this work lacks"
	}
	failed := e.Against(ChecksPassed)
	if i := slices.IndexFunc(failed, func(r schema.Reason) bool { return FailsWork(r.Code) }); i >= 0 {
		return failed[i].Message
	}
	return ""
}
