package main

import (
	"strings"
	"testing"
)

// shellRunner runs each tests/*.sh, which exits 77 to be skipped, and writes JUnit XML. It adds a line to out/ran
// that tells which files it saw.
const shellRunner = `echo "$(cat src/round.txt):$(ls tests | tr -d '\n')" >> "$1/out/ran"
failed=0; echo '<testsuite>' > "$RUNAGENT_REPORT"
for test in tests/*.sh; do
	name=$(sh "$test"); case $? in 0) result= ;; 77) result='<skipped/>' ;; *) result='<failure>it is wrong</failure>'; failed=1 ;; esac
	echo "<testcase name=\"${name:-$test}\">$result</testcase>" >> "$RUNAGENT_REPORT"
done
echo '</testsuite>' >> "$RUNAGENT_REPORT"; exit $failed
`

// withTests gives engine a test that passes, more if a script adds them, and a standing criterion with a report.
func withTests(t *testing.T, script string) *lead {
	t.Helper()
	l := newLead(t)
	l.Write("engine/run.sh", shellRunner)
	l.Write("engine/tests/half.sh", "grep -q half src/round.txt\n")
	l.Sh(`echo "criteria: [{id: suite, text: It passes., repo: engine, report: junit, run: sh run.sh $1}]" >> campaign/campaign.yaml
		cd ../engine; `+script+`
		git add -A; git commit -qm Tests`, l.Work)
	return l
}

// works has the worker of a new contract, which has these further keys, run a script.
func (l *lead) works(id, keys, script string) {
	l.Helper()
	l.accept("{id: " + id + ", goal: Round., write: {engine: ['**']}, " + keys + "}")
	l.Write("agents/worker.sh", script+"\nrunagent checkpoint --summary Done.\n")
	l.Run("launch", "--role", "worker", "--contract", id)
}

// ran wants the runs of the tests since it was last called.
func (l *lead) ran(want ...string) {
	l.Helper()
	if got := l.Sh(`touch ../out/ran; cat ../out/ran; rm ../out/ran`); got != strings.Join(want, "\n") {
		l.Errorf("the tests ran as:\n%s\nwant:\n%s", got, strings.Join(want, "\n"))
	}
}

const fixRounding = "echo half even > src/round.txt\n"

func TestBaselineRunsOnceForAllContracts(t *testing.T) {
	t.Parallel()
	l := withTests(t, "")
	l.works("a", "", fixRounding+"echo 'grep -q even src/round.txt' > tests/even.sh")
	l.works("b", "", "echo more >> README.md")
	l.ran()
	l.Run("check", "a")
	l.ran("half even:even.shhalf.sh", "half up:half.sh", "half even:half.sh")
	l.Run("check", "b")
	l.ran("half up:half.sh")
	l.recorded("record", "contracts/b", "baseline-result")
	l.is("b", "evidence.#", "1", "baseline_results.0.log", "b.b1", "baseline_results.0.tests.passed", "1")

	// What a's check passed on is the tip that b lands on, so that needs no run of its own.
	l.Run("drive", "--jobs", "1")
	l.ran("half even:even.shhalf.sh")
	l.is("b", "state", "promoted")
	l.Run("verify-evidence")
}

// The example that `init` writes gives a fix the standing criterion's command again, with `fails_before`.
func TestCriteriaWithOneCommandShareTheirFurtherRuns(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := withTests(t, "")
	l.works("a", "criteria: [{id: own, text: It is even., report: junit, fails_before: true, run: sh run.sh "+l.Work+"}]",
		fixRounding+"echo 'grep -q even src/round.txt' > tests/even.sh")
	l.Run("check", "a")
	l.ran("half even:even.shhalf.sh", "half even:even.shhalf.sh", "half up:half.sh", "half even:half.sh", "half up:even.shhalf.sh")
	l.is("a", "baseline_results.#.criterion", `["own","suite","own"]`, "evidence.#.comparison.old_tests.passed", "[true,true]")

	// Both are refused, and each log says why.
	l.Write("agents/worker.sh", "echo even > src/round.txt; echo true > tests/half.sh; runagent checkpoint --summary Done.\n")
	l.Run("launch", "--role", "worker", "--contract", "a")
	l.refuses("check a", "criterion own passes only with", "criterion suite passes only with")
	for _, log := range []string{"a.c3", "a.c4"} {
		l.Holds(l.Sh("runagent logs "+log), "with the tests as the baseline has them", "it is wrong")
	}
	l.Holds(l.Sh("runagent drive 2>&1 || true"), "to allow it, run `runagent contract amend a --edits-tests`")
}

