// Package testreport reads what a test runner says of each test, by name. A report is untrusted input.
package testreport

import (
	"slices"
	"strings"
)

// Format is a kind of report, as a criterion's `report` names it.
type Format string

// The formats.
const (
	Go    Format = "go"
	Cargo Format = "cargo"
	JUnit Format = "junit"
)

// Variable names the environment variable with the path to which a command writes JUnit XML.
const Variable = "RUNAGENT_REPORT"

// Outcome is what became of one test.
type Outcome string

// The outcomes. A test that is ignored, to do or expected to fail is Skipped.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Skipped Outcome = "skipped"
)

// Report is one run of a test runner.
type Report struct {
	// Tests has every test under a name of its own, which does not depend on where the checkout is
	// or on the order of the tests.
	Tests map[string]Outcome `json:"tests"`
	// Broken names, sorted, the packages and files that did not build or load, or whose run was cut short.
	// Tests may lack some of theirs, and has no entry that merely stands for such a failure.
	Broken []string `json:"broken,omitempty"`
	// Crashed names, sorted, those of Broken that did build and load: no rename explains them.
	Crashed []string `json:"crashed,omitempty"`
	// Parents names, sorted, Node's suites and tests with subtests in which a test passed. Node lists one
	// as a test only while it has no subtests, as when it fails before the first.
	Parents []string `json:"parents,omitempty"`
	// Undefined names, sorted, the failed tests that used a name which the code does not define. That is
	// how a test in Python or JavaScript fails to build.
	Undefined []string `json:"undefined,omitempty"`
	// Failures has a short excerpt of the output of the first few failed tests and broken parts, by name.
	Failures map[string]string `json:"failures,omitempty"`
	// Unplaced says that some tests passed whose names do not tell their file, as in Node's report.
	Unplaced bool `json:"unplaced,omitempty"`
}

// Outcome returns what became of a test that an earlier report named, or "" if it is absent.
func (r *Report) Outcome(name string) Outcome {
	if outcome, ok := r.Tests[name]; ok {
		return outcome
	}
	if _, ok := slices.BinarySearch(r.Parents, name); ok {
		return Passed
	}
	return ""
}

// Silent returns those of an earlier report's broken parts of which r shows no test that passed, where
// the format lets one tell.
func (r *Report) Silent(broken []string) []string {
	var passed []string
	for name, outcome := range r.Tests {
		if outcome == Passed {
			passed = append(passed, name)
		}
	}
	slices.Sort(passed)
	passedUnder := func(prefix string) bool {
		i, _ := slices.BinarySearch(passed, prefix)
		return i < len(passed) && strings.HasPrefix(passed[i], prefix)
	}
	var silent []string
	for _, part := range broken {
		cannotTell := isDescription(part) || r.Unplaced && isScript(part)
		// A dot leads from a Python module to its classes.
		shown := r.Tests[part] == Passed || passedUnder(part+separator) || passedUnder(part+".")
		if !cannotTell && !shown {
			silent = append(silent, part)
		}
	}
	return silent
}

// describe names a broken part that the report does not locate.
func describe(what string) string { return "(" + what + ")" }

func isDescription(part string) bool { return strings.HasPrefix(part, "(") }
