package testreport

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

var (
	// cargoBinary matches `Running tests/api.rs (target/debug/deps/api-HASH)`, and its older and verbose forms.
	cargoBinary  = lazy.Regexp("(?:^|  )Running .*[/\\\\]([\\pL\\pN_-]+)-[0-9a-f]{16}(?:\\.exe|\\.wasm)?(?:[)` ]|$)")
	cargoDoc     = lazy.Regexp(`(?:^|  )Doc-tests (\S+)$`)
	cargoUnbuilt = lazy.Regexp("^error: (?:could not compile|failed to run custom build command for) `([^` ]+)[^`]*`" +
		`(?: \((test|bin|example|bench) "([^"]+)")?`)
	cargoFailed = lazy.Regexp(`error: (?:test|doctest|bench) failed, to rerun`)
)

// cargoReader follows cargo from one target to the next. What a test binary prints goes to a [harness].
type cargoReader struct {
	found  *tally
	target string
	// run is nil between two runs of the harness, and in a target that has none.
	run *harness
	// failed says that a test of this target did.
	failed   bool
	output   clip // of this target, outside the harness
	sawError bool
	usable   bool
}

func readCargo(output io.Reader, found *tally) error {
	r := cargoReader{found: found}
	if err := eachLine(output, r.line); err != nil {
		return err
	}
	r.startTarget("")
	if !r.usable {
		return errors.New("the output has no results of `cargo test`")
	}
	return nil
}

func (r *cargoReader) line(line string) error {
	if target, ok := cargoTarget(line); ok && (r.run == nil || r.run.quoted == nil) {
		r.startTarget(target)
		r.usable = true
		return nil
	}
	if r.run == nil && harnessStart().MatchString(line) {
		r.run = &harness{tests: map[string]*harnessTest{}, listed: map[*harnessTest]bool{}}
		r.usable = true
	}
	if r.run == nil {
		r.ownLine(line)
	} else if counts, ended := r.run.line(line); ended {
		return r.endRun(counts)
	}
	if r.found.count > maxTests || r.run != nil && len(r.run.order) > maxTests {
		return errTooManyTests
	}
	return nil
}

// cargoTarget names a target after its binary, which stays the same when its source moves.
func cargoTarget(line string) (name string, ok bool) {
	if strings.Contains(line, "Running ") {
		if match := cargoBinary().FindStringSubmatch(line); match != nil {
			return crateName(match[1]), true
		}
	}
	if strings.Contains(line, "Doc-tests ") {
		if match := cargoDoc().FindStringSubmatch(line); match != nil {
			return crateName(match[1]) + " (doc)", true
		}
	}
	return "", false
}

func crateName(name string) string { return strings.ReplaceAll(name, "-", "_") }

// ownLine reads a line of cargo's, the compiler's, or a target's that has no harness.
func (r *cargoReader) ownLine(line string) {
	if !r.sawError && strings.HasPrefix(line, "error[") {
		r.sawError = true
		r.output = clip{} // The excerpt starts at the compiler's first error, after all progress and warnings.
	}
	r.output.add(line + "\n")
	if match := cargoUnbuilt().FindStringSubmatch(line); match != nil {
		crate, kind, target := match[1], match[2], match[3]
		part := crateName(cmp.Or(target, crate))
		if kind == "example" { // No test of it is expected once it builds.
			part = describe("the example " + target)
		}
		r.found.addBroken(part, r.output.String())
		r.usable = true
	} else if !r.failed && cargoFailed().MatchString(line) {
		r.found.addCrashed(r.target, r.output.String())
	}
}

func (r *cargoReader) startTarget(name string) {
	if r.run != nil {
		r.addTests()
		r.found.addCrashed(r.target, "The tests ended with no `test result` line.\n"+r.run.output.String())
	}
	*r = cargoReader{found: r.found, usable: r.usable, target: r.found.name(name)}
}

func (r *cargoReader) endRun(counts harnessCounts) error {
	if len(r.run.order) == 0 && counts.total() > 0 {
		return errors.New("the output of `cargo test` does not name its tests; take -q, --quiet or --format off the command")
	}
	if !r.run.settle(counts) {
		r.found.addCrashed(r.target, "The tests that are named do not add up to the `test result` line. "+
			"Does a test print such lines itself?\n"+r.run.output.String())
	}
	r.addTests()
	r.failed = r.failed || counts.failed > 0
	r.run = nil
	return nil
}

func (r *cargoReader) addTests() {
	for _, test := range r.run.order {
		// One with no outcome was running when its process ended.
		r.found.add(r.target, test.name, result{outcome: cmp.Or(test.outcome, Failed), output: test.output.String()})
	}
}
