package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// crowd is a kind of work on which contracts meet, and the agent runs that n of them may take.
type crowd struct {
	name, merge string
	// edit is the worker's change to src/shared.txt, where $N is the contract's number.
	edit string
	runs func(n int) int
}

const ownLine = `sed -i "s/^line ${N}0$/work $N/" src/shared.txt`

var crowds = []crowd{
	{"distant-lines", "lines", ownLine, func(n int) int { return 2 * n }},
	{"distant-files", "files", ownLine, func(n int) int { return 3*n - 1 }},
	{"one-line", "lines", `sed -i -E '/^(<<<<<<<|=======|>>>>>>>|line 1$)/d' src/shared.txt
		grep -qx "work $N" src/shared.txt || sed -i "1i work $N" src/shared.txt`, func(n int) int { return 4*n - 2 }},
}

// queueOf leads a campaign with n contracts, q1 to qn, that all start from one tip. In the worker's
// edit and in the check, $N is the contract's number.
func queueOf(t testing.TB, n int, config, edit, check string) *lead {
	t.Helper()
	l := newLead(t)
	l.Sh(`seq -f 'line %g' 200 > ../engine/src/shared.txt; git -C ../engine add -A; git -C ../engine commit -qm Shared
		echo "$1" >> campaign/campaign.yaml`, config)
	l.Write("agents/worker.sh", "N=${RUNAGENT_CONTRACT#q}\n"+edit+"\nrunagent checkpoint --summary Done.\n")
	l.Write("agents/check.sh", fmt.Sprintf("set -e; N=$1 OUT='%s/out'\n%s\n", l.Work, check))
	for i := 1; i <= n; i++ {
		l.accept(fmt.Sprintf(`{id: q%d, goal: Edit., write: {engine: ["src/**"], research: ["notes/**"]},
			criteria: [{id: c, text: It works., repo: engine, run: "sh '%s/agents/check.sh' %[1]d"}]}`, i, l.Work))
		l.Run("rebase", fmt.Sprint("q", i))
	}
	return l
}

// drive lands n contracts of the crowd, and returns the agent runs that it took.
func (c crowd) drive(t testing.TB, n int) (*lead, int) {
	t.Helper()
	l := queueOf(t, n, "merge: "+c.merge, c.edit, `grep -qx "work $N" src/shared.txt`)
	runs := int(l.Run("drive", "--jobs", "12").Get("launched").Int())
	if landed := l.Sh(`git -C ../engine show main:src/shared.txt | grep -v '^line' | sort -u | wc -l`); landed != fmt.Sprint(n) {
		t.Errorf("%s of %d changes landed", landed, n)
	}
	return l, runs
}

func TestQueuePaysOnce(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	const n = 12
	for _, c := range crowds {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			l, runs := c.drive(t, n)
			if runs != c.runs(n) {
				t.Errorf("%d contracts took %d runs, want %d", n, runs, c.runs(n))
			}
			if c.runs(n) > 2*n {
				l.Holds(l.Sh("cat ../out/reviewer.prompt"), "## Approved before", "approved by reviewer", "on its own baseline",
					"the target branch has changed in them", "to the present ones", "+++ b/engine/src/shared.txt", "+work ")
			}
		})
	}
}

// approveInOrder takes contracts to their approval by hand, which gives them their places in the queue.
func (l *lead) approveInOrder(n int) {
	l.Sh(`for id in $(seq -f q%g "$1"); do
		runagent launch --role worker --contract $id; runagent check $id; runagent launch --role reviewer --contract $id; done
		echo moved >> ../engine/README.md; git -C ../engine commit -qam Move; : > ../out/queued`, fmt.Sprint(n))
}

// waitingCheck says which files it sees and, once the contracts queue, waits to be let go.
const waitingCheck = `[ -e "$OUT/queued" ] || exit 0
	echo src/q* > "$OUT/draft.$N"; mv "$OUT/draft.$N" "$OUT/running.$N"
	until [ -e "$OUT/go" ]; do sleep 0.02; done`

// startDrive returns a function that waits for the drive to succeed, and gives its output.
func (l *lead) startDrive() (wait func() string) {
	drive := l.Command("runagent", "drive", "--jobs", "8")
	var output strings.Builder
	drive.Stderr = &output
	l.Check(drive.Start())
	l.Cleanup(func() { _ = drive.Process.Kill() })
	return func() string {
		l.Helper()
		if err := drive.Wait(); err != nil {
			l.Fatalf("drive: %v\n%s", err, &output)
		}
		return output.String()
	}
}

func (l *lead) awaitChecks(n int) {
	l.Helper()
	l.Eventually("the checks run at once", func() bool {
		running, _ := filepath.Glob(filepath.Join(l.Work, "out", "running.*"))
		return len(running) >= n
	})
}

