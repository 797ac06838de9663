package project

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/glob"
)

// committed is a repository's files: content by path.
type committed map[string]string

func (files committed) tree() Tree {
	return Tree{Paths: slices.Sorted(maps.Keys(files)), Read: func(name string) (string, error) { return files[name], nil }}
}

// detection is a repository and what must be found in it.
type detection struct {
	name    string
	files   committed
	missing string // a program that is not on PATH
	// setup is the whole script, and tests has one command on a line. In setup, VENV stands for borrowingVenv.
	setup, tests, exclude string
	note                  string // a part of the notes; "" wants none
	serial                bool
	// report lists the criteria's, and advice is a part of what is said of them.
	report, advice string
}

func checkDetections(t *testing.T, table []detection) {
	t.Helper()
	for _, want := range table {
		t.Run(want.name, func(t *testing.T) {
			survey := Detect(want.files.tree(), func(program string) bool { return program != want.missing })
			var tests, reports, advice []string
			for _, criterion := range (Config{Repos: []Repo{{Survey: survey}}}).Criteria() {
				tests = append(tests, criterion.Run)
				reports = append(reports, string(criterion.Report))
				advice = append(advice, criterion.Advice)
				if criterion.Report == "" && criterion.Advice == "" {
					t.Errorf("%s has no report, and no word on how to get one", criterion.Run)
				}
			}
			equal := func(what, got, want string) {
				t.Helper()
				if got != want {
					t.Errorf("%s:\n got %s\nwant %s", what, got, want)
				}
			}
			equal("setup", survey.Setup(), strings.Replace(want.setup, "VENV", strings.Join(borrowingVenv, "\n"), 1))
			equal("tests", strings.Join(tests, "\n"), want.tests)
			equal("report", strings.TrimSpace(strings.Join(reports, " ")), want.report)
			if said := strings.Join(advice, "\n"); !strings.Contains(said, want.advice) {
				equal("advice", said, want.advice)
			}
			equal("exclude", strings.Join(survey.Exclude, " "), want.exclude)
			equal("serial", fmt.Sprint(survey.Serial), fmt.Sprint(want.serial))
			if notes := strings.Join(survey.Notes, "\n"); want.note == "" || !strings.Contains(notes, want.note) {
				equal("notes", notes, want.note)
			}
			for _, written := range survey.Exclude {
				if err := glob.Check(written); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestDetectGo(t *testing.T) {
	const test = "package a\r\nfunc TestA(t *testing.T) {}"
	checkDetections(t, []detection{
		{name: "module", files: committed{"go.mod": "", "a_test.go": test}, tests: "go test -json -count=1 ./...", report: "go"},
		{name: "no test yet", files: committed{"go.mod": "", "a_test.go": "func TestMain(m *testing.M) {}", "testdata/b_test.go": test},
			tests: "go test -count=1 ./...", advice: "once there is a test"},
		{name: "no package", files: committed{"go.mod": "", "tools/tools.go": ""}},
		{name: "in a subfolder", files: committed{"my api/go.mod": "", "my api/a/a.go": ""}, tests: "cd 'my api' && go test -count=1 ./..."},
		{name: "nested modules",
			files: committed{
				"go.mod": "", "a.go": "", "sdk/go.mod": "", "sdk/x/x_test.go": test, "hack/go.mod": "", "hack/pins.go": "",
				"testdata/m/go.mod": "", "testdata/m/m_test.go": "",
			},
			tests: `(s=0; for d in . sdk; do (cd "$d" && go test -json -count=1 ./...) || s=1; done; exit $s)`, report: "go"},
		{name: "workspace", files: committed{"go.work": "", "a/go.mod": "", "a/a_test.go": test, "b/go.mod": ""},
			tests: `go test -json -count=1 $(go list -m -f '{{.Path}}/...')`, report: "go", exclude: "go.work.sum"},
		{name: "not installed", files: committed{"go.mod": "", "a.go": ""}, missing: "go", tests: "go test -count=1 ./...", note: "go is not on PATH"},
	})
}

func TestDetectRust(t *testing.T) {
	checkDetections(t, []detection{
		{name: "workspace", files: committed{"Cargo.toml": "[workspace]", "Cargo.lock": "", "a/Cargo.toml": "", ".gitignore": "\ufeff/target\r\n"},
			tests: "cargo test --workspace --no-fail-fast --locked"},
		{name: "with a test", files: committed{"Cargo.toml": "", ".gitignore": "target\nCargo.lock", "src/lib.rs": "mod t {\n  #[tokio::test]"},
			tests: "cargo test --workspace --no-fail-fast", report: "cargo"},
		{name: "nothing locked or ignored", files: committed{"c[1]/Cargo.toml": ""},
			tests: `cd c\[1] && cargo test --workspace --no-fail-fast`, exclude: `c\[1\]/Cargo.lock c\[1\]/target`},
		{name: "target is source", files: committed{"Cargo.toml": "", "Cargo.lock": "", "target/arm.json": ""}, tests: "cargo test --workspace --no-fail-fast --locked"},
		{name: "malformed", files: committed{"Cargo.toml": "[workspace", "a/Cargo.toml": ""}, note: "Cargo.toml cannot be read"},
	})
}

func TestDetectSeveral(t *testing.T) {
	const tested = `{"scripts": {"test": "jest"}}`
	many := committed{".gitignore": "target\nCargo.lock"}
	var first []string
	for i := range maxProjects + 1 {
		many[fmt.Sprintf("c%d/Cargo.toml", i)] = ""
		first = append(first, fmt.Sprintf("cd c%d && cargo test --workspace --no-fail-fast", i))
	}
	checkDetections(t, []detection{
		{name: "nothing", files: committed{"README.md": "", "examples/a/package.json": tested, "docs/requirements.txt": "", "-x/Cargo.toml": ""}},
		{name: "Go and npm at the top", files: committed{"go.mod": "", "a.go": "", "package.json": tested, "package-lock.json": ""},
			setup: "npm ci", tests: "go test -count=1 ./...\nCI=true npm test", exclude: "node_modules"},
		{name: "only in subfolders",
			files: committed{
				"pyproject.toml": "[tool.ruff]", ".gitignore": "*.pyc", "web/package.json": tested, "web/package-lock.json": "",
				"backend/pyproject.toml": "[project]", "backend/uv.lock": "", "backend/test_a.py": "def test_a(): pass",
			},
			setup: "set -e\n(cd web; npm ci)\n(cd backend; uv sync --locked\n  uv pip install --python .venv pytest)",
			tests: "cd web && CI=true npm test\ncd backend && . .venv/bin/activate && " + pytest, report: "junit",
			exclude: "web/node_modules"},
		{name: "too many", files: many, tests: strings.Join(first[:maxProjects], "\n"), note: "Only 8 of its 9"},
	})
}

func TestConventional(t *testing.T) {
	for _, test := range []struct {
		files    committed
		messages string
		want     bool
	}{
		{nil, "feat(ui)!: a|Merge branch 'x'|fix: b\n\nWhy.|Initial commit", true},
		{nil, "fix: b", false},
		{nil, "fix: a|docs: b|net/http: c|cmd/go: d", false},
		{committed{".commitlintrc.json": ""}, "Start", true},
		{committed{"package.json": `{"commitlint": {"extends": ["@commitlint/config-conventional"]}}`}, "Start", true},
		{committed{"examples/commitlint.config.js": ""}, "Start", false},
	} {
		if got := Conventional(test.files.tree(), strings.Split(test.messages, "|")); got != test.want {
			t.Errorf("%v with %q: got %v", test.files, test.messages, got)
		}
	}
}

func FuzzDetect(f *testing.F) {
	f.Add("web", `{"workspaces": {"packages": ["*"]}, "exports": {".": ["./dist/a.js"]}, "scripts": {"test": "jest --watch"}}`)
	f.Add("a b", "[project]\n[dependency-groups]\ntest = [{include-group = 'x'}]\n[tool.uv.workspace]\nmembers = ['*']")
	f.Fuzz(func(t *testing.T, dir, manifest string) {
		if slices.ContainsFunc(strings.Split(dir, "/"), func(name string) bool { return name == "" || name == "." || name == ".." }) {
			return // Git holds no such path.
		}
		files := committed{}
		for _, name := range []string{"package.json", "pyproject.toml", "Cargo.toml", ".gitignore", "test_a.py", "m/package.json", "m/pyproject.toml"} {
			files[dir+"/"+name] = manifest
		}
		readBack(t, Config{Repos: []Repo{{Name: "app", Path: ".", Survey: Detect(files.tree(), func(string) bool { return true })}}})
	})
}