func TestFailureIsShownWithoutGosEvents(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.works("a", "criteria: [{id: own, text: It passes., report: go, run: cat events; false}]", `cat > events <<'END'
a warning from vet
{"Action":"run","Package":"p","Test":"TestHalf"}
{"Action":"output","Package":"p","Test":"TestHalf","Output":"got 3, want 2\n"}
{"Action":"fail","Package":"p","Test":"TestHalf"}
{"Action":"fail","Package":"p"}
END`)
	for _, command := range []string{"runagent check a 2>&1 || true", "runagent launch --role worker --contract a --dry-run"} {
		l.Holds(l.Sh(command), "a warning from vet", "got 3, want 2", `!"Action"`)
	}
	l.Holds(l.Sh("runagent logs a.c1"), `"Action"`)
}

func TestDriveNamesTheProtectedFileAndStatusAnOutdatedRejection(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.works("a", "protect: {engine: [README.md]}, criteria: [{id: own, text: It is even.}]", fixRounding)
	l.Run("verdict", "reject", "--contract", "a", "--reason", "Say more.", "--finding", "engine/src/round.txt:1:Of what?")
	l.Holds(l.Sh("runagent status a"), "said reject", "!before the files changed")
	l.Write("agents/worker.sh", "echo more | tee -a README.md >> src/round.txt; runagent checkpoint --summary Done.\n")
	l.Holds(l.Sh("runagent drive 2>&1 || true"), "; the files: engine/README.md")
	l.Holds(l.Sh("runagent status a"), "before the files changed: Say more.")
}

func TestBaselineRunsAgainOnOtherTerms(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := withTests(t, "")
	l.works("a", "", fixRounding)
	l.Run("check", "a")
	l.ran("half even:half.sh", "half up:half.sh")
	for _, change := range []string{
		`echo 'env: [MODE=fast]' >> campaign/campaign.yaml`,
		`sed -i 's|engine: ../engine}|engine: {path: ../engine, setup: "true"}}|' campaign/campaign.yaml`,
		`sed -i 's|goal:|inputs: [verify/corpus.csv], goal:|' ../contract.yaml; runagent contract amend ../contract.yaml`,
		`for file in campaign/runtime/baselines/*; do echo damaged > $file; done`,
	} {
		l.Sh(change)
		l.Run("check", "a")
		l.ran("half even:half.sh", "half up:half.sh")
		l.Run("check", "a")
		l.ran("half even:half.sh")
	}
}

func TestOldTestsJudgeUntilTheLeadSaysOtherwise(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := withTests(t, `echo 'grep -q up src/round.txt' > tests/up.sh; echo 'echo at-$(date +%N)' > tests/clock.sh`)
	l.works("a", "", fixRounding+"echo 'grep -q even src/round.txt' > tests/up.sh")
	l.refuses("check a", `"tests-weakened"`, `\"tests/up.sh\" did not pass`, "raise a surprise", "!at-")
	l.Holds(l.Sh("runagent logs a.c1"), "with the tests as the baseline has them", "it is wrong")
	l.is("a", "step.action", "work")

	l.Run("contract", "amend", "a", "--edits-tests")
	l.Run("drive")
	l.is("a", "state", "promoted", "runs.#.role", `["worker","reviewer"]`, "evidence.0.comparison.varying.count", "1")
	l.Holds(l.Sh("cat ../out/reviewer.prompt"), `do not pass as the baseline has them (1): "tests/up.sh"`, "differ between two runs")
}

// The same files that passed beside one baseline must not pass unchecked beside another.
func TestRebaseBringsTheNewBaselinesTests(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := withTests(t, "")
	l.works("a", "", fixRounding)
	l.Run("check", "a")
	l.Sh(`cd ../engine; echo 'grep -q up src/round.txt' > tests/up.sh; git add -A; git commit -qm Up`)
	l.Run("rebase", "a")
	l.Write("agents/worker.sh", "rm tests/up.sh; runagent checkpoint --summary Done.\n")
	l.Run("launch", "--role", "worker", "--contract", "a")
	l.Run("launch", "--role", "reviewer", "--contract", "a")
	l.refuses("promote a", `"evidence-missing"`)
	l.refuses("check a", `"tests-weakened"`, "tests/up.sh")
}

// A test that the tip has gained is the yardstick too, though the work never saw it.
func TestTreeThatLandsKeepsTheTipsTests(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := withTests(t, "")
	l.works("a", "", fixRounding)
	l.Run("check", "a")
	l.Run("launch", "--role", "reviewer", "--contract", "a")
	l.Sh(`cd ../engine; echo 'grep -q up src/round.txt || exit 77' > tests/up.sh; git add -A; git commit -qm Up`)
	if next := l.refuses("promote a", `"tests-weakened"`, "on the tip", "tests/up.sh"); next != "runagent rebase a" {
		t.Errorf("next is %q", next)
	}
}

