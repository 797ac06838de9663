// Package yardstick measures a criterion's result on the work against its result on the baseline. It
// compares tests by name, and keeps the baseline's results so that one run serves every contract.
package yardstick

import (
	"maps"
	"slices"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/testreport"
)

// Run is what one command did on some files.
type Run struct {
	// Result has the exit code and the log. Its Tests is nil for a criterion without `report`.
	Result state.Evidence `json:"result"`
	// Report is nil if there is no usable one.
	Report *testreport.Report `json:"report,omitempty"`
	// SetupFailed says that the command did not run.
	SetupFailed bool `json:"setup_failed,omitempty"`
}

// Summarize gives a report as a record holds it.
func Summarize(report *testreport.Report) *state.TestResults {
	run := Run{Report: report}
	return &state.TestResults{
		Passed: len(run.tests(testreport.Passed)), Skipped: len(run.tests(testreport.Skipped)),
		Failed: state.NamesOf(run.tests(testreport.Failed)), Broken: state.NamesOf(report.Broken),
	}
}

// tests lists those that had one of the outcomes.
func (r Run) tests(outcomes ...testreport.Outcome) (names []string) {
	if r.Report != nil {
		for name, outcome := range r.Report.Tests {
			if slices.Contains(outcomes, outcome) {
				names = append(names, name)
			}
		}
	}
	return names
}

// ran lists the tests that passed or failed.
func (r Run) ran() []string { return r.tests(testreport.Passed, testreport.Failed) }

// outcome is "" for a test that the report lacks.
func (r Run) outcome(name string) testreport.Outcome {
	if r.Report == nil {
		return ""
	}
	return r.Report.Outcome(name)
}

// didNotRun picks the names that are skipped or absent here.
func (r Run) didNotRun(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return r.outcome(name) == testreport.Passed || r.outcome(name) == testreport.Failed
	})
}

func (r Run) broken() []string {
	if r.Report == nil {
		return nil
	}
	return r.Report.Broken
}

func (r Run) undefined() []string {
	if r.Report == nil {
		return nil
	}
	return r.Report.Undefined
}

// The exit codes of pytest for a test that it cannot find, and for a filter that leaves none.
// Other runners exit 0 then.
const (
	pytestNotFound = 4
	pytestNoTests  = 5
)

// selectedNothing reports whether the runner worked, and failed only for want of a test to run.
func (r Run) selectedNothing() bool {
	empty := r.Report != nil && len(r.ran()) == 0 && len(r.broken()) == 0
	return empty && (r.Result.Exit == pytestNotFound || r.Result.Exit == pytestNoTests)
}

// Succeeded reports whether the command exited 0, and no test failed. Tests may still be missing.
func (r Run) Succeeded() bool {
	e := r.Result
	return e.Exit == 0 && !e.TimedOut && len(e.Altered) == 0 && len(r.tests(testreport.Failed)) == 0 && len(r.broken()) == 0
}

// without returns the names that are not among others.
func without(names, others []string) []string {
	left := map[string]bool{}
	for _, name := range names {
		left[name] = true
	}
	for _, name := range others {
		delete(left, name)
	}
	return slices.Collect(maps.Keys(left))
}
