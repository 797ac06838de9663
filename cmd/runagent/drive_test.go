package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/mockmodel"
)

// Each drive is killed after a seeded while. The whiles grow, so that a slow machine gets there too.
func TestDriveSurvivesKills(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	const n = 200
	l, random, kills := manyContracts(t, n), rand.New(rand.NewPCG(5, 5)), 0
	for ; ; kills++ {
		drive := l.Command("runagent", "drive", "--jobs", "8")
		var output strings.Builder
		drive.Stderr = &output
		l.Check(drive.Start())
		kill := time.AfterFunc(time.Duration(20+random.IntN(200+40*kills))*time.Millisecond, func() { _ = drive.Process.Kill() })
		err := drive.Wait()
		if kill.Stop(); err == nil {
			break
		} else if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.Exited() {
			t.Fatalf("after %d kills: %v\n%s", kills, err, &output)
		}
	}
	abandoned := 0
	contracts := l.Run("status").Get("contracts").Array()
	for _, contract := range contracts {
		finished := contract.Get(`runs.#(outcome=="complete")#.role`).Raw
		others := contract.Get(`runs.#(outcome!="complete")#`).Array()
		if abandoned += len(others); contract.Get("state").String() != "promoted" || finished != `["worker","reviewer"]` {
			t.Errorf("%s is %s after %s", contract.Get("id"), contract.Get("state"), finished)
		}
		for _, run := range others {
			if !run.Get("interrupted").Bool() {
				t.Errorf("a run failed by itself: %s", run)
			}
		}
	}
	landed := l.Sh(`git -C "$1" log --format=%B | grep '^Runagent-Contract:' | sort | uniq -u | wc -l`, l.Work+"/engine")
	if len(contracts) != n || landed != fmt.Sprint(n) || abandoned == 0 {
		t.Errorf("of %d contracts, %s landed once; %d runs were abandoned", len(contracts), landed, abandoned)
	}
	l.Run("verify-evidence")
	t.Logf("%d contracts, %d kills, %d runs abandoned", n, kills, abandoned)
}

func TestDriveOnATerminal(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("script"); err != nil {
		t.Skip("script, of util-linux, is not installed")
	}
	l := newLead(t)
	l.acceptTrivial("shown")
	// The worker goes on once the table has shown what it said.
	l.Write("agents/worker.sh", `printf '%s\n' '{"type":"cost","cost_usd":0.25}' '{"type":"text","text":"two\nlines \u001b[2J"}'
		until grep -q 'two lines' "$OUT/screen"; do sleep 0.1; done; runagent checkpoint --summary Done.`)
	screen := l.Sh(`TERM=xterm NO_COLOR=1 timeout 120 script -qefc 'runagent drive' ../out/screen`)
	if !regexp.MustCompile(`shown +work \(worker\) +\d+s +\$0\.25 +two lines \\x1b\[2J\r\n0 promoted, 1 working`).MatchString(screen) || strings.Contains(screen, "\x1b[2J") {
		t.Errorf("the screen was %q", screen)
	}
}

func TestRealDrive(t *testing.T) {
	t.Parallel()
	l := newRealLead(t, claude)
	if l == nil {
		return
	}
	l.Sh(`sed -i '/^  worker:/d; /^  reviewer:/d; 1i budget_usd: 50' campaign/campaign.yaml`)
	write := func(text string) mockmodel.Step { return l.shell("echo " + text + " > src/round.txt") }
	approve := l.mcp("verdict", map[string]string{"verdict": "approve", "reason": "It is."})
	worker := l.addRole("worker", "worker",
		mockmodel.Step{Status: 429, Message: "slow down"},
		write("odd"), l.checkpoint(), finalAnswer,
		write("even"), l.checkpoint(), finalAnswer,
		write("plainly even"), l.checkpoint(), finalAnswer)
	l.addRole("reviewer", "reviewer", approve, l.checkpoint(), finalAnswer, approve, l.checkpoint(), finalAnswer)
	locked := l.addRole("locked", "worker", mockmodel.Step{Status: 401, Message: "bad key"})
	accept := func(id, more string) {
		l.accept(fmt.Sprintf(`{id: %s, goal: Round., write: {engine: [src]}, criteria: [{id: even, text: It is., run: grep -q even src/round.txt}], %s}`, id, more))
	}
	accept("first", "")
	accept("second", "depends_on: [first]")
	accept("x", "roles: {worker: locked}")
	accept("y", "roles: {worker: locked}")

	report := l.Try("drive", "--jobs", "1")
	if report.Get("promoted").Raw != `["first","second"]` || report.Get("remaining.#.contract").Raw != `["x","y"]` ||
		report.Get("launched").Int() != 7 || report.Get("spend.usd").Float() <= 0 {
		t.Errorf("drive = %s", report)
	}
	if got := l.Sh("cat ../engine/src/round.txt"); got != "plainly even" || !saw(worker, "criterion even failed") {
		t.Errorf("landed %q; the worker must be told of the failed check", got)
	}
	if len(locked.Requests()) == 0 || l.Run("status", "y").Get("contract.runs.#").Int() != 0 {
		t.Error("a role whose key is refused must be tried once only")
	}
}
