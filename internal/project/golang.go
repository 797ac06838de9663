package project

import (
	"path"
	"slices"
)

// goTest has -count=1 because a result from Go's cache is no run of the tests.
const goTest = "go test -count=1 "

// findGo adds each workspace, and one project for all the modules outside them.
func (d *detector) findGo() {
	workspaces := d.roots("go.work")
	for _, dir := range workspaces {
		// In a workspace ./... stops at the first go.mod, and at a top without one it covers nothing.
		d.add(Project{Tool: "go", Dir: dir, Test: goTest + `$(go list -m -f '{{.Path}}/...')`}, "go")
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
		d.add(Project{Tool: "go", Dir: chosen[0], Test: goTest + "./..."}, "go")
	default:
		d.add(Project{Tool: "go", Dir: ".", Test: inEach(chosen, goTest+"./...")}, "go")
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
