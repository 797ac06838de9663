package project

import (
	"path"
	"slices"

	"github.com/kballard/go-shellquote"
)

// activateVenv puts the checkout's own venv before any that the user has active.
const activateVenv = ". .venv/bin/activate"

// findPython adds each outermost project that has tests. Each gets a venv inside the checkout.
func (d *detector) findPython() {
	var found []string
	for _, dir := range d.roots("pyproject.toml", "setup.py", "setup.cfg", "*requirements*.txt") {
		if withinAny(dir, found) || named(dir, "requirements") {
			continue
		}
		manifest, err := d.readPyproject(dir)
		if err != nil {
			d.noteUnreadable(err)
			found = append(found, dir)
			continue
		}
		if !d.isPythonProject(dir, manifest) {
			continue
		}
		found = append(found, dir)
		members := d.members(dir, "pyproject.toml", manifest.memberGlobs())
		tests := d.pythonTests(dir, members)
		if tests.Test == "" {
			d.note("The Python project in %s has no tests, so it is not set up.", place(dir))
			continue
		}
		project, program := Project{Dir: dir, Tests: tests}, "python3"
		needsPytest := tests.Report != "" // No other runner writes one.
		switch {
		case d.has(dir, "uv.lock") || manifest.Tool.UV != nil && !d.has(dir, "poetry.lock") && d.installed("uv") && manifest.isProject():
			project.Tool, program = "uv", "uv"
			project.Setup = d.uvSetup(dir, manifest, needsPytest)
		case d.has(dir, "poetry.lock") || manifest.Tool.Poetry != nil:
			project.Tool, program = "poetry", "poetry"
			project.Setup = d.poetrySetup(dir, manifest, needsPytest)
		default:
			project.Tool = "pip"
			project.Setup = d.pipSetup(dir, manifest, needsPytest)
			project.Test = "export " + d.pythonPath(dir) + " && " + project.Test
		}
		project.Test = activateVenv + " && " + project.Test
		d.add(project, program)
		d.makesFolders(dir, "__pycache__", "module.pyc")
	}
}

// isPythonProject is false for a folder that only configures linters for the projects beneath it.
func (d *detector) isPythonProject(dir string, manifest pyproject) bool {
	if manifest.isProject() || d.has(dir, "setup.py", "uv.lock", "poetry.lock") || len(d.requirementFiles(dir)) > 0 {
		return true
	}
	return !slices.ContainsFunc(d.roots("pyproject.toml", "setup.py", "requirements.txt"), func(other string) bool {
		return other != dir && within(other, dir)
	})
}

// uvSetup relies on uv taking no notice of an active venv.
func (d *detector) uvSetup(dir string, manifest pyproject, needsPytest bool) []string {
	sync := []string{"uv", "sync"}
	if d.has(dir, "uv.lock") {
		sync = append(sync, "--locked")
	}
	d.makesFile(dir, "uv.lock")
	if len(manifest.memberGlobs()) > 0 {
		sync = append(sync, "--all-packages")
	}
	extras, groups := manifest.testExtras(), manifest.testGroups()
	for _, extra := range extras {
		sync = append(sync, "--extra", extra)
	}
	for _, group := range groups {
		sync = append(sync, "--group", group)
	}
	setup := []string{shellquote.Join(sync...)}
	if needsPytest && !manifest.requiresPytest(extras, append(groups, "dev")) {
		setup = append(setup, "uv pip install --python .venv pytest")
	}
	return setup
}

// poetrySetup hides the user's active environment, into which Poetry would install.
func (d *detector) poetrySetup(dir string, manifest pyproject, needsPytest bool) []string {
	install := []string{"poetry", "install"}
	extras, groups := manifest.testExtras(), manifest.testGroups()
	for _, extra := range extras {
		install = append(install, "--extras", extra)
	}
	for _, group := range groups {
		install = append(install, "--with", group)
	}
	d.makesFile(dir, "poetry.lock")
	setup := []string{
		"unset VIRTUAL_ENV CONDA_PREFIX",
		"POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true " + shellquote.Join(install...),
	}
	if needsPytest && !manifest.requiresPytest(extras, append(groups, "dev")) {
		setup = append(setup, ".venv/bin/python -m pip install -q pytest")
	}
	return setup
}

// pythonPath puts the checkout's source before every installed copy, also for the programs that tests start.
func (d *detector) pythonPath(dir string) string {
	for _, folder := range []string{"src", "lib", "python"} {
		isSource := slices.ContainsFunc(d.beneath(path.Join(dir, folder)), func(file string) bool { return named(file, "*.py") })
		if isSource && !d.has(dir, folder+"/__init__.py") {
			return `PYTHONPATH="$PWD/` + folder + `"`
		}
	}
	return `PYTHONPATH="$PWD"`
}

// place words a folder for a note.
func place(dir string) string {
	if dir == "." {
		return "the top folder"
	}
	return dir + "/"
}
