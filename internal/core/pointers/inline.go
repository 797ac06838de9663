package pointers

import (
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

var (
	startsFunction = lazy.Regexp(`\b(func|def|fn|function)\b|=>`)
	testAttribute  = lazy.Regexp(`^\s*#\[((\w+::)*test|rstest|test_case)\b`)
	testsOnly      = lazy.Regexp(`^\s*#\[cfg\((all\()?test\b`)
	module         = lazy.Regexp(`^\s*(#\[.*\]\s*)*(pub(\(\w+\))?\s+)?mod\s`)
	functionName   = lazy.Regexp(`\bfn\s+(\w+)`)
	notRust        = lazy.Regexp(`"(\\.|[^"\\])*"|'(\\.|[^'\\])'|//.*`)
)

// inlineTests are the tests within a file of Rust source. They cannot be put back as the baseline
// has them, so only a reviewer sees that one was weakened.
type inlineTests struct {
	lines []string
	// inside marks the lines of test modules and test functions.
	inside map[int]bool
	// starts gives, for each line of a test function, the index of its attribute.
	starts map[int]int
	// functions are the names of those outside the tests.
	functions map[string]bool
}

func findInlineTests(lines []string) inlineTests {
	t := inlineTests{lines: lines, inside: map[int]bool{}, starts: map[int]int{}, functions: map[string]bool{}}
	for i, line := range lines {
		_, inFunction := t.starts[i]
		isTest := !inFunction && testAttribute().MatchString(line)
		if isTest || !t.inside[i] && testsOnly().MatchString(line) && startsModule(lines[i:]) {
			for j := range itemLength(lines[i:]) {
				t.inside[i+j] = true
				if isTest {
					t.starts[i+j] = i
				}
			}
		}
		if name := functionName().FindStringSubmatch(line); name != nil && !t.inside[i] && strings.TrimLeft(line, " \t") == line {
			t.functions[name[1]] = true
		}
	}
	return t
}

// startsModule reports whether the item that follows some attributes is a module.
func startsModule(lines []string) bool {
	const mostAttributes = 10
	for _, line := range lines[:min(len(lines), mostAttributes)] {
		if module().MatchString(line) {
			return true
		}
		if line = strings.TrimSpace(line); line != "" && !strings.HasSuffix(line, "]") && !strings.HasPrefix(line, "//") {
			break
		}
	}
	return false
}

// itemLength counts the lines of the item that starts at the first one.
func itemLength(lines []string) int {
	depth := 0
	for i, line := range lines {
		line = notRust().ReplaceAllString(line, "")
		depth += strings.Count(line, "{") - strings.Count(line, "}")
		if depth <= 0 && strings.ContainsAny(line, "};") {
			return i + 1
		}
	}
	return len(lines)
}

func (t inlineTests) has(i int) bool { return t.inside[i] }

// inTestFromBefore reports whether line i is in a test function that starts above the line at index first.
func (t inlineTests) inTestFromBefore(i, first int) bool {
	start, ok := t.starts[i]
	return ok && start+1 < first
}

// shadows reports whether line i gives the tests a function of their own with the name of one that they test.
func (t inlineTests) shadows(i int) bool {
	if _, isTest := t.starts[i]; isTest || !t.inside[i] {
		return false
	}
	name := functionName().FindStringSubmatch(t.lines[i])
	return name != nil && t.functions[name[1]]
}
