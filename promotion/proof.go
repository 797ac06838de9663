package promotion

import (
	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/state"
)

// Proof says which checks passed and which verdicts count. A campaign and its bundle give the same.
type Proof struct {
	// Binding is that of the tree that landed, or else of the source.
	Binding  string         `json:"binding"`
	Checks   []ProofCheck   `json:"checks"`
	Verdicts []ProofVerdict `json:"verdicts"`
}

// ProofCheck is one criterion that has a command. One that has not run has not passed.
type ProofCheck struct {
	Criterion string `json:"criterion"`
	Passed    bool   `json:"passed"`
	// Flaky says that it passed on files on which it had failed.
	Flaky bool `json:"flaky,omitempty"`
}

// ProofVerdict is one verdict. Why is the reason that it does not count.
type ProofVerdict struct {
	By      campaign.Caller    `json:"by"`
	Verdict campaign.Judgement `json:"verdict"`
	Counts  bool               `json:"counts"`
	Why     string             `json:"why,omitempty"`
}

// proof states how each check stands beside the baseline, and each verdict,
// and tells onProof, which may be nil, what the evaluation found.
func (r *report) proof(s *campaign.State, evaluation *state.Evaluation, onProof func(Proof)) {
	proof := Proof{Binding: evaluation.Checked, Checks: []ProofCheck{}, Verdicts: []ProofVerdict{}}
	for _, check := range evaluation.Checks {
		proof.Checks = append(proof.Checks, ProofCheck{check.Criterion.ID, check.Passed, state.FlakyAfter(s, check.Result) != ""})
		for _, remark := range state.Remarks(s, check.Result) {
			r.fact(check.Passed && !remark.Warns, "criterion %s (%s): %s", check.Criterion.ID, check.Result.Log, remark.Text)
		}
	}
	for _, w := range evaluation.Verdicts {
		verdict := ProofVerdict{w.By, w.Verdict.Verdict, w.Counts, w.Why}
		proof.Verdicts = append(proof.Verdicts, verdict)
		if w.Counts {
			r.fact(verdict.Verdict == campaign.Approve, "verdict: %s said %s on binding %.12s", w.By, verdict.Verdict, w.Source.Binding)
		} else {
			r.note("verdict: %s said %s on binding %.12s, which does not count: %s", w.By, verdict.Verdict, w.Source.Binding, w.Why)
		}
		for _, finding := range w.Findings {
			r.note("finding of that verdict: %s", finding)
		}
	}
	if onProof != nil {
		onProof(proof)
	}
}
