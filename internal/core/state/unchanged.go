package state

import (
	"slices"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// lacksChange reports whether `require_change` leaves the work to a person. Work that has begun to
// land, or was merged on the forge, has made its change even if the baseline holds all of it by now.
func (e *Evaluation) lacksChange() bool {
	s := e.facts.State
	if !e.facts.Config.RequireChange || e.Subject.Integrated || s.Landing != nil || len(Merges(s)) > 0 {
		return false
	}
	source, read := s.stored[e.Subject]
	return read && len(source.Changed()) == 0 && WritesAny(s.Contract, s.RepoNames()) && len(s.Identity.Artifacts) == 0
}

// noChange is the step for work that lacks a change. A person's promotion needs an approval like any other.
func (e *Evaluation) noChange() *Step {
	s, cfg := e.facts.State, e.facts.Config
	what := "the work changes no file and cites no artifact"
	if len(s.savedWork) > 0 && slices.ContainsFunc(s.Runs, func(run *Run) bool { return run.Changed }) {
		what = "nothing is left of the work since its rebase, as when the target branch has the same change already"
	}
	promote := remedy.Command("runagent", "promote", s.ID)
	if e.Conditions[IsApproved].Met {
		return decide(schema.Because(schema.NoChange, promote,
			"%s. If nothing more is needed, promote it yourself; otherwise run `%s`, or cancel it", what, s.WorkCommand(cfg)))
	}
	approve := remedy.Command("runagent", "verdict", "approve", "--contract", s.ID, "--reason", "nothing needs to change")
	return decide(schema.Because(schema.NoChange, s.WorkCommand(cfg),
		"%s: launch the worker again, or cancel it. If nothing more is needed, have it approved, as with `%s`, and run `%s`",
		what, approve, promote))
}
