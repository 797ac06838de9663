package yardstick

import (
	"fmt"
	"slices"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/testreport"
)

// Facts are the runs of one criterion, and what the work changes.
type Facts struct {
	Work, Baseline Run
	// Again is a second run of the baseline, and Old one of the work's source under the baseline's tests. Each may be nil.
	Again, Old *Run
	Change
}

// Change is what bears on a criterion in the work. Files are named as REPO/PATH.
type Change struct {
	// Tests are the changed files under `tests`. AltersTests says that the baseline had one of them.
	Tests       []string
	AltersTests bool
	// Configuration are the other changed files that may decide which tests run.
	Configuration []string
	// NoOldTests says that the baseline has nothing for the command to run: it has no test at all,
	// or the command names a path that the work adds.
	NoOldTests bool
	// EditsTests is the contract's `edits_tests`.
	EditsTests bool
}

// NeedsOldTests reports whether the work must also pass with the baseline's tests.
func (f Facts) NeedsOldTests() bool {
	none := len(f.Baseline.ran()) == 0 && (f.NoOldTests || f.unknown() == "" && f.Baseline.Succeeded())
	return f.Work.Report != nil && f.Work.Succeeded() && len(f.Tests) > 0 && !none
}

// NeedsSecondRun reports whether some of the baseline's names are missing, which may be as they vary between runs.
func (f Facts) NeedsSecondRun() bool {
	ran := f.Baseline.ran()
	return f.Work.Report != nil && len(f.Work.didNotRun(ran)) > 0 || f.Old != nil && f.Old.Succeeded() && len(f.Old.didNotRun(ran)) > 0
}

// Compare decides what the runs show. The caller adds the commits and the logs.
func Compare(f Facts) state.Comparison {
	c := state.Comparison{Inherited: f.inherited()}
	if f.Work.Result.Tests == nil || !f.Work.Succeeded() {
		return c
	}
	c.EditsTests = f.EditsTests
	c.Unknown = f.unknown()
	c.Varying = state.NamesOf(f.varying())
	c.Dropped = state.NamesOf(f.Work.didNotRun(f.required()))
	var added, fixed []string
	for _, name := range f.Work.tests(testreport.Passed) {
		if before := f.Baseline.outcome(name); before == testreport.Failed {
			fixed = append(fixed, name)
		} else if before == "" && (c.Unknown == "" || f.Old != nil && f.Old.Succeeded() && f.Old.outcome(name) == "") {
			added = append(added, name)
		}
	}
	c.Added = state.NamesOf(added)
	c.Fixed = state.NamesOf(fixed)
	c.OldTests = f.oldTests()
	switch {
	case f.NoOldTests && len(f.Baseline.ran()) == 0:
		if !f.AltersTests { // Otherwise the command may name one of those as well, and the reviewer is told.
			c.Unknown = ""
		}
	case f.EditsTests || f.selectsOnlyNewTests():
	case c.Unknown != "":
		c.Doubt = f.doubt(c)
	case f.Old != nil && f.Old.SetupFailed:
		c.Doubt = "`setup` failed with the baseline's tests, so they did not run"
	}
	return c
}

// selectsOnlyNewTests reports whether the runner found nothing to run among the baseline's tests,
// whichever source they had. That is so when the command picks a new test by its name.
func (f Facts) selectsOnlyNewTests() bool {
	return f.Old != nil && f.Old.selectedNothing() && f.Baseline.selectedNothing()
}

// unknown says why the baseline's report may lack tests, or is "".
func (f Facts) unknown() string {
	switch before := f.Baseline; {
	case before.SetupFailed:
		return "`setup` failed there"
	case before.Result.TimedOut:
		return "the command ran past check_timeout there"
	case before.Report == nil:
		return "the command left no usable report there"
	case len(before.broken()) > 0:
		return fmt.Sprintf("%.200q did not build there, or did not finish", before.broken()[0])
	case len(before.ran()) == 0 && before.Result.Exit != 0:
		return "the command failed there before any test ran"
	}
	return ""
}

