package project

import (
	"path"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/lazy"
)

// borrowingVenv makes a venv that also sees the packages of the user's python3, so that it works
// with no network. Python reads no .pth file in a folder that a .pth file names, and so the user's
// editable installs stay out.
var borrowingVenv = []string{
	`[ -n "$VIRTUAL_ENV" ] || PATH="$RUNAGENT_INPUTS/.venv/bin:$PATH"`,
	`python3 -m venv --without-pip .venv; echo '*' > .venv/.gitignore`,
	`python3 -c 'import sys; [print(p) for p in sys.path if p.endswith("-packages")]' > "$(echo .venv/lib/*/site-packages)/yours.pth"`,
	activateVenv,
}

// pipSetup installs whenever the index answers, so that a failed install is never taken for being offline.
func (d *detector) pipSetup(dir string, manifest pyproject, needsPytest bool) []string {
	var arguments []string
	requirements := d.requirementFiles(dir)
	for _, file := range requirements {
		arguments = append(arguments, "-r", shellquote.Join(file))
	}
	// An application often has a [project] table and a layout that setuptools refuses to build.
	if d.has(dir, "setup.py") || manifest.BuildSystem != nil || manifest.Project != nil && len(requirements) == 0 {
		if extras := slices.Concat(manifest.testExtras(), d.setuptoolsExtras(dir)); len(extras) > 0 {
			arguments = append(arguments, "-e", "'.["+strings.Join(extras, ",")+"]'")
		} else {
			arguments = append(arguments, "-e", ".")
		}
	}
	const pip = "python -m pip install -q "
	install := pip
	for _, group := range manifest.testGroups() {
		install = pip + "'pip>=25.1'; " + pip // Earlier ones lack --group.
		arguments = append(arguments, "--group", group)
	}
	if needsPytest {
		arguments = append(arguments, "pytest")
	}
	if len(arguments) == 0 {
		return borrowingVenv
	}
	return slices.Concat(borrowingVenv, []string{
		"python -m pip -V || python -m ensurepip || true",
		"if python -m pip index versions pip --retries 0 >/dev/null 2>&1; then " + install + strings.Join(arguments, " ") + "; fi",
	})
}

// testRequirements matches the names of the requirements files that tests need.
var testRequirements = lazy.Regexp(`^(tests?/requirements|requirements[-_./](base|dev|tests?|testing)|(dev|tests?)[-_]requirements|requirements)\.txt$`)

// requirementFiles lists those files or, where there is none, the first with another name.
func (d *detector) requirementFiles(dir string) (files []string) {
	other := ""
	for _, file := range d.beneath(dir) {
		if testRequirements().MatchString(file) {
			files = append(files, file)
		} else if other == "" && path.Dir(file) == "." && named(file, "requirements*.txt") {
			other = file
		}
	}
	if len(files) == 0 && other != "" {
		return []string{other}
	}
	return files
}

// extraKey matches what may be a key of extras_require, in setup.py or setup.cfg.
var extraKey = lazy.Regexp(`\b(dev|tests?|testing)["']?\s*[:=]`)

// setuptoolsExtras guesses from the text, since setup.py is a program. pip only warns of a wrong guess.
func (d *detector) setuptoolsExtras(dir string) []string {
	var names []string
	for _, file := range []string{"setup.py", "setup.cfg"} {
		if text, _ := d.text(dir, file); strings.Contains(text, "extras_require") {
			for _, match := range extraKey().FindAllStringSubmatch(text, -1) {
				names = append(names, match[1])
			}
		}
	}
	return forTests(names)
}
