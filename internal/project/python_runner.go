package project

import (
	"path"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"
)

// sampledTests is how many test files are read to tell unittest from pytest.
const sampledTests = 20

// pythonTest returns the command that runs the tests in dir, or "" if there are none. It goes
// through `python -m`, because a bare `pytest` could be found in the user's venv.
func (d *detector) pythonTest(dir string, members []string) (command string, needsPytest bool) {
	tests := slices.DeleteFunc(slices.Clone(d.beneath(dir)), func(file string) bool {
		if named(file, "test.py", "tests.py") {
			return !d.mentions("TestCase", dir, file)
		}
		return !named(file, "test_*.py", "*_test.py")
	})
	switch {
	case len(tests) == 0:
		return "", false
	case d.usesPytest(dir, tests):
		return d.pytestCommand(dir, members, tests), true
	case d.has(dir, "manage.py"):
		return "python manage.py test", false
	}
	return d.unittestCommand(dir, tests), false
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
	const pytest = "python -m pytest"
	if len(members) == 0 || d.has(dir, "pytest.ini") || d.mentions("[tool.pytest", dir, "pyproject.toml") {
		return pytest
	}
	var commands, tested, ignored []string
	for _, member := range members {
		member = relative(member, dir)
		if slices.ContainsFunc(tests, func(file string) bool { return within(file, member) }) {
			tested = append(tested, member)
			ignored = append(ignored, "--ignore="+member)
		}
	}
	if slices.ContainsFunc(tests, func(file string) bool { return !withinAny(file, tested) }) {
		commands = append(commands, strings.TrimSpace(pytest+" "+shellquote.Join(ignored...)))
	}
	if len(tested) > 0 {
		commands = append(commands, inEach(tested, pytest))
	}
	return strings.Join(commands, " && ")
}

// unittestCommand names each folder from which tests are imported. Discovery enters only packages,
// and before Python 3.12 it passes when it finds nothing.
func (d *detector) unittestCommand(dir string, tests []string) string {
	var commands []string
	for _, file := range tests {
		start := path.Dir(file)
		for start != "." && d.has(dir, start+"/__init__.py") {
			start = path.Dir(start)
		}
		command := "python -m unittest discover"
		if start != "." {
			command += " -s " + shellquote.Join(start)
		}
		if !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return strings.Join(commands, " && ")
}
