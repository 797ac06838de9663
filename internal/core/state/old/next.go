package old

import (
	"slices"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Action is the kind of thing that a contract needs next. The set may grow.
type Action string

// The actions.
const (
	ToAccept  Action = "accept"
	ToWait    Action = "wait"
	ToResolve Action = "resolve"
	ToWork    Action = "work"
	ToCheck   Action = "check"
	ToReview  Action = "review"
	ToRebase  Action = "rebase"
	ToPromote Action = "promote"
	// ToMerge waits for pull requests to be merged, and ToClose, in a review contract with a verdict, for its own to close.
	ToMerge Action = "merge"
	ToClose Action = "close"
	// ToDecide is for a person alone: an escalation, a stale handoff, damage.
	ToDecide Action = "decide"
)

// Waits reports whether there is nothing to do but let something else end.
func (a Action) Waits() bool { return a == ToWait || a == ToClose }

// Step is what a contract needs next, as far as the ledger tells.
type Step struct {
	Action Action `json:"action"`
	// NeedsPerson is set where the step waits for a person.
	NeedsPerson bool `json:"needs_person"`
	// Automatic is set where `runagent drive` would try it.
	Automatic bool `json:"automatic"`
	// Role is the role to launch, where the step is a run.
	Role string `json:"role,omitempty"`
	// Reason says why the contract is not promoted yet; its Next is the command for the step.
	Reason schema.Reason `json:"reason"`
}

// Next plans the contract's next step, or returns nil if it is closed. pending are the reasons
// from campaign.Campaign.DependenciesPending. It reads no file, so it assumes the source as last recorded.
func (s *State) Next(cfg config.Config, pending []schema.Reason, now time.Time) *Step {
	step := Plan(s, cfg, pending, now)
	if step != nil && step.Automatic && len(s.held) > 0 {
		step.NeedsPerson, step.Reason = true, s.held[0]
	}
	return step
}

// Plan is [State.Next] without regard to an earlier try that was refused.
func Plan(s *State, cfg config.Config, pending []schema.Reason, now time.Time) *Step {
	step := s.need(cfg, pending, now)
	if step != nil {
		step.Automatic = step.Automatic && !s.Recorded().Integrated && RequireAutomatic(s, cfg) == nil
		s.limit(cfg, step)
	}
	return step
}

func (s *State) need(cfg config.Config, pending []schema.Reason, now time.Time) *Step {
	switch {
	case s.Closed():
		return nil
	case s.Stage() == Proposed:
		return &Step{Action: ToAccept, NeedsPerson: true, Reason: s.WhileAccepted()[0]}
	case len(s.Live()) > 0:
		reason := s.Busy()
		reason.Message, reason.Next = s.Live()[0].Caller().String()+" is working", remedy.Command("runagent", "logs", s.Live()[0].ID)
		return &Step{Action: ToWait, Reason: reason}
	case s.rebasing != nil:
		return &Step{Action: ToRebase, NeedsPerson: true, Automatic: s.rebasing.By.Automatic, Reason: s.WhileAccepted()[0]}
	case s.Landing != nil:
		return &Step{Action: ToPromote, NeedsPerson: true, Automatic: !cfg.ManualPromotion, Reason: s.WhileLanding()[0]}
	case s.Stage() == Blocked:
		role := s.resolver(cfg)
		return &Step{Action: ToResolve, NeedsPerson: true, Automatic: role != "", Role: role, Reason: s.WhileBlocked()[0]}
	case len(pending) > 0:
		return waitFor(pending)
	case s.Pull != nil:
		return s.nextOnPull(cfg)
	case s.Offered() && !s.Recorded().Integrated:
		return s.nextOnOffer(cfg)
	case s.displaced != nil:
		return &Step{Action: ToRebase, Automatic: true, Reason: *s.displaced}
	}
	return s.nextOnSource(cfg, s.Recorded(), now)
}

// waitFor leaves to a person a dependency that no amount of waiting will satisfy.
func waitFor(pending []schema.Reason) *Step {
	for _, reason := range pending {
		if reason.Remedy != remedy.KindWait {
			return &Step{Action: ToDecide, NeedsPerson: true, Reason: reason}
		}
	}
	return &Step{Action: ToWait, Reason: pending[0]}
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

func (s *State) nextOnSource(cfg config.Config, of Subject, now time.Time) *Step {
	work := func(reason schema.Reason) *Step {
		role := s.Worker(cfg)
		if of.Integrated {
			return &Step{Action: ToDecide, NeedsPerson: true, Reason: reason}
		}
		reason = remedy.Run(s.WorkCommand(cfg)).For(reason)
		// A lead or an architect has more authority, which only a person or the contract hands out.
		meant := role != "" && (role == s.Contract.Roles.Worker || role == string(roles.Worker) || cfg.Roles[role].Kind == roles.Worker)
		return &Step{Action: ToWork, Role: role, NeedsPerson: role == "", Automatic: meant, Reason: reason}
	}
	if reason, unfinished := s.unfinished(of); unfinished {
		return work(reason)
	}
	for _, criterion := range s.Contract.Commands() {
		if e := s.Result(criterion.ID, of.Binding); e != nil && e.misconfigured() { // No run is spent on it, and a check costs nothing.
			reason := e.Failure()
			reason = remedy.Run(of.Command("check", s.ID)).For(reason)
			return &Step{Action: ToCheck, NeedsPerson: true, Automatic: true, Reason: reason}
		}
	}
	if e := s.refusedCommit; e != nil && e.Source.Binding == of.Binding {
		return work(e.Failure())
	}
	evidence, approval := s.LackOfEvidence(of), s.LackOfApproval(cfg, of)
	if i := slices.IndexFunc(evidence, func(r schema.Reason) bool { return r.Code == schema.CheckFailed }); i >= 0 {
		return work(evidence[i])
	}
	for _, criterion := range s.Contract.Commands() {
		if e := s.Result(criterion.ID, of.Binding); e != nil && len(e.Altered) > 0 {
			return work(e.Failure()) // Running it again would do the same.
		}
	}
	if objections := s.objections(of.Binding); len(objections) > 0 {
		if i := slices.IndexFunc(objections, func(v Verdict) bool { return v.Verdict == Escalate }); i >= 0 {
			return &Step{Action: ToDecide, NeedsPerson: true, Reason: approval[i]}
		}
		return work(approval[0])
	}
	stale := s.LackOfHandoff(of, cfg.HandoffMaxAge, now)
	switch {
	case len(evidence) > 0:
		return &Step{Action: ToCheck, Automatic: true, Reason: evidence[0]}
	case len(approval) > 0:
		role := s.Reviewer(cfg)
		if n := len(s.Runs); n > 0 && s.Runs[n-1].Kind == roles.Reviewer && s.Runs[n-1].Binding == of.Binding && !s.judgedBy(s.Runs[n-1].ID) {
			approval[0].Message = "run " + s.Runs[n-1].ID + " gave no verdict"
		}
		return &Step{Action: ToReview, Role: role, NeedsPerson: role == "", Automatic: role != "", Reason: approval[0]}
	case len(stale) > 0:
		return &Step{Action: ToDecide, NeedsPerson: true, Reason: stale[0]}
	}
	promote := &Step{Action: ToPromote, NeedsPerson: true, Automatic: !cfg.ManualPromotion, Reason: schema.Because(schema.ManualStartRequired, of.Command("promote", s.ID),
		"checked and approved as last recorded; promote reads the bytes and the tips again")}
	if s.Offer != nil && !of.Integrated { // Landing here would land it twice.
		promote.Automatic, promote.Reason.Next = false, of.Command("promote", s.ID, "--pr")
	} else if cfg.ManualPromotion && cfg.Forge.Builder.TokenEnv != "" && !of.Integrated {
		promote.Reason.Message += ", and lands it here; with --pr it opens a pull request"
	}
	return promote
}

func (s *State) judgedBy(run string) bool {
	return slices.ContainsFunc(s.Verdicts, func(v Verdict) bool { return v.By.Run == run })
}

// unfinished says why the candidate still needs a write-scope run.
func (s *State) unfinished(of Subject) (schema.Reason, bool) {
	switch {
	case of.Integrated:
		return schema.Reason{}, false
	case len(s.Identity.Conflicts) > 0:
		return remedy.About(schema.Because(schema.Conflict, "", "the rebase left conflicts"), s.Identity.Conflicts), true
	case len(s.Identity.Violations) > 0:
		var files []evidence.Path
		for _, mark := range s.Identity.Violations {
			files = append(files, mark.File)
		}
		return remedy.About(schema.Because(schema.ScopeViolation, "", "%s changed files without authority", s.Identity.Violations[0].By), files), true
	}
	// A run that ended over an open surprise, or under another contract, was not the last word.
	if k := s.Handoff(of); k != nil && !s.reopened {
		return schema.Reason{}, false
	}
	for _, run := range slices.Backward(s.Runs) {
		if run.Scope == roles.Write && len(run.Reasons) > 0 {
			reason := run.Reasons[0]
			reason.Message = "run " + run.ID + " did not complete: " + reason.Message
			return reason, true
		} else if run.Scope == roles.Write {
			break
		}
	}
	if s.Handoff(of) != nil {
		return schema.Because(schema.HandoffStale, "", "the last handoff is from before a decision or an amendment"), true
	}
	if len(s.handoffs) > 0 {
		return schema.Because(schema.HandoffStale, "", "the last handoff is about other bytes, as after a rebase. If they need no more work, `%s` spares a run", s.CheckpointCommand(of)), true
	}
	return schema.Because(schema.HandoffStale, "", "the work is still to be done or handed off"), true
}
