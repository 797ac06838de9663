package testreport

import (
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

const jestUnloaded = "Test suite failed to run"

var jestFailedFile = lazy.Regexp(`^ ?FAIL .*?(\S+\.[cm]?[jt]sx?)(?: \(.*\))?$`)

// jestOutput is what Jest's own reporter printed and jest-junit leaves out. It can only make a report worse.
type jestOutput struct {
	// todo has the titles of the tests to do, which --verbose prints.
	todo map[string]bool
	// unloaded has the files that failed to run, which only reportTestSuiteErrors puts into the XML.
	unloaded []unloadedFile
	// wroteReport says that some case has the shape of jest-junit's.
	wroteReport bool
}

type unloadedFile struct {
	name   string
	output *clip
}

func readJestOutput(output io.Reader, found *tally) (*jestOutput, error) {
	jest := &jestOutput{todo: map[string]bool{}}
	var failedFile string // if the line before named one
	var cause *clip
	err := eachLine(output, func(line string) error {
		text := strings.TrimSpace(line)
		if text == "" {
			return nil
		}
		if title, ok := strings.CutPrefix(text, "✎ todo "); ok {
			jest.todo[title] = true
		}
		if !strings.HasPrefix(line, "  ") {
			cause = nil
		}
		if failedFile != "" && text == "● "+jestUnloaded {
			cause = &clip{}
			jest.unloaded = append(jest.unloaded, unloadedFile{strings.TrimPrefix(found.name(failedFile), "./"), cause})
		} else if cause != nil {
			cause.add(line + "\n")
		}
		failedFile = ""
		if match := jestFailedFile().FindStringSubmatch(line); match != nil {
			failedFile = match[1]
		}
		if len(jest.todo)+len(jest.unloaded) > maxTests {
			return errTooManyTests
		}
		return nil
	})
	return jest, err
}

func (j *jestOutput) addUnloaded(found *tally) {
	// When no file loads, the report is empty.
	if j.wroteReport || found.count == 0 {
		for _, file := range j.unloaded {
			found.addBroken(file.name, file.output.String())
		}
	}
}

// markTodo finds the tests to do. jest-junit writes each as a pass that took no time, but leaves it
// out of its suite's count.
func (j *jestOutput) markTodo(suite *junitSuite) {
	if !slices.ContainsFunc(suite.cases, func(c *junitCase) bool { return c.class == c.name }) {
		return
	}
	j.wroteReport = true
	counted, err := strconv.Atoi(suite.tests)
	if err != nil || counted >= len(suite.cases) {
		return
	}
	for _, test := range suite.cases {
		if test.time == "0" && test.outcome() == Passed {
			test.todo = counted == 0 || j.printedAsTodo(test.name)
		}
	}
}

// printedAsTodo tries each end of a name, which starts with the titles of its `describe` blocks.
func (j *jestOutput) printedAsTodo(name string) bool {
	for more := len(name) <= maxName; more; _, name, more = strings.Cut(name, " ") {
		if j.todo[name] {
			return true
		}
	}
	return false
}
