package project

import (
	"bytes"
	"cmp"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/testreport"
)

func TestNoReportUnlessSure(t *testing.T) {
	for script, advice := range map[string]string{
		"jest":                      "add jest-junit",
		"ava":                       anyRunnerAdvice,
		"turbo run test":            anyRunnerAdvice,
		"vitest run && eslint .":    anyRunnerAdvice,
		"vitest run | tee log":      anyRunnerAdvice,
		"mocha -- test":             anyRunnerAdvice,
		"npm run test":              anyRunnerAdvice,
		"node scripts/test.js":      anyRunnerAdvice,
		"vitest --outputFile=a":     anyRunnerAdvice,
		"NODE_OPTIONS= node --test": anyRunnerAdvice,
		"node --test --test-reporter=tap --test-reporter-destination=a": anyRunnerAdvice,
	} {
		files := committed{"package.json": `{"scripts": {"test": ` + strconv.Quote(script) + `}}`, "a.test.js": ""}
		repo := Repo{Name: "app", Survey: Detect(files.tree(), func(string) bool { return true })}
		if got := repo.Projects[0].Tests; got.Test != "CI=true npm test" || got.Report != "" || !strings.Contains(strings.Join(repo.Report(), " "), advice) {
			t.Errorf("%s: got %+v, and said %q", script, got, repo.Report())
		}
	}
	untested := committed{"package.json": `{"scripts": {"test": "node --test"}}`, "latest.js": ""}
	if got := Detect(untested.tree(), func(string) bool { return true }).Projects[0]; got.Report != "" || !strings.HasPrefix(got.Advice, "once there is a test") {
		t.Errorf("with no test: got %+v", got)
	}
}

