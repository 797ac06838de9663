// Package testreport reads what a test runner says of each test, by name. A report is untrusted input.
package testreport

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
	// Undefined names, sorted, the failed tests that used a name which the code does not define. That is
	// how a test in Python or JavaScript fails to build.
	Undefined []string `json:"undefined,omitempty"`
	// Failures has a short excerpt of the output of the first few failed tests and broken parts, by name.
	Failures map[string]string `json:"failures,omitempty"`
}
