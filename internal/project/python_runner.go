package project

import (
	"path"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/testreport"
)

// sampledTests is how many test files are read to tell unittest from pytest.
const sampledTests = 20

// pytest goes through `python -m`, because a bare `pytest` could be found in the user's venv. It runs the other
// modules when one does not load, so that the report names their tests. With an empty path it writes no report.
const pytest = `python -m pytest --continue-on-collection-errors --junitxml="$RUNAGENT_REPORT"`

// likeUnittest makes pytest collect what unittest would: no plain function, and no class but a TestCase.
const likeUnittest = " -o 'python_files=test*.py' -o python_classes= -o python_functions="

// loadsTests matches the hook by which a module gives unittest further tests. pytest does not call it.
var loadsTests = lazy.Regexp(`\bload_tests\b`)

// pythonTests returns how the tests in dir are run, if there are any.
func (d *detector) pythonTests(dir string, members []string) Tests {
	tests := slices.DeleteFunc(slices.Clone(d.beneath(dir)), func(file string) bool {
		if named(file, "test.py", "tests.py") {
			return !d.mentions("TestCase", dir, file)
		}
		return !named(file, "test_*.py", "*_test.py")
	})
	switch {
	case len(tests) == 0:
		return Tests{}
	case d.usesPytest(dir, tests):
		return Tests{Test: d.pytestCommand(dir, members, tests), Report: testreport.JUnit}
	case d.has(dir, "manage.py"):
		return Tests{Test: "python manage.py test", Advice: "install pytest-django or unittest-xml-reporting, " + anyRunnerAdvice}
	}
	return d.unittestTests(dir, tests)
}

func (d *detector) usesPytest(dir string, tests []string) bool {
	configuration := append(d.requirementFiles(dir), "pyproject.toml", "setup.py", "setup.cfg", "tox.ini")
	if d.mentions("pytest", dir, configuration...) ||
		slices.ContainsFunc(d.beneath(dir), func(file string) bool { return named(file, "conftest.py", "pytest.ini", "*_test.py") }) {
		return true
	}
	// unittest passes over plain test functions in silence.
	return slices.ContainsFunc(tests[:min(len(tests), sampledTests)], func(file string) bool {
		text, _ := d.text(dir, file)
		return strings.Contains(text, "import pytest") || strings.Contains("\n"+text, "\ndef test") ||
			strings.Contains(text, "class Test") && !strings.Contains(text, "TestCase") && !strings.Contains(text, "unittest")
	})
}

// pytestCommand runs each member of a workspace apart, because their test modules often share names.
func (d *detector) pytestCommand(dir string, members, tests []string) string {
	if len(members) == 0 || d.has(dir, "pytest.ini") || d.mentions("[tool.pytest", dir, "pyproject.toml") {
		return pytest
	}
	var tested, ignored []string
	for _, member := range members {
		member = relative(member, dir)
		if slices.ContainsFunc(tests, func(file string) bool { return within(file, member) }) {
			tested = append(tested, member)
			ignored = append(ignored, "--ignore="+member)
		}
	}
	if len(tested) == 0 {
		return pytest
	}
	runs := []testRun{runIn(tested, pytest+` --junit-prefix="$d"`)}
	if slices.ContainsFunc(tests, func(file string) bool { return !withinAny(file, tested) }) {
		runs = append(runs, testRun{".", pytest + " " + shellquote.Join(ignored...)})
	}
	return runAll(testreport.JUnit, runs...)
}

// unittestTests names each folder from which tests are imported. Discovery enters only packages,
// and before Python 3.12 it passes when it finds nothing. unittest writes no report, so pytest
// takes its place if it is installed and would run the same tests.
func (d *detector) unittestTests(dir string, tests []string) Tests {
	var starts, commands []string
	for _, file := range tests {
		start := path.Dir(file)
		for start != "." && d.has(dir, start+"/__init__.py") {
			start = path.Dir(start)
		}
		command := "python -m unittest discover"
		if start != "." {
			command += " -s " + shellquote.Join(start)
		}
		if !slices.Contains(starts, start) {
			starts = append(starts, start)
			commands = append(commands, command)
		}
	}
	modules := slices.Concat(tests, d.filesNamed(dir, "__init__.py"))
	if d.installed("pytest") && len(starts) == 1 && len(modules) <= searchedFiles && !d.anyMatches(loadsTests(), dir, modules) {
		return Tests{Test: pytest + likeUnittest + " " + shellquote.Join(starts[0]), Report: testreport.JUnit}
	}
	return Tests{Test: strings.Join(commands, " && "), Advice: "install pytest or unittest-xml-reporting, " + anyRunnerAdvice}
}