func TestMochaThatRefusesASecondReporterGetsNone(t *testing.T) {
	for _, c := range []struct {
		version, script string
		reports         bool
	}{
		{"6.1.4", "mocha --reporter spec", false},
		{"~6.0.2", "mocha -R dot", false},
		{"6.1.4", "mocha --bail", true},
		{"6.2.0", "mocha --reporter spec", true},
		{"5.2.0", "mocha --reporter spec", true},
	} {
		manifest := `{"devDependencies": {"mocha": "` + c.version + `"}, "scripts": {"test": "` + c.script + `"}}`
		got := Detect(committed{"package.json": manifest, "test/a.js": ""}.tree(), func(string) bool { return true }).Projects[0]
		if (got.Report != "") != c.reports || strings.Contains(got.Advice, "second --reporter") == c.reports {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

// TestCommandsYieldReports runs what init would write with the real programs. In each project the test
// `good` passes and `bad` fails, and in a project of several parts the part with `bad` runs first.
func TestCommandsYieldReports(t *testing.T) {
	packages := os.Getenv("RUNAGENT_TEST_RUNNERS")
	if os.Getenv("CI") == "" || packages == "" {
		t.Skip("it runs with the variables CI and RUNAGENT_TEST_RUNNERS set")
	}
	const (
		good, bad = `it("good", () => {});`, `it("bad", () => { throw new Error("it broke") });`
		node      = `const { it } = require("node:test");`
		unittest  = "import unittest\nclass TestMixin:\n def test_good(self): self.assertTrue(1)\nclass A(TestMixin, unittest.TestCase):\n" +
			" def test_bad(self): self.fail('it broke')\n"
		pyGood, pyBad = "def test_good(): pass\n", "def test_bad(): assert 0, 'it broke'\n"
	)
	script := func(test string) string {
		return `{"devDependencies": {"jest-junit": "*"}, "jest": {}, "scripts": {"unit": "mocha", "test": ` + strconv.Quote(test) + `}}`
	}
	goTest := func(name, body string) string {
		return "package a\nimport \"testing\"\nfunc Test_" + name + "(t *testing.T) {" + body + "}"
	}
	for name, files := range map[string]committed{
		"node":                   {"package.json": script("node -v && node --test a.test.js"), "a.test.js": node + good + bad},
		"node with its reporter": {"package.json": script("node --test --test-reporter=tap"), "a.test.js": node + good + bad},
		"node on one file":       {"package.json": script("node test.js"), "test.js": node + good + bad},
		"vitest":                 {"package.json": script("vitest --globals"), "a.test.js": good + bad},
		"jest":                   {"package.json": script("NODE_ENV=test jest --watchAll"), "a.test.js": good + bad},
		"mocha":                  {"package.json": script("mocha --reporter spec test/"), "test/a.js": good + bad},
		"through another script": {"package.json": script("npm run unit"), "test/a.js": good + bad},
		"like members": {
			"package.json":     `{"workspaces": ["p/*"], "scripts": {"test": "npm test --workspaces --if-present"}}`,
			"p/a/package.json": script("node --test"), "p/a/a.test.js": node + bad,
			"p/b/package.json": script("node --test"), "p/b/a.test.js": node + good, "p/c/package.json": "{}",
		},
		"unlike members": {
			"package.json":     `{"workspaces": ["p/*"]}`,
			"p/a/package.json": script("mocha"), "p/a/test/a.js": bad,
			"p/b c/package.json": script("node --test"), "p/b c/a.test.js": node + good, "p/d/package.json": script("true"),
		},
		"pytest":   {"setup.cfg": "", "test_a.py": pyGood + pyBad, "test_0.py": "import absent"},
		"unittest": {"setup.cfg": "", "tests/test_a.py": unittest},
		"pytest in members": {
			"pyproject.toml": "[project]\n[tool.uv.workspace]\nmembers = ['p/*']", "uv.lock": "",
			"p/a/pyproject.toml": "", "p/a/test_a.py": pyBad, "test_a.py": pyGood,
		},
		"go modules": {
			"go.mod": "module a", "a_test.go": goTest("bad", `t.Error("it broke")`), "b/go.mod": "module b", "b/b_test.go": goTest("good", ""),
		},
		"cargo": {
			"Cargo.toml": "[package]\nname = 'a'\nversion = '0.1.0'\nedition = '2021'",
			"tests/a.rs": "#[test]\nfn bad() { panic!(\"it broke\") }", "tests/b.rs": "#[test]\nfn good() {}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tests := Detect(files.tree(), func(string) bool { return true }).Projects[0].Tests
			dir := checkOut(t, files, packages)
			path := filepath.Join(t.TempDir(), "the report.xml")
			output := runFailing(t, dir, tests.Test, testreport.Variable+"="+path)
			report, err := testreport.Read(testreport.Source{Format: tests.Report, Output: bytes.NewReader(output), Path: path, Root: dir})
			if err != nil {
				t.Fatalf("%+v: %v\n%s", tests, err, output)
			}
			for word, want := range map[string]testreport.Outcome{"good": testreport.Passed, "bad": testreport.Failed} {
				named := func(name string) bool { return strings.Contains(name, word) && report.Tests[name] == want }
				if len(report.Tests) != 2 || !slices.ContainsFunc(slices.Collect(maps.Keys(report.Tests)), named) {
					t.Errorf("%s: %s has not %s among %v", tests.Test, word, want, report.Tests)
				}
			}
			if tests.Report == testreport.JUnit {
				runFailing(t, dir, tests.Test) // As a worker runs it by hand.
			}
		})
	}
}

// checkOut writes a project, with the packages and a stand-in for the venv that its setup would make.
func checkOut(t *testing.T, files committed, packages string) string {
	t.Helper()
	dir := t.TempDir()
	files = maps.Clone(files)
	files[".venv/bin/activate"] = `python() { shift 2; pytest "$@"; }`
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(filepath.Join(packages, "node_modules"), filepath.Join(dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	return dir
}

// runFailing wants a command to fail, and to show why.
func runFailing(t *testing.T, dir, command string, env ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "/bin/sh", "-c", command)
	cmd.Dir = dir
	cmd.Env = append(env, "HOME="+t.TempDir(), "TMPDIR="+t.TempDir(), "PATH=/usr/bin:"+os.Getenv("PATH"), "npm_config_update_notifier=false")
	if home, err := os.UserHomeDir(); err == nil {
		cache, _ := exec.Command("go", "env", "GOCACHE").Output() // Without it, go only takes longer.
		cmd.Env = append(cmd.Env, "GOCACHE="+strings.TrimSpace(string(cache)), "RUSTUP_HOME="+cmp.Or(os.Getenv("RUSTUP_HOME"), filepath.Join(home, ".rustup")))
	}
	output, err := cmd.CombinedOutput()
	if err == nil || !bytes.Contains(output, []byte("it broke")) {
		t.Errorf("%s\nwith %v ended with %v:\n%s", command, env, err, output)
	}
	return output
}
