package project

import (
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/testreport"
)

// findRust adds each outermost crate or workspace. Cargo fetches and builds by itself, so there is no setup.
func (d *detector) findRust() {
	var found []string
	for _, dir := range d.roots("Cargo.toml") {
		if withinAny(dir, found) {
			continue
		}
		found = append(found, dir)
		if err := d.decode(dir, "Cargo.toml", &struct{}{}); err != nil {
			d.noteUnreadable(err)
			continue
		}
		d.add(Project{Tool: "cargo", Dir: dir, Tests: d.cargoTests(dir)}, "cargo")
		d.makesFile(dir, "Cargo.lock")
		d.makesFolder(dir, "target")
	}
}

// rustTest matches a test's attribute, or the start of an example in a comment that is run as one.
var rustTest = lazy.Regexp(`(?m)^\s*(#\[(\w+::)?(rs)?test\b|//[/!] ?` + "```" + `(rust)?\n\s*//[/!] ?(use|let|assert))`)

// cargoTests has --no-fail-fast, since cargo would otherwise name no test after the first program that fails.
func (d *detector) cargoTests(dir string) Tests {
	command := "cargo test --workspace --no-fail-fast"
	if d.has(dir, "Cargo.lock") {
		command += " --locked"
	}
	files := d.filesNamed(dir, "*.rs")
	likely := slices.DeleteFunc(slices.Clone(files), func(file string) bool { return !strings.Contains(file, "test") })
	if !d.anyMatches(rustTest(), dir, likely) && !d.anyMatches(rustTest(), dir, files) {
		return Tests{Test: command, Advice: "once there is a test, add `report: cargo` to the criterion"}
	}
	return Tests{Test: command, Report: testreport.Cargo}
}