// q1 and q2 pass alone and fail together, until q2's worker is told. q3 is checked on both at first.
func TestQueueChecksAhead(t *testing.T) {
	t.Parallel()
	l := queueOf(t, 3, "max_attempts: 1",
		`if grep -q 'Failed checks' "$OUT/worker.prompt"; then echo mended; else echo new; fi > src/q$N`,
		waitingCheck+"\n"+`echo $N src/q* >> "$OUT/ended"; [ "$(cat src/q1 src/q2 | grep -c new)" != 2 ]`)
	l.approveInOrder(3)
	wait := l.startDrive()
	l.awaitChecks(3)
	if saw := l.Sh("cat ../out/running.*"); saw != "src/q1\nsrc/q1 src/q2\nsrc/q1 src/q2 src/q3" {
		t.Errorf("the checks saw\n%s", saw)
	}
	if got := l.Run("status").Get("contracts.#.[id,queue_position,checking]").Raw; got != `[["q1",1,true],["q2",2,true],["q3",3,true]]` {
		t.Errorf("status has %s", got)
	}
	l.Holds(l.Sh("runagent status; runagent status q2"), "In the queue to land", "3. q3: a check is running", "number 2 in the queue")
	l.Holds(l.Sh("runagent board --output ../board.html; cat ../board.html"), "<h2>Queue</h2>", "a check is running")
	l.Write("out/go", "")
	l.Holds(wait(), "q2: goes to the back of the queue", "!q3: goes to the back", "!set aside")

	if order := l.Sh(`git -C ../engine log --reverse --format=%B | sed -n 's/^Runagent-Contract: //p' | xargs`); order != "q1 q3 q2" {
		t.Errorf("they landed in the order %s", order)
	}
	l.Holds(l.Sh("cat ../out/ended ../engine/src/q2"), "3 src/q1 src/q3\n", "mended")
	if got := l.Run("status").Get("contracts.#.runs.#").Raw; got != "[2,4,2]" {
		t.Errorf("the contracts took %s runs", got)
	}
	l.Holds(l.Sh("cat campaign/runtime/ledger/contracts/q3.jsonl"), `!"passed":false`, "!requeued")
	l.Run("verify-evidence")
}

// A person may land a contract that drive is checking ahead.
func TestPromoteByHandInTheQueue(t *testing.T) {
	t.Parallel()
	l := queueOf(t, 2, "", "echo new > src/q$N", `[ $N = 2 ] && exit 0`+"\n"+waitingCheck)
	l.approveInOrder(2)
	wait := l.startDrive()
	l.awaitChecks(1)
	l.Run("promote", "q2")
	l.Write("out/go", "")
	l.Holds(wait(), "!needs a person")
	if saw := l.Sh("cat ../out/running.1; git -C ../engine log -2 --format=%s"); saw != "src/q1 src/q2\nq1: Edit.\nq2: Edit." {
		t.Errorf("q1 must be checked again, on q2: %s", saw)
	}
}

func TestSerialChecksDoNotRunAhead(t *testing.T) {
	t.Parallel()
	l := queueOf(t, 2, "", "echo new > src/q$N", waitingCheck)
	l.Sh(`sed -i 's|engine: ../engine|engine: {path: ../engine, serial_checks: true}|' campaign/campaign.yaml`)
	l.approveInOrder(2)
	wait := l.startDrive()
	l.awaitChecks(1)
	if got := l.Run("status").Get("contracts.#.checking").Raw; got != "[true]" {
		t.Errorf("checking: %s", got)
	}
	l.Write("out/go", "")
	wait()
	_, err := os.Stat(filepath.Join(l.Work, "out", "running.2"))
	l.Check(err)
}

// Two contracts pass a hook alone and fail it merged. The worker can only mend that after a rebase.
func TestHookThatFailsOnTheTip(t *testing.T) {
	t.Parallel()
	l := queueOf(t, 2, "merge: lines\nmax_attempts: 1",
		`if grep -q twice src/shared.txt; then new="work $N"; else new=twice; fi; sed -i "${N}0s/.*/$new/" src/shared.txt`, "true")
	l.Sh(`sed -i 's|engine: ../engine|engine: {path: ../engine, commit: {hooks: true}}|' campaign/campaign.yaml
		mkdir -p ../engine/.git/hooks; cd ../engine/.git/hooks
		printf '#!/bin/sh\n[ $(grep -c twice src/shared.txt) -lt 2 ]\n' > pre-commit; chmod +x pre-commit`)
	if runs := l.Run("drive").Get("launched").Int(); runs != 6 {
		t.Errorf("it took %d runs", runs)
	}
}

// A rebase would void the approval, and mend nothing.
func TestSetupThatFailsCostsNoApproval(t *testing.T) {
	t.Parallel()
	l := queueOf(t, 1, "", "echo new > src/q$N", "true")
	l.approveInOrder(1)
	l.Sh(`sed -i "s|engine: ../engine|engine: {path: ../engine, setup: test -e $1/out/online}|" campaign/campaign.yaml`, l.Work)
	l.Holds(l.Try("drive").Get("reasons").Raw, "the setup of engine failed")
	l.Write("out/online", "")
	if runs := l.Run("drive").Get("launched").Int(); runs != 0 {
		t.Errorf("it took %d more runs", runs)
	}
}
