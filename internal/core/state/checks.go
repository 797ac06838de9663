package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/schema"
)

// Check is how one criterion with a command stands.
type Check struct {
	Criterion config.Criterion
	// Result is nil if the command has not run on this source, contract, inputs and `env`.
	Result *Evidence
	Passed bool
}

func (s *State) checks(binding string) (checks []Check) {
	for _, criterion := range s.Contract.Commands() {
		result := s.Result(criterion.ID, binding)
		checks = append(checks, Check{criterion, result, result != nil && result.Passed && len(result.Altered) == 0})
	}
	return checks
}

// Result returns the newest result of a criterion for this binding, contract and inputs, or nil.
// While the contract is open, that must also have had the campaign's present `env`.
func (s *State) Result(criterion, binding string) *Evidence {
	if !s.Closed() {
		return s.resultUnder(s.env, criterion, binding)
	}
	newest := s.resultUnder(nil, criterion, binding)
	for _, earlier := range s.Evidence {
		// No record says which `env` a promotion had, but the gate let it through under that one.
		if s.Promotion != nil && newest != nil && !newest.Passed {
			newest = cmp.Or(s.resultUnder(&earlier.Env, criterion, binding), newest)
		}
	}
	return newest
}

// resultUnder is [State.Result] under one `env`, or under any if env is nil.
func (s *State) resultUnder(env *[]string, criterion, binding string) *Evidence {
	inputs := s.InputsDigest()
	for i, e := range slices.Backward(s.Evidence) {
		same := e.Criterion == criterion && e.Source.Binding == binding && e.ContractDigest == s.Digest && e.InputsDigest == inputs
		if same && (env == nil || slices.Equal(e.Env, *env)) && (i >= s.evidenceAtPin || s.comparedWithBaseline(e)) {
			return &s.Evidence[i]
		}
	}
	return nil
}

// comparedWithBaseline is false of a result that was compared with another baseline than the present one.
// After a rebase, the same files may lack a test that only the new baseline has.
func (s *State) comparedWithBaseline(e Evidence) bool {
	return e.Comparison == nil || maps.EqualFunc(e.Comparison.Commits, s.Baselines, func(commit string, b Baseline) bool { return commit == b.Commit })
}

// sameTerms reports whether two results are of one criterion on the same files, contract, inputs and `env`.
func (e Evidence) sameTerms(other Evidence) bool {
	return e.Criterion == other.Criterion && e.Source.Binding == other.Source.Binding && e.ContractDigest == other.ContractDigest &&
		e.InputsDigest == other.InputsDigest && slices.Equal(e.Env, other.Env)
}

// failedChecks gives a reason for each check that has not passed on the work or, once that has, on
// the tree that is about to land.
func (e *Evaluation) failedChecks() []schema.Reason {
	s := e.facts.State
	reasons := s.unpassed(e.Checks, Subject{Binding: e.Checked, Integrated: e.Subject.Integrated})
	if landing := e.facts.Landing; reasons == nil && landing != "" {
		return s.unpassed(s.checks(landing), Subject{Binding: landing, Integrated: e.Subject.Integrated})
	}
	return reasons
}

func (s *State) unpassed(checks []Check, of Subject) (reasons []schema.Reason) {
	for _, check := range checks {
		id := check.Criterion.ID
		switch {
		case check.Passed:
		case check.Result != nil && len(check.Result.Altered) == 0:
			reasons = append(reasons, check.Result.Failure())
		case check.Result != nil:
			reasons = append(reasons, schema.Because(schema.EvidenceMissing, of.Command("check", s.ID),
				"criterion %s changed files when it ran, so its result proves nothing", id))
		case s.resultUnder(nil, id, of.Binding) != nil:
			reasons = append(reasons, schema.Because(schema.EvidenceMissing, of.Command("check", s.ID),
				"criterion %s has not been checked since `env` has changed", id))
		default:
			reasons = append(reasons, schema.Because(schema.EvidenceMissing, of.Command("check", s.ID),
				"criterion %s has not been checked on these files, under this version of the contract", id))
		}
	}
	return reasons
}

// Disagreement names the steps of an integrated promotion that were done on other files than are
// there now. It explains the conditions that are not met, and is none itself.
func (e *Evaluation) Disagreement() []schema.Reason {
	s, of := e.facts.State, e.Subject
	if !of.Integrated {
		return nil
	}
	var parts []string
	next := ""
	note := func(what, binding, fix string) {
		if binding != of.Binding {
			parts = append(parts, fmt.Sprintf("%s is about %.12s", what, binding))
			next = cmp.Or(next, fix)
		}
	}
	if last, ok := s.LastSource(true); ok && s.Handoff(of) == nil {
		note("the handoff", last.Binding, s.CheckpointCommand(of))
	}
	for _, check := range e.Checks {
		for _, result := range slices.Backward(s.Evidence) {
			if check.Result == nil && result.Criterion == check.Criterion.ID && result.Integrated {
				note("the evidence for "+result.Criterion, result.Source.Binding, of.Command("check", s.ID))
				break
			}
		}
	}
	if n, lacking := len(s.Verdicts), e.Against(IsApproved); n > 0 && s.Verdicts[n-1].Integrated && lacking != nil {
		note("the verdict", s.Verdicts[n-1].Source.Binding, lacking[0].Next)
	}
	if parts == nil {
		return nil
	}
	return []schema.Reason{schema.Because(schema.BindingsDisagree, next,
		"your checkouts have changed between the steps: their files now hash to %.12s, but %s", of.Binding, strings.Join(parts, ", and "))}
}
