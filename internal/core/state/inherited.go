package state

import (
	"slices"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// IsStanding reports whether a contract's criterion is one of the campaign's standing ones.
func IsStanding(cfg config.Config, criterion config.Criterion) bool {
	return slices.ContainsFunc(cfg.Criteria, func(standing config.Criterion) bool {
		return standing.ID == criterion.ID && standing.Run == criterion.Run
	})
}

// inheritedFailure returns the step for work that fails only standing criteria, and only where the baseline
// does, or nil. Some command of the contract's own must pass: otherwise that failure may be the very task.
func (e *Evaluation) inheritedFailure() *Step {
	var failed *Evidence
	ownPassed := false
	for _, check := range e.Checks {
		standing := IsStanding(e.facts.Config, check.Criterion)
		switch result := check.Result; {
		case check.Passed:
			ownPassed = ownPassed || !standing
		case !standing || result == nil || result.Comparison == nil || !result.Comparison.Inherited:
			return nil
		case failed == nil:
			failed = result
		}
	}
	if failed == nil || !ownPassed || e.Subject.Integrated {
		return nil
	}
	s := e.facts.State
	return decide(remedy.Rebase(s.ID).Because(schema.CheckFailed,
		"%s. It fails on the baseline too (see `runagent logs %s`), and the contract's own criteria pass: mend the target branch and rebase, "+
			"or have it mended here with `%s`", failed.Failure().Message, failed.Comparison.Baseline, s.WorkCommand(e.facts.Config)))
}

// doubts says, for each check that passed on the subject, why it may not have noticed a dropped test.
func (e *Evaluation) doubts() (why []string) {
	for _, check := range e.facts.State.checks(e.Subject.Binding) {
		if check.Passed && check.Result.Comparison != nil && check.Result.Comparison.Doubt != "" {
			why = append(why, "for criterion "+check.Criterion.ID+", "+check.Result.Comparison.Doubt)
		}
	}
	return why
}
