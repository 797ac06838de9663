package state

import (
	"cmp"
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
	// ToOffer takes the place of ToPromote with `land: pull-request`.
	ToOffer Action = "offer"
	// ToMerge waits for pull requests to be merged, and ToClose, in a review contract with a verdict, for its own to close.
	ToMerge Action = "merge"
	ToClose Action = "close"
	// ToCheckMerge runs the checks on what was merged, and promotes it.
	ToCheckMerge Action = "check-merge"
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

// Next plans the contract's next step, or returns nil if it is closed. pending are the reasons why
// its dependencies have not landed. It reads no file, so it assumes the source as last recorded.
func (s *State) Next(cfg config.Config, pending []schema.Reason, now time.Time) *Step {
	return Evaluate(Facts{State: s, Config: cfg, Now: now, Found: map[Name][]schema.Reason{DependenciesLanded: pending}}).Step
}

// plan returns the next step. If drive has tried it and was refused, that refusal is its reason.
func (e *Evaluation) plan() *Step {
	s, cfg := e.facts.State, e.facts.Config
	if s.Closed() {
		return nil
	}
	step := e.need()
	step.Automatic = step.Automatic && !e.Subject.Integrated && RequireAutomatic(s, cfg) == nil
	s.limit(cfg, step)
	if step.Automatic && len(s.held) > 0 {
		step.NeedsPerson = true
		step.Reason = s.held[0]
	}
	return step
}

func decide(reason schema.Reason) *Step {
	return &Step{Action: ToDecide, NeedsPerson: true, Reason: reason}
}

// need is the next step, whatever it has cost so far.
func (e *Evaluation) need() *Step {
	s, cfg := e.facts.State, e.facts.Config
	if step := s.nextAfterMerge(cfg); step != nil {
		return step
	}
	switch {
	case s.Stage() == Proposed:
		return &Step{Action: ToAccept, NeedsPerson: true, Reason: e.Against(IsAccepted)[0]}
	case !e.Conditions[NoLiveRun].Met:
		run := s.Live()[0]
		logs := remedy.Command("runagent", "logs", run.ID)
		return &Step{Action: ToWait, Reason: schema.Because(schema.RunActive, logs, "%s", run.activity())}
	case s.rebasing != nil:
		return &Step{Action: ToRebase, NeedsPerson: true, Automatic: s.rebasing.By.Automatic, Reason: e.Against(IsAccepted)[0]}
	case !e.Conditions[NoSurprise].Met:
		role := s.resolver(cfg)
		return &Step{Action: ToResolve, NeedsPerson: true, Automatic: role != "", Role: role, Reason: e.Against(NoSurprise)[0]}
	case e.Against(DependenciesLanded) != nil:
		return waitFor(e.Against(DependenciesLanded))
	case s.Pull != nil:
		return s.nextOnPull(cfg, e.PullVerdict())
	case s.displaced != nil:
		return &Step{Action: ToRebase, Automatic: true, Reason: *s.displaced}
	case len(ToUndo(s)) > 0:
		return &Step{Action: ToRebase, Automatic: true, Reason: remedy.Rebase(s.ID).Because(schema.HandoffStale,
			"the work of %s is still to be undone, which a rebase does", s.request.Reverts)}
	}
	if s.Offer != nil && !e.Subject.Integrated {
		if step := cmp.Or(s.rebaseForOffer(cfg), e.repairForOffer()); step != nil {
			return step
		}
	}
	// The worker must see the tree that the hook refused.
	if hook := s.refusedCommit; hook != nil && hook.TipMoved && hook.Source.Binding == e.Subject.Binding {
		return &Step{Action: ToRebase, Automatic: true, Reason: remedy.Rebase(s.ID).For(hook.Failure())}
	}
	if reason, needed := e.workNeeded(); needed {
		return e.work(reason)
	}
	return e.nextOnFinishedWork()
}

// waitFor leaves to a person a dependency that no amount of waiting will satisfy.
func waitFor(pending []schema.Reason) *Step {
	for _, reason := range pending {
		if reason.Remedy != remedy.KindWait {
			return decide(reason)
		}
	}
	return &Step{Action: ToWait, Reason: pending[0]}
}

// work is the step that changes the work, for the given reason.
func (e *Evaluation) work(reason schema.Reason) *Step {
	s, cfg := e.facts.State, e.facts.Config
	if e.Subject.Integrated {
		return decide(reason)
	}
	if s.Landing != nil { // What has landed must be in the baseline before a worker can take it back.
		reason.Message = "part of the work has landed, but " + reason.Message
		return decide(remedy.Rebase(s.ID).For(reason))
	}
	role := s.Worker(cfg)
	// A lead or an architect has more authority, which only a person or the contract hands out.
	meant := role != "" && (role == s.Contract.Roles.Worker || role == string(roles.Worker) || cfg.Roles[role].Kind == roles.Worker)
	return &Step{Action: ToWork, Role: role, NeedsPerson: role == "", Automatic: meant, Reason: remedy.Run(s.WorkCommand(cfg)).For(reason)}
}

// misconfiguredCheck returns a result that failed through how the campaign is set up, or nil.
func (e *Evaluation) misconfiguredCheck() *Evidence {
	for _, check := range e.Checks {
		if check.Result != nil && check.Result.misconfigured() {
			return check.Result
		}
	}
	return nil
}

// workNeeded says why the files must change, or be handed off, before anything else is worth doing.
func (e *Evaluation) workNeeded() (schema.Reason, bool) {
	s := e.facts.State
	if reason, unfinished := s.unfinished(e.facts.Config, e.Subject); unfinished {
		return reason, true
	}
	if unheard := s.unheard(e.facts.Config); unheard != nil {
		return unheard[0], true
	}
	if e.misconfiguredCheck() != nil || e.inheritedFailure() != nil { // That is not the worker's to mend.
		return schema.Reason{}, false
	}
	if hook := s.refusedCommit; hook != nil && hook.Source.Binding == e.Subject.Binding {
		return hook.Failure(), true
	}
	for _, reason := range e.Against(ChecksPassed) {
		if FailsWork(reason.Code) {
			return reason, true
		}
	}
	for _, check := range e.Checks {
		if check.Result != nil && len(check.Result.Altered) > 0 {
			return check.Result.Failure(), true // Running it again would do the same.
		}
	}
	if len(e.objections()) > 0 && e.escalation() < 0 {
		return e.Against(IsApproved)[0], true
	}
	return schema.Reason{}, false
}

// escalation is the place of the first escalation among the objections, or -1.
func (e *Evaluation) escalation() int {
	return slices.IndexFunc(e.objections(), func(w WeighedVerdict) bool { return w.Verdict.Verdict == Escalate })
}

func (e *Evaluation) nextOnFinishedWork() *Step {
	s, cfg, of := e.facts.State, e.facts.Config, e.Subject
	switch {
	case e.misconfiguredCheck() != nil: // A check costs nothing, so drive tries it again.
		reason := remedy.Run(of.Command("check", s.ID)).For(e.misconfiguredCheck().Failure())
		return &Step{Action: ToCheck, NeedsPerson: true, Automatic: true, Reason: reason}
	case e.inheritedFailure() != nil:
		return e.inheritedFailure()
	case e.escalation() >= 0:
		return decide(e.Against(IsApproved)[e.escalation()])
	case !e.Conditions[ChecksPassed].Met:
		return &Step{Action: ToCheck, Automatic: true, Reason: e.Against(ChecksPassed)[0]}
	case e.lacksChange(): // After the checks, whose failure is the worker's to mend, and before a review is spent.
		return e.noChange()
	case !e.Conditions[IsApproved].Met:
		return e.nextReview()
	}
	for _, condition := range e.Conditions {
		if condition.Reasons != nil {
			return decide(condition.Reasons[0])
		}
	}
	if (s.Offer != nil || LandsByPull(s, cfg)) && s.Landing == nil && !of.Integrated { // Landing here would land it twice.
		return s.nextOnOffer(cfg)
	}
	promote := &Step{Action: ToPromote, NeedsPerson: true, Automatic: s.landsByItself(cfg)}
	promote.Reason = schema.Because(schema.ManualStartRequired, of.Command("promote", s.ID), "ready to land")
	switch {
	case s.Landing != nil:
		promote.Reason = s.WhileLanding()[0]
	case of.Integrated:
	case s.queue.requeued != nil:
		promote.Reason.Message = "approved, and waits for its turn in the queue: " + s.queue.requeued.Message
		promote.Reason.Paths = s.queue.requeued.Paths
	case cfg.ManualPromotion && config.BuilderToken(cfg).Given():
		promote.Reason.Message += " here, or with --pr to be offered as a pull request"
	}
	return promote
}

// gaveNoVerdict reports whether a run reviewed the subject and said nothing of it.
func (s *State) gaveNoVerdict(run *Run, of Subject) bool {
	return run.Kind == roles.Reviewer && run.Binding == of.Binding &&
		!slices.ContainsFunc(s.Verdicts, func(verdict Verdict) bool { return verdict.By.Run == run.ID })
}

// unfinished says why the candidate still needs a write-scope run.
func (s *State) unfinished(cfg config.Config, of Subject) (schema.Reason, bool) {
	switch {
	case of.Integrated:
		return schema.Reason{}, false
	case len(s.Identity.Conflicts) > 0:
		return remedy.About(schema.Because(schema.Conflict, "", "the rebase left conflicts"), s.Identity.Conflicts), true
	case len(s.Identity.Violations) > 0:
		reason := schema.Because(schema.ScopeViolation, "", "%s changed files without authority", s.Identity.Violations[0].By)
		if protected, _ := RefuseProtected(cfg, s, s.violatingFiles(), ""); protected != nil {
			reason.Message += ", protected ones among them"
		}
		return remedy.About(reason, s.violatingFiles()), true
	}
	// A run that ended over an open surprise, or under another contract, was not the last word.
	if s.Handoff(of) != nil && !s.reopened {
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
		return schema.Because(schema.HandoffStale, "", "the worker has not seen the latest decision or amendment"), true
	}
	if len(s.handoffs) > 0 {
		return schema.Because(schema.HandoffStale, "", "the files have changed since the last checkpoint, as after a rebase. If they need no more work, `%s` spares a run", s.CheckpointCommand(of)), true
	}
	return schema.Because(schema.HandoffStale, "", "the work is still to be done or handed off"), true
}

// violatingFiles lists what is left from runs that had no authority for it.
func (s *State) violatingFiles() (files []evidence.Path) {
	for _, mark := range s.Identity.Violations {
		files = append(files, mark.File)
	}
	return files
}
