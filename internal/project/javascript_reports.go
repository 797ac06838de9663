package project

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/testreport"
)

// reportFile has a default because the runners refuse an empty path. Node cannot sync /dev/null.
const reportFile = `${RUNAGENT_REPORT:-$(mktemp)}`

// reporter is what a test runner needs to write JUnit XML to $RUNAGENT_REPORT. Without env and flags, it has advice.
type reporter struct {
	// env goes before the command that starts the test script, and flags after it.
	env, flags string
	// quiet says that the report takes the place of the usual output.
	quiet  bool
	advice string
}

var (
	// beyondPlainCommands matches what could keep arguments from reaching a script's last command.
	beyondPlainCommands = lazy.Regexp("[|;&<>#`\n]|\\$\\(")
	// wrapper matches a word that may stand before a test runner, and passes the arguments on.
	wrapper = lazy.Regexp(`^(\w+=.*|cross-env|env|npx|c8|nyc|--[\w-]+(=.*)?)$`)
	// mochaOfOneReporter matches a dependency on a Mocha that may refuse a repeated --reporter.
	mochaOfOneReporter = lazy.Regexp(`^[~^=]?6\.[01](\.|$)`)
	// nodeTestFile matches the paths at which the runners look for tests.
	nodeTestFile = lazy.Regexp(`(^|/)((tests?|__tests__|spec)/.*|(.*[._-])?(test|spec)|test-[^/]*)\.[cm]?[jt]sx?$`)
)

// withReport returns the tests that a package's script runs. It is given flags, which may be empty.
func (d *detector) withReport(m nodeManager, root, p nodePackage, script, flags string) Tests {
	command := m.run(script, flags)
	r := d.reporterOf(m, root, p, script, 0)
	switch {
	case r.advice != "":
		return Tests{Test: command, Advice: r.advice}
	case !slices.ContainsFunc(d.beneath(p.dir), nodeTestFile().MatchString):
		return Tests{Test: command, Advice: "once there is a test, " + anyRunnerAdvice}
	}
	command = strings.TrimSpace(r.env + " " + m.run(script, flags+" "+r.flags))
	if r.quiet {
		command = "{ " + command + ` || { cat "${RUNAGENT_REPORT:-/dev/null}"; false; }; }`
	}
	return Tests{Test: command, Report: testreport.JUnit}
}

// reporterOf looks at the last command of a script, which is the one that gets the arguments.
// hops counts the scripts that led to this one.
func (d *detector) reporterOf(m nodeManager, root, p nodePackage, name string, hops int) reporter {
	const mostHops = 4
	unknown := reporter{advice: anyRunnerAdvice}
	script := p.Scripts[name]
	commands := strings.Split(script, "&&")
	last := commands[len(commands)-1]
	words, err := shellquote.Split(last)
	for len(words) > 0 && wrapper().MatchString(words[0]) {
		words = words[1:]
	}
	if err != nil || len(words) == 0 || slices.Contains(words, "--") || hops > mostHops ||
		slices.ContainsFunc(commands, beyondPlainCommands().MatchString) {
		return unknown
	}
	program := path.Base(words[0])
	if at := slices.IndexFunc(words, isInstalledProgram); program == "node" && at > 0 {
		program = strings.TrimSuffix(path.Base(words[at]), ".js")
	}
	switch inner := words[len(words)-1]; {
	case program == m.tool && p.hasScript(inner) && (len(words) == 3 && words[1] == "run" || len(words) == 2 && m.tool != "npm" && inner != "test"):
		r := d.reporterOf(m, root, p, inner, hops+1)
		if r.flags != "" && m.tool == "npm" {
			r.flags = "-- " + r.flags
		}
		if r.flags == "" && strings.Contains(script, "NODE_OPTIONS") {
			return unknown
		}
		return r
	case program == "vitest" && !strings.Contains(last, "--outputFile"):
		return reporter{flags: `--reporter=default --reporter=junit --outputFile.junit="` + reportFile + `"`}
	case program == "jest" || program == "react-scripts" && slices.Contains(words, "test"):
		return jestReporter(root, p, script)
	case (program == "mocha" || program == "_mocha") && !strings.Contains(last, "output="):
		return mochaReporter(root, p, words)
	case (program == "node" || program == "tsx") && (slices.Contains(words, "--test") || d.mentions("node:test", p.dir, inner)):
		return d.nodeReporter(root, p, script)
	}
	return unknown
}

func isInstalledProgram(word string) bool {
	return strings.Contains(word, "node_modules/") && strings.Contains(word, "bin/")
}

// mochaReporter spells --reporter-options in the plural, which is all that Mocha knew before version 6.
func mochaReporter(root, p nodePackage, words []string) reporter {
	version := cmp.Or(p.DevDependencies["mocha"], p.Dependencies["mocha"], root.DevDependencies["mocha"])
	namesReporter := func(word string) bool {
		return word == "--reporter" || strings.HasPrefix(word, "--reporter=") || strings.HasPrefix(word, "-R")
	}
	if mochaOfOneReporter().MatchString(version) && slices.ContainsFunc(words, namesReporter) {
		return reporter{advice: "Mocha 6.0 and 6.1 refuse a second --reporter, so take it out of the script, or update Mocha; then " + anyRunnerAdvice}
	}
	return reporter{flags: `${RUNAGENT_REPORT:+--reporter=xunit --reporter-options "output=$RUNAGENT_REPORT"}`, quiet: true}
}

func jestReporter(root, p nodePackage, script string) reporter {
	// jest-junit writes a test that is still to do as a pass, and only the verbose output tells which it is.
	const flags = "--verbose --reporters=default --reporters=jest-junit"
	junit := nodePackage{Name: "jest-junit"}
	switch {
	case strings.Contains(script, "JEST_JUNIT_OUTPUT"):
		return reporter{advice: anyRunnerAdvice}
	case !p.dependsOn(junit) && !root.dependsOn(junit):
		return reporter{advice: "add jest-junit to devDependencies, run Jest with JEST_JUNIT_OUTPUT_FILE=$RUNAGENT_REPORT and " +
			flags + ", and add `report: junit` to the criterion"}
	}
	// By default jest-junit says nothing of a file that does not load, and names no test after its file.
	env := `JEST_JUNIT_OUTPUT_FILE="` + reportFile + `" JEST_JUNIT_REPORT_TEST_SUITE_ERRORS=true JEST_JUNIT_ADD_FILE_ATTRIBUTE=true`
	return reporter{env: env, flags: flags}
}

// nodeReporter goes through NODE_OPTIONS, because Node takes a flag that follows a file for another file.
// Node pairs reporters and destinations in order, and wants as many of each.
func (d *detector) nodeReporter(root, p nodePackage, script string) reporter {
	own := strings.Count(script, "--test-reporter")
	if own > 1 || own == 1 && strings.Count(script, "--test ") > 1 || strings.Contains(script, "NODE_OPTIONS") ||
		d.mentions("node-options", root.dir, ".npmrc") || d.mentions("node-options", p.dir, ".npmrc") {
		return reporter{advice: anyRunnerAdvice}
	}
	options := `--test-reporter=junit --test-reporter-destination=\"` + reportFile + `\" `
	if own == 0 {
		options += "--test-reporter=spec "
	}
	return reporter{env: `NODE_OPTIONS="$NODE_OPTIONS ` + options + `--test-reporter-destination=stdout"`}
}
