package old

import (
	"slices"
	"strings"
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

// LackOfHandoff refuses unless the subject has a handoff younger than maxAge.
func (s *State) LackOfHandoff(of Subject, maxAge config.Duration, now time.Time) []schema.Reason {
	k := s.Handoff(of)
	switch {
	case k == nil:
		return []schema.Reason{schema.Because(schema.HandoffStale, s.CheckpointCommand(of),
			"neither a completed write-scope run nor a person has checkpointed these bytes")}
	case now.Sub(k.Time) >= time.Duration(maxAge):
		return []schema.Reason{schema.Because(schema.HandoffStale, s.CheckpointCommand(of),
			"the handoff of %s is older than handoff_max_age (%s); evidence and verdicts still count", k.Time.Format(time.DateTime), maxAge)}
	}
	return nil
}

// Result returns the newest result of a criterion for this binding, contract and inputs, or nil.
// While the contract is open, that must also have had the campaign's present `env`.
func (s *State) Result(criterion, binding string) *Evidence {
	inputs := s.InputsDigest()
	for i, e := range slices.Backward(s.Evidence) {
		sameEnv := s.env == nil || s.Closed() || slices.Equal(e.Env, *s.env)
		if sameEnv && e.Criterion == criterion && e.Source.Binding == binding && e.ContractDigest == s.Digest && e.InputsDigest == inputs {
			return &s.Evidence[i]
		}
	}
	return nil
}

// LackOfEvidence refuses unless every command criterion passed on the subject.
func (s *State) LackOfEvidence(of Subject) (reasons []schema.Reason) {
	for _, criterion := range s.Contract.Commands() {
		switch e := s.Result(criterion.ID, of.Binding); {
		case e == nil || len(e.Altered) > 0:
			reasons = append(reasons, schema.Because(schema.EvidenceMissing, of.Command("check", s.ID),
				"criterion %s has no evidence for these bytes and this version of the contract%s", criterion.ID, s.otherEnv(criterion.ID, of)))
		case !e.Passed:
			reasons = append(reasons, e.Failure())
		}
	}
	return reasons
}

// otherEnv explains a missing result where there is one under an earlier `env`.
func (s *State) otherEnv(criterion string, of Subject) string {
	anyEnv := *s
	if anyEnv.env = nil; s.Result(criterion, of.Binding) == nil && anyEnv.Result(criterion, of.Binding) != nil {
		return ", since `env` has changed"
	}
	return ""
}

// objections returns the rejections and escalations that stand for a binding. Only a person's
// later approval overrules them.
func (s *State) objections(binding string) (standing []Verdict) {
	for _, v := range s.Verdicts {
		switch {
		case v.Source.Binding != binding || v.ContractDigest != s.Digest:
		case v.Verdict != Approve:
			standing = append(standing, v)
		case v.By.Run == "" && v.By.Kind == "":
			standing = nil
		}
	}
	return standing
}

// LackOfApproval refuses unless an independent approval stands for the subject, and no objection.
func (s *State) LackOfApproval(cfg config.Config, of Subject) (reasons []schema.Reason) {
	for _, v := range s.objections(of.Binding) {
		next := s.approveCommand(of)
		if v.Verdict == Reject && !of.Integrated && s.Worker(cfg) != "" { // Pasting the next command must not overrule a rejection.
			next = s.WorkCommand(cfg)
		} else if v.Verdict == Reject {
			next = of.Command("diff", s.ID)
		}
		reasons = append(reasons, schema.Because(schema.VerdictRejected, next,
			"%s said %s: %s. Change the work, or overrule this as a person with `runagent verdict approve`", v.By, v.Verdict, strings.TrimSuffix(v.Reason, ".")))
	}
	missing := schema.Because(schema.VerdictMissing, s.reviewCommand(cfg, of), "no approval stands for these bytes and this version of the contract")
	doubts := []schema.Reason{}
	for _, v := range s.Verdicts {
		if v.Verdict != Approve || v.void || v.Source.Binding != of.Binding || v.ContractDigest != s.Digest {
			continue
		}
		run := s.Run(v.By.Run)
		if why := s.dependence(v.By, of.Binding); why != "" {
			doubts = append(doubts, schema.Because(schema.NotIndependent, missing.Next, "the approval by %s does not count: %s", v.By, why))
		} else if v.By.Run != "" && (run == nil || run.Outcome != Complete) {
			missing.Message = "the approval by " + v.By.String() + " does not count, because its run did not complete"
		} else if run != nil && run.From.Binding != of.Binding {
			doubts = append(doubts, schema.Because(schema.NotIndependent, missing.Next, "the approval by %s does not count: it made these bytes itself", v.By))
		} else {
			return reasons
		}
	}
	if len(reasons) > 0 {
		return append(reasons, doubts...)
	}
	return append(doubts, missing)
}

// dependence says why an approval by this caller would not be independent, or "".
func (s *State) dependence(by Caller, binding string) string {
	if by.Run == "" {
		if slices.ContainsFunc(s.editors[binding], func(p string) bool { return samePerson(p, by.Person) }) {
			return "they put some of these bytes there by hand"
		}
		return ""
	}
	judge := s.Run(by.Run)
	for _, author := range s.Runs {
		switch {
		case !author.Changed:
		case author.Role == by.Role:
			return "its role changed this candidate, in run " + author.ID
		case judge != nil && judge.SessionID != nil && author.SessionID != nil && *judge.SessionID == *author.SessionID:
			return "it shares a session with run " + author.ID + ", which changed this candidate"
		}
	}
	return ""
}

func (s *State) approveCommand(of Subject) string {
	return of.Command("verdict", "approve", "--contract", s.ID, "--reason", "reviewed by hand")
}
