package testreport

import (
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

var (
	harnessStart = lazy.Regexp(`^running (\d+) tests?$`)
	harnessEnd   = lazy.Regexp(`^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured`)
	// rustTest matches a function's path or a doctest, how it is run, and what follows. A test's own
	// output may stand before and after it.
	rustTest = lazy.Regexp(`test ([\pL\pN_:#]+|\S.*? - .*?\(line \d+\))( - should panic| - compile(?: fail)?)? +\.\.\.(?: (.*)|$)`)
	// otherTest matches the freer names of a harness that imitates Rust's.
	otherTest   = lazy.Regexp(`^test (.+?)() +\.\.\. (.*)`)
	doctestLine = lazy.Regexp(`(?: -)? \(line \d+\)$`)
)

// A harness is one run of Rust's test harness, from `running N tests` to `test result`. Tests may print
// into the middle of its lines, so the closing counts and list of failures have the last word.
type harness struct {
	tests map[string]*harnessTest // by the name in the list of failures
	order []*harnessTest
	// announced has the N of this run, and of any that its tests started.
	announced []int
	// quoted is the test whose captured output is being shown. No test runs after that.
	quoted *harnessTest
	// listed is what stands indented under the latest `failures:` or `successes:`.
	listed map[*harnessTest]bool
	// awaited is the latest test, if its outcome did not follow its name.
	awaited *harnessTest
	output  clip
}

type harnessTest struct {
	name    string
	outcome Outcome // or none yet
	// unusual says that no function or doctest has such a name.
	unusual bool
	// maybeIgnored says that the word came after its name, among other output.
	maybeIgnored bool
	output       clip
}

type harnessCounts struct{ passed, failed, ignored int }

func (c harnessCounts) total() int { return c.passed + c.failed + c.ignored }

// number reads digits. Too many give a number that matches no count.
func number(digits string) int {
	n, _ := strconv.ParseInt(digits, 10, 32)
	return int(n)
}

// line reads a line, and returns the counts if it ends the run.
func (h *harness) line(line string) (counts harnessCounts, ended bool) {
	h.output.add(line + "\n")
	if match := harnessStart().FindStringSubmatch(line); match != nil && len(h.announced) < maxDepth {
		h.announced = append(h.announced, number(match[1]))
		return counts, false
	}
	if match := harnessEnd().FindStringSubmatch(line); match != nil {
		counts = harnessCounts{number(match[1]) + number(match[4]), number(match[2]), number(match[3])}
		for i := len(h.announced) - 1; i > 0; i-- {
			if h.announced[i] == counts.total() {
				h.announced = h.announced[:i]
				h.listed = map[*harnessTest]bool{}
				return counts, false
			}
		}
		return counts, true
	}
	heading := strings.TrimSuffix(strings.TrimPrefix(line, "---- "), " stdout ----")
	switch {
	case line == "failures:" || line == "successes:":
		h.listed = map[*harnessTest]bool{}
		h.awaited = nil
		if h.quoted != nil {
			h.quoted = &harnessTest{} // What follows is nobody's output.
		}
	case heading != line && h.tests[heading] != nil:
		h.quoted = h.tests[heading]
	case strings.HasPrefix(line, "    ") && h.tests[line[4:]] != nil:
		h.listed[h.tests[line[4:]]] = true
	case h.quoted != nil:
		h.quoted.output.add(line + "\n")
	case !h.testLine(line) && h.awaited != nil:
		h.awaited.print(line)
	}
	return counts, false
}

// testLine reads `test NAME ... OUTCOME`, and reports whether the line is one.
func (h *harness) testLine(line string) bool {
	if !strings.Contains(line, " ...") {
		return false
	}
	match := rustTest().FindStringSubmatch(line)
	unusual := match == nil
	if unusual {
		if match = otherTest().FindStringSubmatch(line); match == nil {
			return false
		}
	}
	listedName, mode, rest := match[1], match[2], match[3]
	test := h.tests[listedName]
	if test == nil {
		test = &harnessTest{unusual: unusual}
		h.tests[listedName] = test
		h.order = append(h.order, test)
	}
	// A name comes twice only if a test prints it or runs its own binary. That never makes it better.
	if test.name == "" || mode != "" {
		test.name = doctestLine().ReplaceAllString(listedName, "") + mode
	}
	h.awaited = nil
	switch word, _, _ := strings.Cut(rest, " <"); { // The time may follow.
	case word == "ignored" || strings.HasPrefix(word, "ignored, "):
		test.outcome = Skipped
	case test.outcome == Skipped:
	case word == "FAILED":
		test.outcome = Failed
	case word == "ok" && test.outcome == "":
		test.outcome = Passed
	default:
		h.awaited = test
		test.print(rest)
	}
	return true
}

func (t *harnessTest) print(text string) {
	t.output.add(text + "\n")
	t.maybeIgnored = t.maybeIgnored || strings.Contains(text, "ignored")
}

// settle gives each test its outcome, and reports whether they add up to the counts.
func (h *harness) settle(want harnessCounts) bool {
	if len(h.order) > want.total() {
		// Some libraries, such as trybuild, print a line of this shape for each file that a test tries.
		h.order = slices.DeleteFunc(h.order, func(t *harnessTest) bool { return t.unusual })
	}
	unseenIgnored := want.ignored
	for _, test := range h.order {
		if test.outcome == Skipped {
			unseenIgnored--
		}
	}
	var got harnessCounts
	outcomes := make([]Outcome, len(h.order))
	for i, test := range h.order {
		switch {
		case h.listed[test] && want.failed > 0: // With no failure, the list is of successes.
			outcomes[i] = Failed
			got.failed++
		case test.outcome == Skipped || test.maybeIgnored && unseenIgnored > 0:
			outcomes[i] = Skipped
			got.ignored++
		default:
			outcomes[i] = Passed
			got.passed++
		}
	}
	if got != want || want.total() != h.announced[0] {
		return false
	}
	for i, test := range h.order {
		test.outcome = outcomes[i]
	}
	return true
}
