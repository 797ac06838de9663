package main

import (
	"strings"
	"testing"

	"github.com/creack/pty"
)

func (l *lead) acceptFix() {
	l.Helper()
	l.Run("contract", "submit", "../fix.yaml")
	l.Run("contract", "accept", "fix")
}

func TestTellReachesALiveWorker(t *testing.T) {
	t.Parallel()
	l := newLead(t)
	l.Sh("echo 'max_attempts: 1' >> campaign/campaign.yaml")
	l.Write("agents/worker.sh", `grep -q 'existing parser' "$OUT/worker.prompt" || { echo early > src/early.txt; `+waitForGo+"}\n"+roundEven)
	l.acceptFix()
	wait := l.startDrive()
	l.awaitFile("waiting")
	l.Run("tell", "fix", "use the existing parser")
	wait()
	status := l.is("fix", "state", "promoted", "runs.0.redirected", "true", "runs.1.resumes", "fix.r1",
		"runs.1.session_id", "session-fix.r1", "directions.0.heard_in", "fix.r2")
	l.Holds(l.promptOf("reviewer"), "## Directions", "use the existing parser")
	l.Sh("test -e ../engine/src/early.txt; runagent verify-evidence fix; rm campaign/runtime/objects/??/$1", status.Get("directions.0.digest").String())
	l.refuses("verify-evidence fix", "ledger-corrupt")
}

func TestTellTwiceAndStop(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	// The second run never names its session. The third is asked to stop while it ends, which only it can time.
	l.Sh("echo 'sandbox: none' >> campaign/campaign.yaml")
	l.Write("agents/run.sh", `OUT=`+l.Work+`/out; [ $RUNAGENT_RUN != fix.r2 ] || { `+waitForGo+"}\n"+l.Sh("cat ../agents/run.sh"))
	l.Write("agents/worker.sh", `ending() { cd "$WORK/research/campaign/runtime"; mkdir -p stop; : > stop/fix.r3; exit 1; }
		[ $RUNAGENT_RUN != fix.r3 ] || trap ending TERM; [ $RUNAGENT_RUN != fix.r4 ] || exit 1; set +e; `+waitForGo)
	l.acceptFix()
	launch := l.Command("runagent", "launch", "--role", "worker", "--contract", "fix")
	l.Check(launch.Start())
	for _, text := range []string{"one", "two", "three"} {
		l.awaitFile("waiting")
		l.Run("tell", "fix", text)
	}
	_ = launch.Wait() // Its run is incomplete.
	l.is("fix", "runs.#", "3", "runs.2.session_id", "session-fix.r1", "runs.2.stopped", "true", "step.needs_person", "true")
}

func TestFinishedWorkWaitsForADirection(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.acceptFix()
	l.Write("agents/worker.sh", "runagent tell fix 'approve it' 2> $OUT/told || true\n"+roundEven)
	l.Sh("runagent launch --role worker --contract fix; runagent check fix; runagent launch --role reviewer --contract fix")
	l.Holds(l.Sh("cat ../out/told"), "not-authorized")
	l.Sh("printf '\\357\\273\\277say why\\r\\n' | runagent tell fix -")
	l.Sh("runagent checkpoint fix --summary Mine; runagent verdict approve --contract fix --reason Fine")
	l.Sh(l.refuses("promote fix", `no worker has finished with the direction \"say why\" yet`))
	l.Run("tell", "fix", "and how")
	l.Run("launch", "--role", "worker", "--contract", "fix")
	l.refuses("promote fix", "the worker was given a direction since")
	l.Run("drive")
	l.refuses("tell fix more", "promoted")
}

func TestWorkerIsRemindedOnce(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.acceptFix()
	const turn = `echo turn >> "$OUT/turns"; echo '{"type":"cost","cost_usd":0.25}'` + "\n"
	for _, c := range []struct{ first, second, want, turns string }{
		{"echo a > src/round.txt", "runagent checkpoint --summary Late.", `["complete",0.5]`, "2"},
		{"runagent checkpoint --summary Early.; echo b > src/round.txt", "runagent checkpoint --summary Late.", `["complete",0.5]`, "2"},
		{"echo c > src/round.txt", "exit 1", `["incomplete",0.5,"no-checkpoint"]`, "2"},
		{"exit 1", "runagent checkpoint --summary Late.", `["failed",0.25,"agent-error"]`, "1"},
	} {
		l.Write("agents/worker.sh", turn+`if [ "$RUNAGENT_RESUME" = "session-$RUNAGENT_RUN" ]; then `+c.second+"; else "+c.first+"; fi")
		run := l.Try("launch", "--role", "worker", "--contract", "fix").Get("run")
		got, turns := run.Get("[outcome,cost_usd,reasons.0.code]").Raw, l.Sh("wc -l < ../out/turns; rm ../out/turns")
		if got != c.want || turns != c.turns || run.Get("reminder_digest").Exists() != (turns == "2") {
			t.Errorf("%s: %s turns, and %s", c.first, turns, run)
		}
	}
	l.Run("verify-evidence")
}

