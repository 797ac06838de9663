package project

import (
	"maps"
	"testing"
)

func TestDetectPython(t *testing.T) {
	const (
		inVenv   = ". .venv/bin/activate && "
		onPath   = `. .venv/bin/activate && export PYTHONPATH="$PWD" && `
		testCase = "import unittest\nclass TestA(unittest.TestCase): pass"
		poetry   = "set -e\nunset VIRTUAL_ENV CONDA_PREFIX\nPOETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry install"
	)
	pip := func(arguments string) string {
		return "set -e\nVENV\npython -m pip -V || python -m ensurepip || true\n" +
			"if python -m pip index versions pip --retries 0 >/dev/null 2>&1; then python -m pip install -q " + arguments + "; fi"
	}
	// with returns a project of those files, whose one test is a plain function unless they replace it.
	with := func(others committed) committed {
		files := committed{"tests/test_a.py": "def test_a(): pass", ".gitignore": "*.py[cod]"}
		maps.Copy(files, others)
		return files
	}
	checkDetections(t, []detection{
		{name: "src layout with an extra",
			files: with(committed{"pyproject.toml": "\ufeff[project.optional-dependencies]\r\ndev = []\r\ntest = ['pytest']\r\n", "src/a/__init__.py": ""}),
			setup: pip("-e '.[test]' pytest"), tests: `. .venv/bin/activate && export PYTHONPATH="$PWD/src" && ` + pytest, report: "junit"},
		{name: "dependency group",
			files: with(committed{"pyproject.toml": "[project]\n[dependency-groups]\ndev = [{include-group = 'x'}]", ".gitignore": ""}),
			setup: pip("'pip>=25.1'; python -m pip install -q -e . --group dev pytest"), tests: onPath + pytest, report: "junit", exclude: "**/__pycache__"},
		{name: "setup.py", files: with(committed{"setup.py": `setup(extras_require={"testing": ["pytest"]})`}),
			setup: pip("-e '.[testing]' pytest"), tests: onPath + pytest, report: "junit"},
		{name: "an application",
			files: with(committed{"pyproject.toml": "[project]", "requirements.txt": "", "requirements-dev.txt": "", "requirements-docs.txt": ""}),
			setup: pip("-r requirements-dev.txt -r requirements.txt pytest"), tests: onPath + pytest, report: "junit"},
		{name: "unittest", files: with(committed{"requirements.txt": "", "tests/test_a.py": testCase}),
			setup: pip("-r requirements.txt pytest"), tests: onPath + pytest + likeUnittest + " tests", report: "junit"},
		{name: "unittest and no pytest", files: with(committed{"requirements.txt": "", "tests/test_a.py": testCase}), missing: "pytest", advice: "install pytest",
			setup: pip("-r requirements.txt"), tests: onPath + "python -m unittest discover -s tests"},
		{name: "unittest in a package, and nothing to install",
			files: with(committed{"setup.cfg": "[flake8]", "tests/test_a.py": testCase, "tests/__init__.py": "def load_tests(): pass"}),
			setup: "set -e\nVENV", tests: onPath + "python -m unittest discover"},
		{name: "Django", files: committed{"requirements.txt": "", "manage.py": "", "a/tests.py": testCase, ".gitignore": "__pycache__/"},
			setup: pip("-r requirements.txt"), tests: onPath + "python manage.py test"},
		{name: "no tests", files: committed{"pyproject.toml": "[project]", "a.py": ""}, note: "has no tests"},
		{name: "malformed", files: with(committed{"pyproject.toml": "[project"}), note: "pyproject.toml cannot be read (toml"},
		{name: "wrong type", files: with(committed{"pyproject.toml": "project = 3"}), note: "pyproject.toml cannot be read (toml"},

		{name: "uv", files: with(committed{"pyproject.toml": "[project]\n[dependency-groups]\ndev = ['pytest>=8']", "uv.lock": ""}),
			setup: "uv sync --locked --group dev", tests: inVenv + pytest, report: "junit"},
		{name: "uv with no lock", files: with(committed{"pyproject.toml": "[project]\n[tool.uv]\npackage = true"}),
			setup: "set -e\nuv sync\nuv pip install --python .venv pytest", tests: inVenv + pytest, report: "junit", exclude: "uv.lock"},
		{name: "uv workspace",
			files: with(committed{
				"pyproject.toml": "[project.optional-dependencies]\ntest = ['pytest']\n[tool.uv.workspace]\nmembers = ['p/*']", "uv.lock": "",
				"p/a/pyproject.toml": "", "p/a/test_a.py": "", "p/b/pyproject.toml": "",
			}),
			setup: "uv sync --locked --all-packages --extra test", report: "junit",
			tests: inVenv + runAll("junit", testRun{"p/a", pytest + ` --junit-prefix="$d"`}, testRun{".", pytest + " --ignore=p/a"})},
		{name: "Poetry", files: with(committed{"pyproject.toml": "[tool.poetry.group.test.dependencies]\npytest = {version = '*'}", "poetry.lock": ""}),
			setup: poetry + " --with test", tests: inVenv + pytest, report: "junit"},
		{name: "Poetry with no lock", files: with(committed{"pyproject.toml": "[tool.poetry]"}),
			setup: poetry + "\n.venv/bin/python -m pip install -q pytest", tests: inVenv + pytest, report: "junit", exclude: "poetry.lock"},
	})
}
