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
func (c *junitCase) fromNode() bool { return c.class == "test" }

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
		outcome := test.outcome()
		if !test.named { // pytest leaves one when it is interrupted.
			r.found.addBroken(describe("a test with no name"), test.output())
			continue
		}
		part, name := placeOf(suite, test)
		if outcome != Failed {
			r.found.add(part, name, result{outcome: outcome})
			located := isScript(part) || part == "" && isScript(name) || suite.name == "pytest"
			r.found.unplaced = r.found.unplaced || outcome == Passed && !located
			continue
		}
		if broken := r.brokenPart(suite, test, groups); broken != "" {
			r.found.addBroken(broken, test.output())
			continue
		}
		// pytest repeats a failed test whose teardown fails too. Once mended, it comes only once.
		if key := [2]string{part, name}; !failed[key] || !strings.HasPrefix(test.faults[0].message, "failed on teardown") {
			failed[key] = true
			r.found.add(part, name, result{outcome: Failed, undefined: test.undefined(), output: test.output()})
		}
	}
}

// placeOf returns the two halves of a test's name. It uses a suite's name only where nothing else
// tells tests apart: jest-junit takes it from whichever test comes first.
func placeOf(suite *junitSuite, test *junitCase) (part, name string) {
	switch {
	case test.fromNode(): // It escapes quotes twice.
		return strings.ReplaceAll(suite.path, "&quot;", `"`), strings.ReplaceAll(test.name, "&quot;", `"`)
	case test.class == "":
		return suite.path, test.name
	case test.class == test.name && isScript(test.file): // Jest, when asked for the file
		return test.file, test.name
	case test.class == test.name || strings.HasSuffix(test.name, " "+test.class): // Jest and Mocha
		return "", test.name
	}
	return test.class, test.name
}

// brokenPart returns the part whose failure a failed case stands for, or "" if the case is a test.
// Such a case is gone once the part is mended, so it must not count as a test that was dropped.
func (r *junitReader) brokenPart(suite *junitSuite, test *junitCase, groups map[string]bool) string {
	message := test.faults[0].message
	switch {
	// pytest
	case message == "collection failure":
		return cmp.Or(strings.Trim(test.class+"."+test.name, "."), describe("pytest"))
	case message == "internal error" && test.name == "internal":
		return describe("pytest")

	// Node names a file by its whole path, or since version 22 by a relative one.
	case test.fromNode():
		inCheckout := path.IsAbs(test.name) && !path.IsAbs(r.found.name(test.name))
		if suite.path == "" && isScript(test.name) && (inCheckout || message == "test failed") {
			return test.name
		}

	// Jest
	case test.class == jestUnloaded:
		return test.name
	case suite.tests == "0" && suite.errors == "1" && isScript(suite.name):
		return suite.name
	case strings.Contains(test.name, "Test execution failure: could be caused by test hooks"):
		return cmp.Or(test.file, describe("a hook"))

	// Vitest names a file that failed, and a `describe` whose hook did.
	case isScript(test.class) && (test.name == test.class && test.name == suite.name || groups[test.name]):
		return test.class
	case suite.name == "vitest unhandled errors":
		return describe("an unhandled error")

	// Mocha
	case mochaHook().MatchString(test.name):
		return describe("a hook")

	// Surefire and Gradle, for a class that could not be set up
	case test.name == "" || test.name == "initializationError" || test.name == "classMethod":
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
			if end < 0 || end > maxName {
				break
			}
			name = name[:end]
			groups[name] = true
		}
	}
	return groups
}

// nodeCount reads one of the comments that end Node's report. They are the only trace of a test that
// failed after its subtests passed.
func (r *junitReader) nodeCount(comment string) {
	if r.found.failed+len(r.found.broken) > r.failedBefore || !nodeFails().MatchString(comment) {
		return
	}
	if root := r.innermost().suite; root != nil &&
		!slices.ContainsFunc(root.cases, func(c *junitCase) bool { return c.outcome() == Failed }) {
		r.found.addBroken(describe("a test with subtests"), "Node counts a failure, but does not name the test.")
	}
}
