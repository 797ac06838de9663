package testreport

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

var record = flag.Bool("record", false, "write what the real runners report to testdata/recorded")

// recordedRoot stands for the checkout in a recording.
const recordedRoot = "/checkout"

// A run is a command in one of the projects in testdata. testdata/want has what must be read from it.
type run struct {
	name, project string
	format        Format
	command       string
}

const jestCommand = `JEST_JUNIT_OUTPUT_FILE="$RUNAGENT_REPORT" "$MODULES/.bin/jest" -i --reporters="$MODULES/jest-junit"`

var runs = []run{
	{"go", "go", Go, `go test -json -vet=off ./...`},
	{"go-repeated", "go", Go, `echo starting; printf unfinished; go test -json -vet=off -count=2 -run 'Passes|Fails' ./cart
		go test -json -vet=off -run Example -bench . -benchtime 1x ./cart`},
	{"go-timeout", "go", Go, `go test -json -vet=off -tags hangs -timeout 1s ./hangs`},
	{"cargo", "cargo", Cargo, `cargo test --offline --workspace --no-fail-fast --color always -- --color always`},
	{"cargo-nocapture", "cargo", Cargo, `cargo test --offline -v --lib -- --nocapture --test-threads 1`},
	{"cargo-unbuilt", "cargo", Cargo, `echo 'use the_shop::absent;' >> tests/api.rs; cargo test --offline --test api`},
	{"pytest", "pytest", JUnit, `PYTHONPATH=. pytest -q --tb=short --continue-on-collection-errors --junitxml="$RUNAGENT_REPORT"`},
	{"node", "node", JUnit, `node --test --test-reporter=junit --test-reporter-destination="$RUNAGENT_REPORT"`},
	{"node-parent", "node", JUnit, `node --test --test-reporter=junit parent.js > "$RUNAGENT_REPORT"`},
	{"jest", "jest", JUnit, jestCommand + ` --reporters=default --verbose`},
	{"jest-options", "jest", JUnit, `JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true JEST_JUNIT_ADD_FILE_ATTRIBUTE=true ` + jestCommand},
	{"vitest", "vitest", JUnit, `"$MODULES/.bin/vitest" run --globals --reporter=junit --outputFile="$RUNAGENT_REPORT/unit.xml"`},
}

// listing has a line for all that a report says, but for its excerpts.
func listing(r *Report) string {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(r.Tests)) {
		outcome := string(r.Tests[name])
		if slices.Contains(r.Undefined, name) {
			outcome = "undefined"
		}
		fmt.Fprintln(&lines, outcome, name)
	}
	for _, part := range r.Broken {
		state := "broken"
		if slices.Contains(r.Crashed, part) {
			state = "crashed"
		}
		fmt.Fprintln(&lines, state, part)
	}
	for _, name := range r.Parents {
		fmt.Fprintln(&lines, "parent", name)
	}
	return lines.String()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r run) expect(t *testing.T, source Source) {
	t.Helper()
	report, err := Read(source)
	check(t, err)
	want, err := os.ReadFile(filepath.Join("testdata", "want", r.name))
	check(t, err)
	if got := listing(report); got != string(want) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

// recording returns what the run printed, and its XML.
func (r run) recording(t testing.TB) (output, xml string) {
	t.Helper()
	printed, err := os.ReadFile(filepath.Join("testdata", "recorded", r.name+".log"))
	check(t, err)
	if r.format != JUnit {
		return string(printed), ""
	}
	written, err := os.ReadFile(filepath.Join("testdata", "recorded", r.name+".xml"))
	check(t, err)
	return string(printed), string(written)
}

func sourceOf(t testing.TB, format Format, output, xml string) Source {
	t.Helper()
	source := Source{Format: format, Output: strings.NewReader(output), Root: recordedRoot}
	if format == JUnit {
		source.Path = filepath.Join(t.TempDir(), "report")
		check(t, os.WriteFile(source.Path, []byte(xml), 0o644))
	}
	return source
}

func TestRecordedRuns(t *testing.T) {
	for _, r := range runs {
		t.Run(r.name, func(t *testing.T) {
			output, xml := r.recording(t)
			r.expect(t, sourceOf(t, r.format, output, xml))
			saved := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
			r.expect(t, sourceOf(t, r.format, saved(output), saved(xml)))
		})
	}
}

func TestRealRunners(t *testing.T) {
	if os.Getenv("CI") == "" && !*record {
		t.Skip("it runs with the variable CI set")
	}
	for _, r := range runs {
		t.Run(r.name, func(t *testing.T) {
			t.Parallel()
			work := t.TempDir()
			// The checkout is reached through a link, and most runners report the path behind it.
			root, physical := filepath.Join(work, "link"), filepath.Join(work, "a checkout")
			project, err := txtar.ParseFile(filepath.Join("testdata", r.project+".txtar"))
			check(t, err)
			check(t, txtar.Write(project, physical))
			check(t, os.Symlink(physical, root))
			report := filepath.Join(work, "report")

			cmd := exec.CommandContext(t.Context(), "sh", "-c", r.command)
			cmd.Dir = root
			cmd.Env = append(runnerEnv(t, r, work), Variable+"="+report)
			output, _ := cmd.CombinedOutput() // Each run has failures.
			if *record {
				r.save(t, output, report, physical)
			}
			r.expect(t, Source{Format: r.format, Output: bytes.NewReader(output), Path: report, Root: root})
			if t.Failed() {
				t.Logf("%s", output)
			}
		})
	}
}

// runnerEnv gives a runner its own home, and of the user's only what finds the toolchains.
func runnerEnv(t *testing.T, r run, work string) []string {
	modules := filepath.Join(os.Getenv("RUNAGENT_TEST_RUNNERS"), "node_modules")
	program := r.project
	if program == "jest" || program == "vitest" {
		program = filepath.Join(modules, ".bin", program)
	}
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", r.project)
	}
	home, err := os.UserHomeDir()
	check(t, err)
	cache, err := exec.Command("go", "env", "GOCACHE").Output()
	check(t, err)
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + work, "TMPDIR=" + work, "LANG=C.UTF-8", "TERM=xterm", "MODULES=" + modules,
		"GOCACHE=" + strings.TrimSpace(string(cache)), "GOTOOLCHAIN=local", "GOPROXY=off",
		"RUSTUP_HOME=" + cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")),
	}
}

// save records a run, without the paths of this machine.
func (r run) save(t *testing.T, output []byte, report, root string) {
	home, err := os.UserHomeDir()
	check(t, err)
	host, err := os.Hostname()
	check(t, err)
	neutral := strings.NewReplacer(root, recordedRoot, strings.ReplaceAll(root, " ", "_"), recordedRoot,
		strings.ReplaceAll(root, " ", "%20"), recordedRoot, filepath.Dir(root), "/scratch",
		cmp.Or(os.Getenv("RUNAGENT_TEST_RUNNERS"), home), "/runners", home, "/home",
		`hostname="`+host+`"`, `hostname="host"`)
	write := func(extension string, data []byte) {
		path := filepath.Join("testdata", "recorded", r.name+extension)
		check(t, os.WriteFile(path, []byte(neutral.Replace(string(data))), 0o644))
	}
	write(".log", output)
	if r.format == JUnit {
		files, err := xmlFiles(report)
		check(t, err)
		data, err := files[0].read()
		check(t, err)
		write(".xml", data)
	}
}