// varying lists the tests that ran in the baseline's first run, and not in its second. A second run that
// went worse than the first excuses nothing.
func (f Facts) varying() []string {
	again := f.Again
	if again == nil || len(again.ran()) == 0 || again.Result.TimedOut || len(without(again.broken(), f.Baseline.broken())) > 0 {
		return nil
	}
	failedMore := len(again.tests(testreport.Failed)) > len(f.Baseline.tests(testreport.Failed))
	if failedMore && len(again.ran()) < len(f.Baseline.ran()) { // The runner may stop at a failure.
		return nil
	}
	return again.didNotRun(f.Baseline.ran())
}

// required lists the tests that must pass. Where the baseline could not name them all, its tests may
// have done so on the work's source.
func (f Facts) required() []string {
	names := f.Baseline.ran()
	if f.Old != nil && f.unknown() != "" {
		names = append(names, f.Old.ran()...)
	}
	return without(names, f.varying())
}

// inherited reports whether the work fails, and only where the baseline does.
func (f Facts) inherited() bool {
	now, before := f.Work, f.Baseline
	failed := now.tests(testreport.Failed)
	switch {
	case before.SetupFailed || len(now.Result.Altered) > 0 || now.Result.TimedOut != before.Result.TimedOut:
		return false
	case now.Result.Tests != nil && now.Report == nil:
		return before.Report == nil && (now.Result.Exit == 0 || now.Result.Exit == before.Result.Exit)
	case len(now.didNotRun(f.required())) > 0:
		return false
	case len(failed) > 0 || len(now.broken()) > 0:
		return len(without(failed, before.tests(testreport.Failed))) == 0 && len(without(now.broken(), before.broken())) == 0
	}
	return !state.Passes(now.Result) && !state.Passes(before.Result) && now.Result.Exit == before.Result.Exit
}

// oldTests returns nil if the baseline's tests were not run, or if there turned out to be none to run.
func (f Facts) oldTests() *state.OldTests {
	if f.Old == nil || f.selectsOnlyNewTests() {
		return nil
	}
	old, required := *f.Old, f.required()
	failed := old.tests(testreport.Failed)
	if len(required) == 0 && len(old.broken()) == 0 && !f.AltersTests {
		return nil
	}
	result := &state.OldTests{Files: state.NamesOf(f.Tests)}
	result.Passed = old.Succeeded() && old.Report != nil && len(old.didNotRun(required)) == 0
	if result.Passed {
		return result
	}
	if result.Unbuilt = f.onlyUnbuilt(); result.Unbuilt {
		result.Unpassed = state.NamesOf(slices.Concat(old.broken(), failed))
	} else if result.Unpassed = state.NamesOf(slices.Concat(failed, old.broken())); result.Unpassed.Count == 0 {
		result.Unpassed = state.NamesOf(old.didNotRun(required))
	}
	return result
}

// onlyUnbuilt reports whether the old tests fail just because the work took a name from them, and all of
// them are known to pass in their new form. Tests that did not build on the baseline either ask for
// something that the work has not supplied.
func (f Facts) onlyUnbuilt() bool {
	old, before := *f.Old, f.Baseline
	failed := old.tests(testreport.Failed)
	switch {
	case old.Result.TimedOut || old.Succeeded() || len(before.ran()) == 0 || len(f.Work.didNotRun(f.required())) > 0:
		return false
	case len(without(failed, without(old.undefined(), before.undefined()))) > 0:
		return false
	case len(old.broken()) > 0:
		return len(old.Report.Crashed) == 0 && len(without(old.broken(), before.broken())) == len(old.broken())
	}
	return len(failed) > 0 || len(old.ran()) == 0 && f.unknown() == "" // A compiler may stop the command before any report.
}

// doubt says why work on a baseline whose tests are not all known may have dropped one, or is "".
func (f Facts) doubt(c state.Comparison) string {
	why := "the baseline's tests are not all known, as " + c.Unknown
	switch {
	case f.Work.Report == nil:
		return ""
	case f.Baseline.SetupFailed:
		return why
	case len(f.Configuration) > 0:
		return fmt.Sprintf("%s, and the work changes %.200q, which can switch tests off", why, f.Configuration[0])
	case f.Old != nil && c.OldTests == nil && !f.Old.Succeeded():
		return why + ", and they run only with the files that the work adds"
	}
	if silent := f.Work.Report.Silent(f.Baseline.broken()); len(silent) > 0 {
		return fmt.Sprintf("%s, and no test of %.200q passes now", why, silent[0])
	}
	return ""
}