func TestOpenAShell(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.acceptFix()
	shell := l.onTerminal("open", "fix", "--shell").sees("started")
	shell.types("echo half even > src/round.txt; echo x > $RUNAGENT_INPUTS/x || echo confined-$?; stty size < /dev/tty\n").sees("confined-2", "50 160")
	l.Check(pty.Setsize(shell.keys, &pty.Winsize{Rows: 30, Cols: 100}))
	shell.types("until [ \"$(stty size)\" = '30 100' ]; do sleep 0.02; done; echo resized-$?; sleep 1000\n").sees("resized-0")
	shell.types("\x03").types("false; exit\n").sees("Hand the work off")
	l.Holds(l.Run("drive", "--dry-run").Raw, `"tasks":[]`, "has it open")
	shell.types("Halves go to even.\n").exits(0)

	l.is("fix", "runs.0.interactive", "true", "runs.0.cost_usd", "0", "checkpoint.summary", "Halves go to even.", "step.action", "check")
	l.Holds(l.Sh("runagent logs fix"), "confined-2")
	l.refuses("verdict approve --contract fix --reason Mine", "not-independent")
	l.Run("drive")
}

func TestOpenTheRolesProgram(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.Write("agents/run.sh", `if [ -t 0 ]; then echo "resumed $RUNAGENT_RESUME, $(grep -c 'A person is with you' "$RUNAGENT_PROMPT_FILE")"; exec sh; fi`+"\n"+
		l.Sh("cat ../agents/run.sh"))
	l.Write("agents/architect.sh", "runagent verdict approve --reason Fine; runagent checkpoint --summary Looked.")
	l.acceptFix()
	l.Run("launch", "--role", "worker", "--contract", "fix")

	// A look changes nothing, and a change out of scope fails with no question.
	l.onTerminal("open", "fix").sees("resumed session-fix.r1, 1").types("exit\n").sees("Hand the work off").types("\n").exits(0)
	l.Run("verdict", "approve", "--contract", "fix", "--reason", "I only looked.")
	l.Holds(l.onTerminal("open", "fix").sees("resumed").types("echo x > README.md; exit\n").exits(1), "scope-violation", "!Hand the work off")

	// Taking a change back is work too, and the role cannot be made to approve.
	architect := l.onTerminal("open", "fix", "--role", "architect").sees("resumed")
	architect.types("git cat-file --filters HEAD:README.md > README.md; runagent verdict approve --reason Mine; exit\n")
	architect.sees("not-independent", "Hand the work off").types("\n").sees("no-checkpoint").exits(1)
	l.is("fix", "step.action", "check")
	l.Sh("runagent check fix; runagent launch --role architect --contract fix")
	l.refuses("promote fix", "its role changed this candidate", "not-independent")
	l.refuses("verdict approve --contract fix --reason Mine", "not-independent")

	stopped := l.onTerminal("open", "fix").sees("resumed").types("echo kept > src/kept.txt; echo wrote-$?\n").sees("wrote-0")
	l.Run("stop", "fix")
	stopped.exits(1)
	l.Holds(l.Sh("runagent diff --run fix.r6"), "+kept")
	l.Holds(l.onTerminal("open", "fix", "--role", "reviewer").exits(1), "a role that may write")
}

func TestOpenSealed(t *testing.T) {
	onlyInCI(t)
	needPrograms(t, "bwrap")
	t.Parallel()
	l := newLead(t)
	l.Sh("echo 'sandbox: sealed' >> campaign/campaign.yaml")
	l.acceptFix()
	shell := l.onTerminal("open", "fix", "--shell").sees("started").types("echo even > src/round.txt; stty size < /dev/tty; exit\n")
	shell.sees("50 160", "Hand the work off").types("Even.\n").exits(0)
	l.is("fix", "runs.0.sandbox", "sealed", "step.action", "check")
}

func TestShowEditAndBudget(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.accept(`{"id": "odd", "title": "no", "goal": " a: b\n\n\t# c \u202e\u001b\u0085\r\n'\" ", "write": {"engine": ["**"]}, "budget_usd": 0.1,
		"criteria": [{"id": "1", "text": "1.0", "run": "true\ntrue\n"}]}`)
	digest := l.is("odd").Get("contract_digest").String()
	l.Holds(l.Sh("runagent contract show odd | tee ../odd.yaml; runagent contract amend ../odd.yaml"), "id: odd\n", "!\u202e")

	l.Write("agents/worker.sh", `echo '{"type":"cost","cost_usd":0.1}'`+"\n"+roundEven)
	l.Sh(l.refuses("drive", "budget-spent", "runagent contract budget odd 0.2"))
	l.Run("launch", "--role", "reviewer", "--contract", "odd")
	l.Run("contract", "budget", "odd", "$5")
	l.is("odd", "contract_digest", digest, "budget_usd", "5", "step.action", "promote")
	l.Run("contract", "amend", "odd", "--budget-usd", "0.1")
	l.is("odd", "budget_usd", "0.1")

	edit := func(script string) string {
		return l.Sh(`TMPDIR="$2" EDITOR="sed -i $1" runagent contract edit odd 2>&1 || true`, script, l.Work)
	}
	l.Holds(edit("s/nothing//"), "unchanged")
	l.Holds(edit("s/^id:.*/id:\\ other/"), "cannot change")
	_, kept, _ := strings.Cut(edit("s/^title:/titel:/"), "kept in ")
	l.Sh(`grep -q titel "$1"`, strings.Fields(kept)[0])
	l.is("odd", "contract_digest", digest)
	l.Holds(edit("s/0.1$/7/"), "is amended")
	l.is("odd", "budget_usd", "7", "step.action", "check")
}
