package state

import (
	"cmp"
	"fmt"

	"github.com/runagent/runagent/schema"
)

// Passes reports whether a result is a pass. Its own field Passed is not read.
func Passes(e Evidence) bool {
	code, _ := e.shortfall()
	return e.Exit == 0 && !e.TimedOut && len(e.Altered) == 0 && code == ""
}

// FailsWork reports whether a code says that a check ran, and did not pass.
func FailsWork(code schema.Code) bool {
	return code == schema.CheckFailed || code == schema.TestsWeakened || code == schema.ProvesNothing
}

const mayEditTests = "If they are meant to change or go, raise a surprise: only the lead can allow that, with `edits_tests: true` in the contract"

// shortfall says, as the end of a sentence, why a command that exited 0 does not pass. The code is "" if it does.
func (e Evidence) shortfall() (schema.Code, string) {
	var c Comparison
	if e.Comparison != nil {
		c = *e.Comparison
	}
	dropped := c.Dropped.Count > 0 && !c.EditsTests
	switch t := e.Tests; {
	case t == nil:
	case t.Failed.Count > 0 || t.Broken.Count > 0:
		return schema.CheckFailed, "exited 0, but " + t.failures()
	case t.Problem != "" && dropped:
		return schema.TestsWeakened, fmt.Sprintf("left no usable report (%s), so these tests of the baseline did not pass: %s. %s",
			t.Problem, c.Dropped.quote(), mayEditTests)
	case t.Problem != "":
		return schema.CheckFailed, "exited 0, but left no usable report: " + t.Problem
	case dropped:
		return schema.TestsWeakened, fmt.Sprintf("skips or lacks these tests, which ran on the baseline: %s. Make them pass. %s",
			c.Dropped.quote(), mayEditTests)
	case t.Passed == 0:
		return schema.CheckFailed, "exited 0, but its report has no test that passed"
	}
	if old := c.OldTests; old != nil && !old.Passed && !old.Unbuilt && !c.EditsTests {
		which := ""
		if old.Unpassed.Count > 0 {
			which = ", " + old.Unpassed.quote() + " did not pass"
		}
		return schema.TestsWeakened, fmt.Sprintf("passes only with the work's own tests: with %s as at the baseline%s. Make the old tests pass. %s",
			old.Files.quote(), cmp.Or(which, ", it fails"), mayEditTests)
	}
	if c.ProvesNothing {
		return schema.ProvesNothing, "has `fails_before`, but passes on the baseline's source with the work's tests too, so it does not show that the work " +
			"changed anything: add a test that fails without the work, in a file that `tests` covers. If there can be none, raise a surprise"
	}
	return "", ""
}

// failures names what a report has against the work, or is "".
func (t *TestResults) failures() string {
	switch {
	case t == nil:
		return ""
	case t.Failed.Count > 0:
		return "these tests failed: " + t.Failed.quote()
	case t.Broken.Count > 0:
		return "these did not build, or did not finish: " + t.Broken.quote()
	}
	return ""
}
