package testreport

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

// JUnit XML has no standard. This file has what each runner means by it.

var (
	mochaHook = lazy.Regexp(`"(?:before|after) (?:all|each)" hook\b`)
	nodeFails = lazy.Regexp(`^ (?:fail|cancelled) [1-9]\d* $`)
)

// isScript reports whether a name is that of a file of JavaScript or TypeScript.
func isScript(name string) bool {
	return slices.Contains([]string{".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"}, path.Ext(name))
}

// fromNode reports whether Node's runner wrote the case: it gives them all one class.
func fromNode(suite *junitSuite, test *junitCase) bool {
	return test.class == "test" && test.name != "test" && suite.name != "pytest"
}

// nodeName undoes the second escape that Node gives a quote.
func nodeName(name string) string { return strings.ReplaceAll(name, "&quot;", `"`) }

func (c *junitCase) outcome() Outcome {
	switch {
	case c.todo: // Node runs it, and reports a failure that does not count.
		return Skipped
	case len(c.faults) > 0:
		return Failed
	case c.skipped:
		return Skipped
	}
	return Passed
}

func (c *junitCase) output() string {
	var output clip
	for _, fault := range c.faults {
		text := strings.TrimSpace(fault.text.String())
		if first, _, _ := strings.Cut(fault.message, "\n"); !strings.Contains(text, first) {
			output.add(fault.message + "\n")
		}
		output.add(text + "\n")
	}
	return output.String()
}

func (r *junitReader) addSuite(suite *junitSuite) {
	r.jest.markTodo(suite)
	groups := vitestGroups(suite)
	failed := map[[2]string]bool{}
	for _, test := range suite.cases {
		if !test.named { // pytest leaves one when it is interrupted.
			r.found.addCrashed(describe("a test with no name"), test.output())
			continue
		}
		part, name := placeOf(suite, test)
		switch test.outcome() {
		case Skipped:
			r.found.add(part, name, result{outcome: Skipped})
		case Passed:
			r.found.add(part, name, result{outcome: Passed})
			suite.passed = suite.passed || fromNode(suite, test)
			placed := suite.name == "pytest" || isScript(cmp.Or(part, name))
			r.found.unplaced = r.found.unplaced || !placed
		case Failed:
			suite.failed = true
			// pytest repeats a failed test whose teardown fails too. Once mended, it comes only once.
			key := [2]string{part, name}
			repeated := failed[key] && strings.HasPrefix(test.faults[0].message, "failed on teardown")
			failed[key] = true
			if !repeated && !r.addFailedPart(suite, test, groups) {
				r.found.add(part, name, result{outcome: Failed, undefined: test.undefined(), output: test.output()})
			}
		}
	}
	if suite.passed && !suite.failed && suite.path != "" {
		r.found.parents[nodeName(suite.path)] = true
	}
	// Node's count is the only trace of a test that failed after its subtests passed.
	if suite.countsFailure && !suite.failed {
		r.found.addCrashed(describe("a test with subtests"), "Node counts a failure, but does not name the test.")
	}
}

// placeOf returns the two halves of a test's name. It uses a suite's name only where nothing else
// tells tests apart: jest-junit takes it from whichever test comes first.
func placeOf(suite *junitSuite, test *junitCase) (part, name string) {
	switch {
	case fromNode(suite, test):
		return nodeName(suite.path), nodeName(test.name)
	case test.class == "":
		return suite.path, test.name
	case test.class == test.name && isScript(test.file): // Jest, when asked for the file
		return test.file, test.name
	case test.class == test.name || strings.HasSuffix(test.name, " "+test.class): // Jest and Mocha
		return "", test.name
	}
	return test.class, test.name
}

// addFailedPart records the part whose failure a failed case stands for, unless the case is a test.
// Such a case is gone once the part is mended, so it must not count as a test that was dropped.
func (r *junitReader) addFailedPart(suite *junitSuite, test *junitCase, groups map[string]bool) bool {
	unloaded, around := r.unloadedPart(suite, test), partAroundTests(suite, test, groups)
	switch {
	case unloaded != "" || around != "" && test.undefined():
		r.found.addBroken(cmp.Or(unloaded, around), test.output())
	case around != "":
		r.found.addCrashed(around, test.output())
	default:
		return false
	}
	return true
}

// unloadedPart returns the file or module that a failed case says did not load, or "".
func (r *junitReader) unloadedPart(suite *junitSuite, test *junitCase) string {
	switch message := test.faults[0].message; {
	case message == "collection failure": // pytest
		return cmp.Or(strings.Trim(test.class+"."+test.name, "."), describe("pytest"))
	case fromNode(suite, test): // It names a file by its whole path, or in later versions by a relative one.
		inCheckout := path.IsAbs(test.name) && !path.IsAbs(r.found.name(test.name))
		if suite.path == "" && isScript(test.name) && (inCheckout || message == "test failed") {
			return test.name
		}
	case test.class == jestUnloaded:
		return test.name
	case isScript(test.class) && test.name == test.class && test.name == suite.name: // Vitest
		return test.class
	}
	return ""
}

// partAroundTests returns the part in which a failed case says that code outside any test failed, or "".
func partAroundTests(suite *junitSuite, test *junitCase, groups map[string]bool) string {
	switch {
	case test.faults[0].message == "internal error" && test.name == "internal":
		return describe("pytest")
	case strings.Contains(test.name, "Test execution failure: could be caused by test hooks"): // Jest
		return cmp.Or(test.file, describe("a hook"))
	case isScript(test.class) && groups[test.name]: // Vitest names the `describe` whose hook failed.
		return test.class
	case suite.name == "vitest unhandled errors":
		return describe("an unhandled error")
	case mochaHook().MatchString(test.name):
		return describe("a hook")
	case slices.Contains([]string{"", "initializationError", "executionError"}, test.name): // Surefire
		return test.class
	}
	return ""
}

// vitestGroups returns the names of the `describe` blocks that hold the cases of a file.
func vitestGroups(suite *junitSuite) map[string]bool {
	groups := map[string]bool{}
	for _, test := range suite.cases {
		name := test.name
		for range maxDepth {
			end := strings.LastIndex(name, " > ")
			if end < 0 || end > maxName || groups[name[:end]] {
				break
			}
			name = name[:end]
			groups[name] = true
		}
	}
	return groups
}
