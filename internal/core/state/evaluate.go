package state

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/schema"
)

// Facts are all that an evaluation knows.
type Facts struct {
	State  *State
	Config config.Config
	Now    time.Time
	// Found has a key for each condition that was looked at on disk, with the reasons against it.
	// A condition that needs the disk and has no key is untested.
	Found map[Name][]schema.Reason
	// Disk is the source as it was just read. With nil, the evaluation is of the source last recorded.
	Disk *Snapshot
	// Landing is the binding of the tree that is about to land, once that is known.
	Landing string
}

// Name names one condition of the gate.
type Name int

// The conditions, in the order in which their reasons are given.
const (
	IsAccepted Name = iota
	NoSurprise
	NoLiveRun
	DependenciesLanded
	SourceRecorded
	OnBaseline
	WithinScope
	InputsUnchanged
	RecordsIntact
	ChecksPassed
	IsApproved
	HandedOff
	TargetsClear
)

var conditionTexts = [...]string{
	IsAccepted:         "The contract is accepted",
	NoSurprise:         "No surprise is open",
	NoLiveRun:          "No run is live",
	DependenciesLanded: "The work that it depends on has landed",
	SourceRecorded:     "No file has changed since the last checkpoint",
	OnBaseline:         "It stands on its baseline, with no conflict",
	WithinScope:        "Every change is in scope",
	InputsUnchanged:    "Inputs and artifacts are unchanged",
	RecordsIntact:      "Records and logs are intact",
	ChecksPassed:       "Every check passed on these files",
	IsApproved:         "Someone independent has approved this change",
	HandedOff:          "The work was handed off recently",
	TargetsClear:       "Nothing on the target branches is in the way",
}

// String is the condition as a sentence.
func (n Name) String() string { return conditionTexts[n] }

// Condition is one thing that a promotion needs. If it is not met and has no reasons, it is untested.
type Condition struct {
	Name    Name
	Met     bool
	Reasons []schema.Reason
}

// Evaluation is all that follows from the facts about one contract.
type Evaluation struct {
	// Subject is the source that was evaluated. After a promotion it is the work that was reviewed.
	Subject Subject
	// Checked is the binding that Checks are about: the subject's, or that of the tree that landed.
	Checked string
	// Conditions is indexed by [Name].
	Conditions []Condition
	// Checks has an entry for each criterion with a command, and Verdicts for each verdict.
	Checks   []Check
	Verdicts []WeighedVerdict
	// Step is nil once the contract is closed.
	Step *Step

	facts     Facts
	approvers approvers
}

// Evaluate decides what counts, what stands in the way of a promotion, and what comes next.
// Nothing else in runagent decides any of that.
func Evaluate(facts Facts) *Evaluation {
	s := facts.State
	e := &Evaluation{facts: facts, Subject: s.Recorded()}
	switch {
	case facts.Disk != nil:
		e.Subject = facts.Disk.Subject
	case s.Promotion != nil:
		e.Subject = Subject{Binding: s.Promotion.Reviewed.Binding, Integrated: s.Promotion.Integrated}
	}
	e.Checked = e.Subject.Binding
	if s.Promotion != nil && facts.Disk == nil {
		e.Checked = s.Promotion.Landed.Binding
	}
	e.Checks = s.checks(e.Checked)
	e.approvers = e.findApprovers()
	e.Verdicts = s.weighVerdicts(e.Subject, e.approvers)
	for name := range conditionTexts {
		e.Conditions = append(e.Conditions, e.test(Name(name)))
	}
	e.Step = e.plan()
	return e
}

// test decides one condition. What the records alone can refute is refuted even with no look at the disk.
func (e *Evaluation) test(name Name) Condition {
	s, cfg := e.facts.State, e.facts.Config
	found, looked := e.facts.Found[name]
	var reasons []schema.Reason
	switch name {
	case IsAccepted:
		reasons, looked = slices.Concat(s.WhileAccepted(), s.NeverLands()), true
	case NoSurprise:
		reasons, looked = s.WhileBlocked(), true
	case NoLiveRun:
		reasons, looked = RequireIdle(s, Caller{}), true
	case SourceRecorded:
		// Files that were put back as an earlier handoff had them are no unknown edit.
		if e.facts.Disk == nil || s.Handoff(e.Subject) == nil {
			reasons = found
		}
	case OnBaseline:
		if reasons = found; !e.Subject.Integrated {
			reasons = slices.Concat(found, schema.Reasons(Conflicted(cfg, s)))
		}
	case WithinScope:
		if reasons = found; e.facts.Disk != nil && !e.Subject.Integrated {
			reasons = slices.Concat(schema.Reasons(OutOfScope(cfg, s, e.facts.Disk.Source)), found)
		}
	case ChecksPassed:
		reasons, looked = e.failedChecks(), true
	case IsApproved:
		reasons, looked = e.missingApproval(), true
	case HandedOff:
		maxAge := cfg.HandoffMaxAge
		if len(s.openPulls()) > 0 { // That shows the work to be still wanted, however long its review takes.
			maxAge = math.MaxInt64
		}
		reasons, looked = slices.Concat(s.unheard(cfg), s.LackOfHandoff(e.Subject, maxAge, e.facts.Now)), true
	default:
		reasons = found
	}
	if len(reasons) == 0 {
		return Condition{Name: name, Met: looked}
	}
	return Condition{Name: name, Reasons: reasons}
}

// Against returns the reasons against one condition.
func (e *Evaluation) Against(name Name) []schema.Reason {
	return slices.Clone(e.Conditions[name].Reasons)
}

// Gate returns nil only if every condition was tested and is met. It gives all the reasons that a
// person can act on now: none about the work while the contract cannot land at all, or while its
// source cannot be read.
func (e *Evaluation) Gate() error {
	var found schema.Findings
	for _, condition := range e.Checklist() {
		if condition.Name == ChecksPassed && e.facts.Disk != nil {
			found.Add(e.Disagreement()...)
		}
		found.Add(condition.Reasons...)
	}
	if err := found.Err(); err != nil {
		return err
	}
	for _, condition := range e.Conditions {
		if !condition.Met {
			return fmt.Errorf("the gate did not test this: %s", condition.Name)
		}
	}
	return nil
}

// Checklist returns the conditions as [Evaluation.Gate] sees them: those after the one at which it stops are untested.
func (e *Evaluation) Checklist() []Condition {
	last := TargetsClear
	if !e.Conditions[IsAccepted].Met {
		last = IsAccepted
	} else if e.facts.Disk == nil {
		last = SourceRecorded
	}
	list := slices.Clone(e.Conditions)
	for name := last + 1; name <= TargetsClear; name++ {
		list[name] = Condition{Name: name}
	}
	return list
}
