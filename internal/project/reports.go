package project

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/testreport"
)

// Tests says how a project is tested.
type Tests struct {
	// Test is a shell command that starts in the project's folder. It is empty if the project has no tests.
	Test string
	// Report is the kind of report that Test is sure to yield, if any. A wrong one would refuse all work.
	// Test also works by hand, where $RUNAGENT_REPORT is not set.
	Report testreport.Format
	// Advice says how to have the tests count by name, where some or all do not. It holds no text of the project's.
	Advice string
}

// anyRunnerAdvice is for a command that may or may not be able to write a report.
const anyRunnerAdvice = "have the command write JUnit XML to $RUNAGENT_REPORT, and add `report: junit` to the criterion"

// searchedFiles is how many files are read in search of one test.
const searchedFiles = 200

// anyMatches reports whether one of the first files, whose paths start at dir, has a match.
func (t Tree) anyMatches(pattern *regexp.Regexp, dir string, files []string) bool {
	return slices.ContainsFunc(files[:min(len(files), searchedFiles)], func(file string) bool {
		text, _ := t.text(dir, file)
		return pattern.MatchString(text)
	})
}

// filesNamed lists the files beneath dir whose names match one of the patterns, by their paths from dir.
func (t Tree) filesNamed(dir string, patterns ...string) []string {
	return slices.DeleteFunc(slices.Clone(t.beneath(dir)), func(file string) bool { return !named(file, patterns...) })
}

// testRun is a command, and the folders to run it in as words of the shell.
type testRun struct{ folders, command string }

func runIn(dirs []string, command string) testRun { return testRun{shellquote.Join(dirs...), command} }

// runAll returns a command that goes on after a run fails, so that the report lacks no test, and fails at the end.
// With junit, $RUNAGENT_REPORT becomes a folder, and names a file of its own in each run.
func runAll(format testreport.Format, runs ...testRun) string {
	steps, enter := []string{"s=0"}, `cd "$d"`
	if format == testreport.JUnit {
		steps = append(steps, `r=${RUNAGENT_REPORT:-$(mktemp -d)}`, `mkdir -p "$r"`)
		enter += ` && RUNAGENT_REPORT="$r/in-$(echo "$d" | tr / +).xml"`
	}
	for _, run := range runs {
		steps = append(steps, "for d in "+run.folders+"; do ("+enter+" && "+run.command+") || s=1; done")
	}
	return "(" + strings.Join(steps, "; ") + "; exit $s)"
}
