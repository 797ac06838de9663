package testreport

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

var (
	goEventStart = lazy.Regexp(`\{"(?:Time|Action|ImportPath)":`)
	// Before Go 1.24 this line is not wrapped in an event.
	goUnbuilt = lazy.Regexp(`^FAIL\s+(\S+) \[(?:build|setup) failed\]`)
	goPlain   = lazy.Regexp(`^(?:(?:ok  |FAIL|\?   )\t|--- (?:PASS|FAIL|SKIP): )`)
)

// goEvent is a line of `go test -json`.
type goEvent struct {
	Action, Package, Test, Output string
	// ImportPath names a build, and FailedBuild the one that kept a package's tests from running.
	ImportPath, FailedBuild string
}

// goPackage is the run of one package's tests, while it lasts.
type goPackage struct {
	running    map[string]*clip // the output, by test
	output     clip
	lastOutput string
	unbuilt    bool
	started    bool // some test did
	failed     bool // some test did
	finished   bool // the test binary printed its closing PASS or FAIL
}

type goReader struct {
	found    *tally
	packages map[string]*goPackage
	builds   map[string]*clip // the compiler's output
	// unblamed are the failed builds to which no package has yet put down its failure.
	unblamed map[string]bool
	open     int // the packages, running tests and builds, which count towards the limit
	// usable says that there was an event, and plain that there was output of `go test` outside one.
	usable, plain bool
	other         clip // what was printed outside events
}

func readGo(output io.Reader, found *tally) error {
	r := goReader{found: found, packages: map[string]*goPackage{}, builds: map[string]*clip{}, unblamed: map[string]bool{}}
	if err := eachLine(output, r.line); err != nil {
		return err
	}
	switch {
	case !r.usable && r.plain:
		return errors.New("the output is that of `go test` without -json; add -json to the command")
	case !r.usable && len(found.broken) == 0:
		return errors.New("the output has no events of `go test -json`")
	}
	for _, name := range slices.Sorted(maps.Keys(r.packages)) {
		r.endPackage(name, true)
	}
	for _, build := range slices.Sorted(maps.Keys(r.unblamed)) {
		name, _, _ := strings.Cut(build, " ") // "PACKAGE [PACKAGE.test]"
		found.addBroken(name, r.builds[build].String())
	}
	return nil
}

func (r *goReader) line(line string) error {
	if r.found.count+r.open > maxTests {
		return errTooManyTests
	}
	// Another program's output may have left the line unfinished.
	if start := goEventStart().FindStringIndex(line); start != nil {
		var event goEvent
		if json.Unmarshal([]byte(line[start[0]:]), &event) == nil {
			r.event(event)
			return nil
		}
	}
	if unbuilt := goUnbuilt().FindStringSubmatch(line); unbuilt != nil {
		r.found.addBroken(unbuilt[1], r.other.String())
		return nil
	}
	r.usable = r.usable || line == "no packages to test"
	r.plain = r.plain || goPlain().MatchString(line)
	r.other.add(line + "\n")
	return nil
}

// WithoutGoEvents returns a command's output less the lines that are events of `go test -json`.
func WithoutGoEvents(output string) string {
	var rest strings.Builder
	for line := range strings.Lines(output) {
		if start := goEventStart().FindStringIndex(line); start == nil || start[0] > 0 || !json.Valid([]byte(line)) {
			rest.WriteString(line)
		}
	}
	return rest.String()
}

func (r *goReader) event(e goEvent) {
	switch e.Action {
	case "build-output", "build-fail":
		r.buildEvent(e)
	case "start", "run", "output", "pass", "fail", "skip":
		if e.Package != "" {
			r.usable = true
			r.packageEvent(e)
		}
	}
}

func (r *goReader) buildEvent(e goEvent) {
	if r.builds[e.ImportPath] == nil {
		r.builds[e.ImportPath] = &clip{}
		r.open++
	}
	r.builds[e.ImportPath].add(e.Output)
	if e.Action == "build-fail" {
		r.usable = true
		r.unblamed[e.ImportPath] = true
	}
}

func (r *goReader) packageEvent(e goEvent) {
	if e.Action == "start" && r.packages[e.Package] != nil {
		r.endPackage(e.Package, true) // An earlier run of it never ended.
	}
	pkg := r.packages[e.Package]
	if pkg == nil {
		pkg = &goPackage{running: map[string]*clip{}}
		r.packages[e.Package] = pkg
		r.open++
	}
	switch {
	case e.Action == "start":
	case e.Action == "output":
		pkg.print(e)
	case e.Action == "run":
		// A benchmark starts like a test, and reports its end only if it fails.
		if pkg.running[e.Test] == nil && !strings.HasPrefix(e.Test, "Benchmark") {
			pkg.running[e.Test] = &clip{}
			pkg.started = true
			r.open++
		}
	case e.Test == "":
		if e.FailedBuild != "" {
			pkg.unbuilt = true
			pkg.output.add(r.builds[e.FailedBuild].String())
			delete(r.unblamed, e.FailedBuild)
		}
		// A TestMain may honestly leave with 0 before any test, say for want of a database.
		cutShort := pkg.started && !pkg.finished
		r.endPackage(e.Package, cutShort || e.Action == "fail" && !pkg.failed)
	case e.Action == "pass" && strings.Contains(pkg.lastOutput, "ok  \t"+e.Package+"\t"):
		// When the process exits with 0 inside a test, Go reports the package's pass under that test's name.
		r.endPackage(e.Package, true)
	default:
		r.endTest(pkg, e)
	}
}

func (pkg *goPackage) print(e goEvent) {
	pkg.lastOutput = e.Output
	switch output := pkg.running[e.Test]; {
	case strings.HasPrefix(e.Output, "=== "):
	case output != nil:
		output.add(e.Output)
	case e.Test == "" && (e.Output == "PASS\n" || e.Output == "FAIL\n"):
		pkg.finished = true
	case !pkg.started && goUnbuilt().MatchString(e.Output):
		pkg.unbuilt = true
	default:
		pkg.output.add(e.Output)
	}
}

func (r *goReader) endTest(pkg *goPackage, e goEvent) {
	output := pkg.running[e.Test]
	if output != nil {
		delete(pkg.running, e.Test)
		r.open--
	}
	switch {
	case e.Action == "fail":
		pkg.failed = true
		if output == nil && strings.HasPrefix(e.Test, "Benchmark") {
			// It has no name when it passes, so it cannot be a test.
			r.found.addCrashed(describe("a benchmark of "+e.Package), pkg.output.String())
			return
		}
		pkg.output.add(output.String())
		r.found.add(e.Package, e.Test, result{outcome: Failed, output: output.String()})
	case output == nil: // It never started.
	case e.Action == "pass":
		r.found.add(e.Package, e.Test, result{outcome: Passed})
	default:
		r.found.add(e.Package, e.Test, result{outcome: Skipped})
	}
}

// endPackage fails the tests that are still running.
func (r *goReader) endPackage(name string, broken bool) {
	pkg := r.packages[name]
	delete(r.packages, name)
	r.open -= 1 + len(pkg.running)
	for _, test := range slices.Sorted(maps.Keys(pkg.running)) {
		output := pkg.running[test].String()
		pkg.output.add(output)
		r.found.add(name, test, result{outcome: Failed, output: "The test never ended.\n" + output})
	}
	if pkg.unbuilt {
		r.found.addBroken(name, pkg.output.String())
	} else if broken || len(pkg.running) > 0 {
		r.found.addCrashed(name, pkg.output.String())
	}
}
