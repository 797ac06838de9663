package project

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// DefaultTests are globs, as a contract writes them, of the usual tests and test runners' configuration.
var DefaultTests = strings.Fields(`
	**/test **/tests **/testdata **/__tests__ **/__mocks__ **/__snapshots__ **/fixtures **/e2e **/cypress spec benches
	**/*_test.* **/*_spec.* **/*.test.* **/*.spec.* **/test_*.* **/test.* **/tests.* **/*_tests.* **/*-tests.* **/*.test-d.*
	**/conftest.py **/sitecustomize.py **/usercustomize.py pytest.py **/pytest.ini **/.pytest.ini **/pytest.toml **/tox.ini **/noxfile.py **/.coveragerc
	**/jest.*.* **/vitest.*.* **/playwright.config.* **/cypress.config.* **/karma.conf.* **/ava.config.* **/.mocharc.* **/.c8rc* **/.nycrc*
	**/setupTests.* .config/nextest.toml **/.rspec **/phpunit.xml*`)

// TestGlobs returns a repository's globs from the campaign's `tests`, or else [DefaultTests].
func TestGlobs(tests map[string][]string, repo string) []string {
	if globs, given := tests[repo]; given {
		return globs
	}
	return DefaultTests
}

// installFiles are the names of the files that package managers install from.
var installFiles = strings.Fields(`
	*.lock *.lockb *-lock.* *.lockfile package.json npm-shrinkwrap.json pnpm-workspace.yaml .npmrc .yarnrc* .pnpmfile.* *.patch *.prisma
	binding.gyp pyproject.toml setup.py setup.cfg requirements*.txt *requirements.txt requirements*.in constraints*.txt Pipfile uv.toml environment.y*ml
	go.mod go.sum go.work go.work.sum Cargo.toml rust-toolchain* Gemfile *.gemspec composer.json mix.exs pom.xml *.gradle *.gradle.kts *.csproj
	.nvmrc .node-version .python-version .tool-versions mise.toml .gitmodules campaign.y*ml campaign.json`)

// buildFiles are the names of the other files that say how a project is built.
var buildFiles = strings.Fields(`.* Makefile GNUmakefile makefile *.mk [jJ]ustfile Taskfile.* CMakeLists.txt meson.build gradlew mvnw
	build.rs MANIFEST.in VERSION *.config.* tsconfig*.json jsconfig.json *.toml *.ini *.cfg turbo.json nx.json lerna.json`)

// codeFiles are the names of files in the usual programming languages.
var codeFiles = []string{"*.{go,py,pyx,rs,js,mjs,cjs,jsx,ts,mts,cts,tsx,vue,svelte,c,h,cc,cpp,hpp,java,kt,scala,cs,rb,php,swift,ex,erl,hs,lua,pl,zig,dart}"}

func hasName(patterns []string, file string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, path.Base(file)) })
}

func isInstallFile(file string) bool {
	return hasName(installFiles, file) || path.Base(path.Dir(file)) == "requirements"
}

// IsConfiguration reports whether a file says how the project is installed or built, and is not its source.
func IsConfiguration(file string) bool {
	return isInstallFile(file) || hasName(buildFiles, file) || strings.HasPrefix(file, ".") || strings.HasPrefix(file, "campaign/")
}

// IsCode reports whether a file is in one of the usual programming languages.
func IsCode(file string) bool { return hasName(codeFiles, file) }

// runnerFiles are the names of files that a test runner loads of itself, or that stand in for it.
var runnerFiles = strings.Fields(`
	conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini noxfile.py .coveragerc
	pytest.py unittest.py sitecustomize.py usercustomize.py *.pth entry_points.txt
	jest.*.* vitest.*.* playwright.config.* cypress.config.* karma.conf.* ava.config.* .mocharc.* .c8rc* .nycrc* setupTests.* node.config.json
	nextest.toml .rspec phpunit.xml* go.env`)

func hasPath(patterns []string, file string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, file) })
}

// IsTestConfiguration reports whether a file decides how tests are found, run or reported.
func IsTestConfiguration(file string) bool {
	return hasName(runnerFiles, file) || hasPath([]string{"**/.cargo/config{,.toml}", "{,src/}{pytest,_pytest,unittest}/*.py"}, file)
}

var ciFiles = strings.Fields(`.github/{workflows,actions}/** .{gitea,forgejo}/workflows/** .{circleci,buildkite,woodpecker,gitlab,ci,husky}/** ci/**
	.{gitlab-ci,travis,drone,woodpecker,cirrus,pre-commit-config}.y*ml {azure,bitbucket}-pipelines.y*ml {,.}{appveyor,lefthook,codecov}.y*ml **/Jenkinsfile`)

// IsCI reports whether a file says what a CI service or a commit hook runs.
func IsCI(file string) bool { return hasPath(ciFiles, file) }

// IsDependencies reports whether a package manager installs from a file, or it is part of a vendored package.
func IsDependencies(file string) bool {
	return isInstallFile(file) || hasPath([]string{"vendor/**", "**/node_modules/**"}, file)
}

// IsLockFile reports whether a file is one that a package manager writes.
func IsLockFile(file string) bool {
	return hasName([]string{"*.{lock,lockb,lockfile}", "*-lock.{json,yaml}", "npm-shrinkwrap.json", "go.sum", "go.work.sum"}, file)
}

// IsBuildFile reports whether a file's name is that of a build tool's or a linter's configuration.
func IsBuildFile(file string) bool { return hasName(buildFiles, file) }