func TestFileInThePlaceOfTheTestsFolder(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := withTests(t, `mkdir -p lib/tests; echo old > lib/tests/data`)
	l.works("a", "", `rm -r lib; ln -s src lib`)
	l.Run("check", "a")
	l.is("a", "evidence.0.comparison.old_tests.passed", "true")
}

func TestFailureThatIsNotTheWorksCostsNoAttempt(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	const own = "criteria: [{id: own, text: It is even., run: grep -q even src/round.txt}]"
	const red = "echo 'grep -q fixed README.md' > tests/red.sh"
	driven := func(l *lead, keys, script string) {
		l.accept("{id: a, goal: Round., write: {engine: ['**']}, " + keys + "}")
		l.Write("agents/worker.sh", script+"\nrunagent checkpoint --summary Done.\n")
		l.Try("drive")
	}
	t.Run("the baseline fails there too", func(t *testing.T) {
		l := withTests(t, red)
		driven(l, own, fixRounding)
		step := l.is("a", "runs.#", "1", "step.needs_person", "true").Get("step.reason")
		l.Holds(step.Get("message").String(), "tests/red.sh", "runagent logs a.b1")
		l.Sh(`runagent logs a.b1; cd ../engine; echo fixed > README.md; git commit -qam Fixed; cd ../research; ` + step.Get("next").String())
		l.Run("drive")
		l.is("a", "state", "promoted", "runs.#.role", `["worker","reviewer"]`)
	})
	t.Run("the work breaks another too", func(t *testing.T) {
		l := withTests(t, red)
		driven(l, own, "echo even $RUNAGENT_RUN > src/round.txt")
		l.is("a", "runs.#", "3")
	})
	t.Run("that failure is the task", func(t *testing.T) {
		l := withTests(t, red)
		driven(l, "", `if [ -e tried ]; then echo fixed > README.md; fi; touch tried`)
		l.is("a", "state", "promoted", "runs.#.role", `["worker","worker","reviewer"]`)
	})
	t.Run("a program is missing", func(t *testing.T) {
		l := withTests(t, "")
		driven(l, "criteria: [{id: lint, text: It is clean., run: no-such-linter src}]", fixRounding)
		l.Holds(l.is("a", "runs.#", "1", "step.needs_person", "true").Get("step.reason.message").String(), "needs the program no-such-linter")
	})
	t.Run("the command never reports", func(t *testing.T) {
		l := withTests(t, "")
		driven(l, "criteria: [{id: quiet, text: It passes., report: junit, run: 'true'}]", fixRounding)
		l.Holds(l.is("a", "runs.#", "1", "step.needs_person", "true").Get("step.reason.message").String(), "Correct its `run` or its `report`")
	})
}

func TestWorkMayMendTheBaselinesSetup(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := withTests(t, "")
	l.works("a", "", fixRounding)
	l.Sh(`sed -i 's|engine: ../engine}|engine: {path: ../engine, setup: grep -q even src/round.txt}}|' campaign/campaign.yaml`)
	l.Try("drive")
	status := l.is("a", "evidence.0.passed", "true", "baseline_results.0.setup_failed", "true", "step.needs_person", "true")
	l.Holds(status.Get("step.reason.message").String(), "`setup` failed there")
	l.Sh(status.Get("step.reason.next").String())
	l.Run("drive")
	l.is("a", "state", "promoted", "runs.#.role", `["worker","reviewer"]`)
}

// A run that was never made neither clears the work nor leaves it without a way on.
func TestSetupThatFailsOnAVariantGoesToAPerson(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	const own = "criteria: [{id: own, text: It is half., run: grep -q half src/round.txt, fails_before: true}]"
	for want, c := range map[string]struct{ keys, setup string }{
		"failed with the baseline's tests": {"", "test -e tests/even.sh || grep -q up src/round.txt"},
		"`fails_before` was not tried":     {own, "test ! -e tests/even.sh || grep -q even src/round.txt"},
	} {
		t.Run(want, func(t *testing.T) {
			l := withTests(t, "")
			l.works("a", c.keys, fixRounding+"echo true > tests/even.sh")
			l.Sh(`sed -i "s#engine: ../engine}#engine: {path: ../engine, setup: $1}}#" campaign/campaign.yaml`, c.setup)
			l.Try("drive")
			step := l.is("a", "runs.#.role", `["worker","reviewer"]`, "step.needs_person", "true").Get("step.reason")
			l.Holds(step.Get("message").String(), want)
			l.Sh(step.Get("next").String())
			l.Run("drive")
			l.is("a", "state", "promoted")
		})
	}
}

func TestIntegratedWorkMayNotDeleteATest(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := withTests(t, "echo false > tests/red.sh")
	l.accept("{id: a, goal: Round., write: {engine: ['**']}}")
	l.Sh(`rm ../engine/tests/red.sh`)
	l.refuses("check a --integrated", `"tests-weakened"`, "tests/red.sh")
}
