package state

import (
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// Subject is the source that a decision is about.
type Subject struct {
	Binding string
	// Integrated means the canonical checkouts, and not the candidate.
	Integrated bool
}

// Command returns a runagent command line about the subject.
func (of Subject) Command(words ...string) string {
	if of.Integrated {
		words = append(words, "--integrated")
	}
	return remedy.Command(append([]string{"runagent"}, words...)...)
}

// CheckpointCommand is the command by which a person answers for the subject as it is now.
func (s *State) CheckpointCommand(of Subject) string {
	return of.Command("checkpoint", "--contract", s.ID, "--summary", "checked by hand")
}

// Handoff returns the newest handoff with the subject's binding, however old, or nil.
func (s *State) Handoff(of Subject) *Checkpoint {
	for i, k := range slices.Backward(s.handoffs) {
		if k.Source.Binding == of.Binding && k.Integrated == of.Integrated {
			return &s.handoffs[i]
		}
	}
	return nil
}

// carryHandoff gives the source after a clean rebase the handoff of the source before it, with its
// age. Work that a reviewer or a hook has refused gets none: it still needs its worker.
func (s *State) carryHandoff(before, after SourceRef) {
	of := Subject{Binding: before.Binding}
	handoff := s.Handoff(of)
	objected := slices.ContainsFunc(s.weighVerdicts(of, approvers{}), func(w WeighedVerdict) bool { return w.Counts && w.Verdict.Verdict != Approve })
	refused := s.refusedCommit != nil && s.refusedCommit.Source.Binding == before.Binding
	if handoff == nil || objected || refused || before.Binding == after.Binding || s.Recorded().Integrated {
		return
	}
	carried := *handoff
	carried.Source = after
	s.handoffs = append(s.handoffs, carried)
}

// LackOfHandoff refuses unless the subject has a handoff younger than maxAge.
func (s *State) LackOfHandoff(of Subject, maxAge config.Duration, now time.Time) []schema.Reason {
	switch handoff := s.Handoff(of); {
	case handoff == nil:
		return []schema.Reason{schema.Because(schema.HandoffStale, s.CheckpointCommand(of),
			"these files have no checkpoint from a worker that finished, or from a person")}
	case now.Sub(handoff.Time) >= time.Duration(maxAge):
		return []schema.Reason{schema.Because(schema.HandoffStale, s.CheckpointCommand(of),
			"the last checkpoint, of %s, is older than handoff_max_age (%s): confirm that the work is still wanted. Its checks and approval still count",
			handoff.Time.Format(time.DateTime), maxAge)}
	}
	return nil
}

// LackOfEvidence refuses unless every command criterion passed on the subject.
func (s *State) LackOfEvidence(of Subject) []schema.Reason {
	return s.unpassed(s.checks(of.Binding), of)
}

// LackOfApproval refuses unless every approval that is needed counts for the subject, and no objection does.
func (s *State) LackOfApproval(cfg config.Config, of Subject) []schema.Reason {
	return Evaluate(Facts{State: s, Config: cfg, Disk: &Snapshot{Subject: of}}).Against(IsApproved)
}

// Recorded is the source that the work is about now: the canonical checkouts if the newest
// handoff is integrated, and otherwise the candidate as last recorded.
func (s *State) Recorded() Subject {
	if n := len(s.handoffs); n > 0 && s.handoffs[n-1].Integrated {
		return Subject{Binding: s.handoffs[n-1].Source.Binding, Integrated: true}
	}
	return Subject{Binding: s.Identity.Source.Binding}
}

// LastSource returns the source last recorded for the candidate or, when integrated, for the
// canonical checkouts.
func (s *State) LastSource(integrated bool) (ref SourceRef, ok bool) {
	if !integrated {
		return s.Identity.Source, s.Pinned()
	}
	for _, k := range slices.Backward(s.handoffs) {
		if k.Integrated {
			return k.Source, true
		}
	}
	return ref, false
}
