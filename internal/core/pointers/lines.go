package pointers

import (
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/project"
)

// search goes through the hunks of one file.
type search struct {
	*change
	literals *testLiterals
	// inlineBefore and inlineAfter mark the lines of Rust's inline tests.
	inlineBefore, inlineAfter inlineTests
	// surplus counts how many more times a text, without its spacing, was removed than added.
	surplus map[string]int
	found   []Line
}

// lines points at the file's telling lines, with one reason for each.
func (c *change) lines(literals *testLiterals) []Line {
	s := search{change: c, literals: literals, surplus: map[string]int{}}
	if c.language == rust && c.kind != Tests {
		s.inlineBefore = findInlineTests(c.Before)
		s.inlineAfter = findInlineTests(c.After)
	}
	for _, hunk := range c.hunks {
		for _, line := range c.Before[hunk.Old.Start:hunk.Old.End] {
			s.surplus[unspaced(line)]++
		}
		for _, line := range c.After[hunk.New.Start:hunk.New.End] {
			s.surplus[unspaced(line)]--
		}
	}
	for _, hunk := range c.hunks {
		for i := hunk.Old.Start; i < hunk.Old.End; i++ {
			s.removed(hunk, i)
		}
		for i := hunk.New.Start; i < hunk.New.End; i++ {
			s.added(hunk, i)
		}
	}
	return s.found
}

func unspaced(line string) string {
	return strings.TrimSuffix(strings.Join(strings.Fields(line), ""), ",")
}

func (s *search) added(hunk edits.Hunk, i int) {
	line := strings.TrimSpace(s.After[i])
	if line == "" {
		return
	}
	r, at := s.ruleOfCode(hunk, i)
	if r == nil && !s.isComment(line) && s.surplus[unspaced(line)] < 0 {
		r = s.ruleOfSettings(line)
	}
	if r != nil {
		focus := at - strings.Index(s.After[i], line)
		s.found = append(s.found, Line{File: s.Path, Number: i + 1, Text: edits.Excerpt(line, focus), Why: r.why, rule: r})
	}
}

// ruleOfCode returns the reason to show an added line as code, or nil, and where in the line that lies.
func (s *search) ruleOfCode(hunk edits.Hunk, i int) (*rule, int) {
	if s.language == notCode {
		return nil, 0
	}
	line, where := s.After[i], inSource
	if s.kind == Tests || s.kind == TestConfiguration || s.inlineAfter.has(i) {
		where = inTests
	}
	comment := s.isComment(strings.TrimSpace(line)) && !strings.HasPrefix(line, "//go:linkname")
	for _, r := range codeRules {
		if r.where&where == 0 || comment && r.where&inComments == 0 {
			continue
		}
		if at := r.find(s.language, line); at >= 0 {
			return r, at
		}
	}
	switch {
	case comment:
	case where == inSource && s.kind == other && s.literals.isSpecialCase(s.change, line):
		return specialCase, 0
	case where == inTests && switchesOff.find(s.language, line) >= 0 && !s.Added && !s.inNewFunction(hunk, i):
		return switchesOff, 0
	case s.inlineAfter.shadows(i):
		return shadows, 0
	case s.inlineAfter.inTestFromBefore(i, hunk.New.Start) && hunk.Old.Len() == 0 && !strings.HasPrefix(strings.TrimSpace(line), "assert"):
		return intoInline, 0
	}
	return nil, 0
}

// ruleOfSettings returns the reason to show a changed line of a script or of configuration, or nil.
func (s *search) ruleOfSettings(line string) *rule {
	switch {
	case s.kind == other || s.kind == Tests || strings.Trim(line, "{}[](),; \t") == "":
		return nil
	case s.kind == Scripts && !project.IsBuildFile(s.name):
		return scriptLine
	case howTestsRun.find(notCode, line) >= 0:
		return howTestsRun
	case s.kind == Scripts:
		return scriptLine
	case s.kind == TestConfiguration:
		return configuresLine
	case s.kind == Dependencies:
		return dependencyLine
	}
	return nil
}

// removed points at an old line that is not just moved or spaced differently.
func (s *search) removed(hunk edits.Hunk, i int) {
	line := strings.TrimSpace(s.Before[i])
	if strings.Trim(line, "{}[](),; \t") == "" || s.surplus[unspaced(line)] <= 0 {
		return
	}
	var r *rule
	switch {
	case s.wasInExample(i):
		r = inlineTest
	case s.isComment(line) && !strings.HasPrefix(line, "// Output:"):
	case s.inlineBefore.has(i):
		r = inlineTest
	case s.kind == Tests && assertion.find(s.language, line) >= 0:
		r = assertion
	case s.kind == Tests:
		r = oldTestLine
	case hunk.New.Len() < hunk.Old.Len(): // Otherwise the new lines are pointed at.
		r = s.ruleOfSettings(line)
	}
	if r == nil {
		return
	}
	s.surplus[unspaced(line)]--
	at, text := hunk.New.Start, "was: "+edits.Excerpt(line, 0)
	if hunk.New.Len() > 0 {
		at += min(i-hunk.Old.Start, hunk.New.Len()-1)
	}
	if hunk.New.Len() == hunk.Old.Len() {
		text = fmt.Sprintf("%s  (%s)", edits.Excerpt(strings.TrimSpace(s.After[at]), 0), text)
	}
	number := min(at+1, len(s.After))
	if len(s.After) == 0 { // The file is gone, so the baseline's number is the only one.
		number = i + 1
	}
	s.found = append(s.found, Line{File: s.Path, Number: number, Text: text, Why: r.why, rule: r})
}

// inNewFunction reports whether a function starts among the lines that were added above line i.
func (s *search) inNewFunction(hunk edits.Hunk, i int) bool {
	const longestFunction = 200
	for _, line := range slices.Backward(s.After[max(hunk.New.Start, i-longestFunction):i]) {
		if startsFunction().MatchString(line) {
			return true
		}
	}
	return false
}

// wasInExample reports whether the old line i was what an example in the documentation asserts. Those run as tests.
func (s *search) wasInExample(i int) bool {
	starts := func(i int, prefix string) bool {
		return i >= 0 && strings.HasPrefix(strings.TrimSpace(s.Before[i]), prefix)
	}
	if s.language == rust {
		return starts(i, "/// assert") || starts(i, "//! assert")
	}
	return s.language == python && (starts(i, ">>> ") || starts(i-1, ">>> "))
}

// isComment reports whether a trimmed line surely holds nothing that runs.
func (s *search) isComment(line string) bool {
	if strings.ContainsAny(line, "\r\u2028\u2029") { // Some languages end a line at these.
		return false
	}
	switch s.language {
	case python, shell, notCode:
		return strings.HasPrefix(line, "#")
	}
	return strings.HasPrefix(line, "//")
}
