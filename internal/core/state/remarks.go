package state

import (
	"fmt"
	"strings"
)

// Remark is one thing to know about a check, beside whether it passed.
type Remark struct {
	Text string `json:"text"`
	// Warns marks one that a careful reviewer would look into.
	Warns bool `json:"warns,omitempty"`
}

// Remarks set a result beside the baseline's. Every command, page and prompt that shows before and after uses them.
func Remarks(s *State, e *Evidence) (remarks []Remark) {
	if e == nil {
		return nil
	}
	say := func(warns bool, format string, args ...any) {
		remarks = append(remarks, Remark{fmt.Sprintf(format, args...), warns})
	}
	list := func(warns bool, what string, names Names) {
		if names.Count > 0 {
			say(warns, "%s (%d): %s", what, names.Count, names.quote())
		}
	}
	if earlier := FlakyAfter(s, e); earlier != "" {
		say(true, "flaky: it failed on these same files, in %s", earlier)
	}
	c := e.Comparison
	if c == nil {
		if e.Tests != nil {
			say(false, "tests: %s", e.Tests.summary())
		}
		return remarks
	}
	switch before := BaselineResultOf(s, c.Baseline); {
	case before == nil && e.Tests != nil:
		say(false, "tests: %s", e.Tests.summary())
	case before == nil:
	case before.Tests != nil && e.Tests != nil:
		say(false, "tests before: %s (%s); after: %s", before.Tests.summary(), before.Log, e.Tests.summary())
	case !before.Passed:
		say(false, "it failed on the baseline (%s)", before.Log)
	}
	if before := BaselineResultOf(s, c.Baseline); before != nil && before.Passed && c.WithNewTests == "" {
		say(c.Added.Count == 0, "it already passed on the baseline (%s)", before.Log)
	}
	if before := BaselineResultOf(s, c.WithNewTests); before != nil && !before.Passed {
		say(before.SetupFailed, "on the baseline's source with the work's tests, %s (%s)", before.howItFailed(), before.Log)
	}
	list(false, "tests that failed before and pass now", c.Fixed)
	list(false, "tests added", c.Added)
	list(true, "tests dropped or skipped", c.Dropped)
	list(true, "tests left out, as they differ between two runs of the baseline", c.Varying)
	switch old := c.OldTests; {
	case old == nil:
	case old.Passed:
		say(false, "it passes with the baseline's tests too")
	case old.Unbuilt:
		say(true, "the baseline's tests no longer build, so only their new versions passed: see that they ask no less than before, in %s", old.Files.quote())
		list(true, "old tests that no longer build", old.Unpassed)
	case old.Unpassed.Count > 0:
		list(true, "tests that do not pass as the baseline has them", old.Unpassed)
	default:
		say(true, "it does not pass with the baseline's tests")
	}
	if c.Unknown != "" {
		say(true, "the baseline's tests are not all known, so one may be gone unseen: %s", c.Unknown)
	}
	return remarks
}

func (t *TestResults) summary() string {
	if t.Problem != "" {
		return "no usable report"
	}
	parts := []string{fmt.Sprintf("%d passed", t.Passed)}
	for _, count := range []struct {
		n    int
		what string
	}{{t.Failed.Count, "failed"}, {t.Skipped, "skipped"}, {t.Broken.Count, "not built or cut short"}} {
		if count.n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", count.n, count.what))
		}
	}
	return strings.Join(parts, ", ")
}

func (r BaselineResult) howItFailed() string {
	switch {
	case r.SetupFailed:
		return "`setup` failed, so it did not run"
	case r.TimedOut:
		return "it ran past check_timeout"
	case r.Tests.failures() != "":
		return r.Tests.failures()
	case r.Tests != nil && r.Tests.Passed == 0:
		return "it ran no test"
	}
	return "it failed"
}

// FlakyAfter returns the log of an earlier failure of a check that has now passed on the same files, or "".
// A failure that the set-up or the baseline explains is none.
func FlakyAfter(s *State, e *Evidence) (log string) {
	if e == nil || !e.Passed {
		return ""
	}
	for _, earlier := range s.Evidence {
		if earlier.Log == e.Log {
			break
		}
		failed := earlier.Exit != 0 || earlier.TimedOut || earlier.Tests.failures() != ""
		if failed && !earlier.misconfigured() && earlier.sameTerms(*e) {
			log = earlier.Log
		}
	}
	return log
}
