package state

import "slices"

// CheckResult is a piece of evidence as it is shown, with what follows from the records around it.
type CheckResult struct {
	Evidence
	// Flaky says that it passed on files on which it had failed.
	Flaky   bool     `json:"flaky,omitempty"`
	Remarks []Remark `json:"remarks,omitempty"`
}

// CheckResults sets each piece of evidence beside the baseline's results and the earlier ones.
func CheckResults(s *State, evidence []Evidence) []CheckResult {
	if evidence == nil {
		return nil
	}
	results := make([]CheckResult, len(evidence))
	for i, e := range evidence {
		results[i] = CheckResult{Evidence: e, Flaky: FlakyAfter(s, &e) != "", Remarks: Remarks(s, &e)}
	}
	return results
}

// BaselineResultsFor returns the results on the baseline with which some evidence was compared.
func BaselineResultsFor(s *State, evidence []Evidence) []BaselineResult {
	return slices.DeleteFunc(slices.Clone(s.BaselineResults), func(r BaselineResult) bool {
		return !slices.ContainsFunc(evidence, func(e Evidence) bool {
			return e.Comparison != nil && (e.Comparison.Baseline == r.Log || e.Comparison.WithNewTests == r.Log)
		})
	})
}

// BaselineOutcome says how a criterion did, and on what, as in "failed on the baseline".
func BaselineOutcome(r BaselineResult) string {
	outcome := "failed"
	if r.SetupFailed {
		outcome = "could not be set up"
	} else if r.Passed {
		outcome = "passed"
	}
	if r.WithNewTests {
		return outcome + " on the baseline's source with the work's tests"
	}
	return outcome + " on the baseline"
}

// ComparedLog names the log of a contract's command while it runs on the baseline. Each such run replaces it.
func ComparedLog(contract string) string { return contract + ".compared" }
