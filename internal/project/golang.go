package project

import (
	"path"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/testreport"
)

var goTestFunction = lazy.Regexp(`(?m)^func (Test|Fuzz)\w*\(\w+ \*\w+\.[TF]\)|^\s*// Output:`)

// goTests returns the command that tests some packages of the modules in dirs. It has -count=1
// because a result from Go's cache is no run of the tests.
func (d *detector) goTests(packages string, dirs ...string) Tests {
	tested := slices.ContainsFunc(dirs, func(dir string) bool {
		files := slices.DeleteFunc(d.filesNamed(dir, "*_test.go"), func(file string) bool {
			return slices.ContainsFunc(strings.Split(file, "/"), func(name string) bool { return named(name, "testdata", "vendor", "_*", ".*") })
		})
		return d.anyMatches(goTestFunction(), dir, files)
	})
	if !tested {
		return Tests{Test: "go test -count=1 " + packages, Advice: "once there is a test, add -json to the command and `report: go` to the criterion"}
	}
	return Tests{Test: "go test -json -count=1 " + packages, Report: testreport.Go}
}

// findGo adds each workspace, and one project for all the modules outside them.
func (d *detector) findGo() {
	workspaces := d.roots("go.work")
	for _, dir := range workspaces {
		// In a workspace ./... stops at the first go.mod, and at a top without one it covers nothing.
		d.add(Project{Tool: "go", Dir: dir, Tests: d.goTests(`$(go list -m -f '{{.Path}}/...')`, dir)}, "go")
		d.makesFile(dir, "go.work.sum")
	}
	modules := slices.DeleteFunc(d.roots("go.mod"), func(dir string) bool { return withinAny(dir, workspaces) })
	// A module that only pins tools has no package, and `go test` fails there. The top one is worth compiling anyway.
	tested, built := d.goModulesWith("*_test.go"), d.goModulesWith("*.go")
	chosen := slices.DeleteFunc(slices.Clone(modules), func(dir string) bool {
		return !tested[dir] && (!built[dir] || depth(dir) > depth(modules[0]))
	})
	switch len(chosen) {
	case 0:
	case 1:
		d.add(Project{Tool: "go", Dir: chosen[0], Tests: d.goTests("./...", chosen[0])}, "go")
	default:
		tests := d.goTests("./...", chosen...)
		tests.Test = runAll(tests.Report, runIn(chosen, tests.Test))
		d.add(Project{Tool: "go", Dir: ".", Tests: tests}, "go")
	}
}

// goModulesWith returns the folders of the modules that have a matching file of their own.
func (d *detector) goModulesWith(pattern string) map[string]bool {
	modules := map[string]bool{}
	for _, dir := range d.holding(pattern) {
		for dir != "." && !d.has(dir, "go.mod") && !named(dir, "testdata", "vendor", "tools", "_*", ".*") {
			dir = path.Dir(dir)
		}
		modules[dir] = true
	}
	return modules
}
