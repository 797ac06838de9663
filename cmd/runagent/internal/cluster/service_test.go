package cluster

import (
	"context"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/runagent/runagent/internal/forge/forgetest"
)

func (w *world) freeAddress() string { return fmt.Sprint("127.0.0.1:", freePorts(w)) }

// awaitMachine waits until `cluster machines` gives a machine this state.
func (w *world) awaitMachine(name, state string) {
	w.Helper()
	w.Eventually(name+" is "+state, func() bool {
		return w.Run("cluster", "machines").Get(fmt.Sprintf("machines.#(name==%q).state", name)).String() == state
	})
}

func (w *world) awaitLog(name, text string) {
	w.Helper()
	w.Eventually(name+" says "+text, func() bool { return strings.Contains(w.read(name+".log"), text) })
}

// With one attempt, any that a machine's leaving spent would keep its contract from landing.
func TestMachinesComeAndGoAtNoCost(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.edit("s|max_attempts: 6|max_attempts: 1\\nnotify: cat >> ../../notify.log|")
	w.Write("out/hold-c00", "")
	w.startTemporal()
	w.Holds(w.Sh("runagent status; runagent doctor"), "no machine has joined", "note machines")
	invitation, address := w.invitation(), w.freeAddress()
	drive := w.drive("--listen", address)
	w.awaitLog("notify", `"contract":"c00"`)
	w.Holds(w.read("notify.log"), "no machine has joined", "runagent cluster invite")
	w.Holds(w.Run("status", "c00").Get("contract.step").Raw, `"needs_person":true`, "no machine has joined", "!launch")
	w.Answers("http://"+address+"/ready", "503 ", `"part":"machines"`)

	// It joins from the line that `invite` printed, which its agent cannot read.
	w.Write("m1/home/invitation", "\uFEFF"+w.Sh("runagent cluster invite")+"\r\n")
	w.Write("out/worker.sh", `cat "$OUT/../m1/home/invitation" || true; echo "$MACHINE" >> src/c00.txt; : > "$OUT/at-$RUNAGENT_RUN"; sleep 600`)
	own := w.freeAddress()
	m1 := w.start("m1", w.joining("m1", "", 1, "--invitation-file", w.Work+"/m1/home/invitation", "--listen", own))
	w.Eventually("the first run", func() bool { return w.exists("out/at-c00.r1") })
	w.Answers("http://"+address+"/ready", "200 ")
	w.Answers("http://"+address+"/metrics", `runagent_machines{state="joined"} 1`, `runagent_contracts{state="working"} 1`)
	w.Answers("http://"+own+"/metrics", `runagent_machine_jobs_running{kind="run"} 1`)
	w.Run("cluster", "machines", "drain", "m1")
	w.awaitMachine("m1", "draining")
	w.Answers("http://"+own+"/ready", "503 ", "drained")
	m1.signal(syscall.SIGTERM)
	w.exits(m1, 0)
	w.Holds(w.Run("cluster", "machines", "drain", "m1", "--wait").Get("machines").Raw, `"state":"drained","running":0`)
	w.Holds(w.Sh("runagent logs c00.r1"), "Permission denied", "!"+invitationPrefix)

	// It is still drained when it comes back, so the next run is another's.
	w.start("m1", w.joining("m1", invitation, 1))
	w.awaitLog("m1", `"msg":"drained`)
	m2 := w.join(1, "m2")[0]
	w.Eventually("the second run", func() bool { return w.exists("out/at-c00.r2") })
	w.Holds(w.Try("cluster", "machines", "revoke", "m3").Get("reasons").Raw, "unknown machine")
	w.Run("cluster", "machines", "revoke", "m2")
	w.exits(m2, 1)
	w.Eventually("its run is closed", func() bool { return strings.Contains(w.runs(), "m2 left: it was revoked") })
	if !w.exists("m2/home/.local/state/runagent/*/_aside/*/files/engine/src/c00.txt") {
		t.Error("the revoked machine has thrown its work away")
	}

	// Neither a restart here nor another name lets it back in, and m1 goes on with the same invitation.
	drive.signal(syscall.SIGTERM)
	w.exits(drive, 1)
	drive = w.drive()
	w.exits(w.start("m2", w.joining("m2", invitation, 1)), 1)
	w.exits(w.start("renamed", w.joining("renamed", invitation, 1)), 1)
	w.Holds(w.read("m2.log")+w.read("renamed.log"), "m2 is revoked", "admits no new machine")
	w.Sh("rm ../../out/worker.sh ../../out/hold-c00")
	w.Run("cluster", "machines", "resume", "m1")
	w.exits(drive, 0)
	w.Holds(w.Run("status", "c00").Get("contract.runs.#.machine").Raw, `["m1","m2","m1","m1"]`)
}

func TestCheckGoesToAMachineThatHasItsProgram(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.edit("s/max_attempts: 6/max_attempts: 2/")
	w.Write("amended.yaml", `{id: c00, goal: Add a script., write: {engine: [src]}, criteria: [
		{id: own, text: It runs., run: sh src/own.sh}, {id: lint, text: It is clean., run: own-linter src}]}`)
	w.Run("contract", "amend", w.Work+"/amended.yaml")
	w.Write("m2/home/bin/own-linter", `#!/bin/sh
		: > `+w.Work+`/out/linting; while [ -e `+w.Work+`/out/hold ]; do sleep 0.1; done`)
	w.Check(os.Chmod(w.Work+"/m2/home/bin/own-linter", 0o755))
	w.Write("out/worker.sh", `if [ -e src/own.sh ]; then echo true; else echo ture; fi > "$TMPDIR/own"; cp "$TMPDIR/own" src/own.sh
		runagent checkpoint --summary Done.`)
	w.startTemporal()
	w.join(2, "m1")
	w.awaitMachine("m1", "joined") // No coordinator is up, so Temporal tells.

	// The slip in the script is the worker's to mend, and the linter is not.
	w.exits(w.drive(), 1)
	status := w.Run("status", "c00").Get("contract")
	w.Holds(status.Get("step").Raw, `"needs_person":true`, "on the machine m1: criterion lint needs the program own-linter")
	w.Holds(status.Get("runs.#.role").Raw, `["worker","worker"]`)

	// Nor does a check cost anything whose machine is shut down.
	w.Write("out/hold", "")
	able := func() *process {
		cmd := w.joining("m2", w.invitation(), 1)
		cmd.Env = append(cmd.Env, cmd.Env[0]+":"+w.Work+"/m2/home/bin")
		return w.start("m2", cmd)
	}
	m2 := able()
	w.awaitLog("m2", `"joined"`)
	w.drive("--follow")
	w.Eventually("the linter runs", func() bool { return w.exists("out/linting") })
	m2.signal(syscall.SIGTERM)
	w.exits(m2, 0)
	w.Check(os.Remove(w.Work + "/out/hold"))
	able()
	w.awaitLog("drive", "c00: promoted")
	w.Holds(w.Run("status", "c00").Get("contract.runs.#.role").Raw, `["worker","worker","reviewer"]`)
}

func TestServeDismissesWithoutTemporal(t *testing.T) {
	t.Parallel()
	w, hub := newWorld(t, 0), forgetest.GitHub(t)
	repo := hub.NewRepo(map[string]string{"src/a.go": "package src\n"})
	hub.Commit(repo, "topic", "main", map[string]string{"src/b.go": "package src // b\n"})
	ref := hub.Open(repo, "dev", "topic", "main", "Add b", "")
	w.edit(fmt.Sprintf("$a forge: {kind: github, url: %q, token_env: GATE_TOKEN, login: gate, webhook_secret_env: GATE_TOKEN, repos: {%s: {}}}", hub.URL(), repo))
	w.Write("out/reviewer.sh", `runagent verdict approve --reason "$(cat src/b.go)"`)
	w.Env = append(w.Env, "GATE_TOKEN="+hub.Token("gate"))
	address, own := w.freeAddress(), w.freeAddress()
	w.start("serve", w.Command("runagent", "review", "serve", "--listen", address, "--sync", "1s"))
	w.start("m1", w.joining("m1", w.invitation(), 1, "--listen", own))
	for _, at := range []string{address, own} {
		w.Answers("http://"+at+"/ready", "503 ", "cannot use Temporal")
	}

	w.startTemporal()
	w.awaitLog("serve", `"reviewed"`)
	if approvals := hub.Approvals(ref, "gate"); len(approvals) != 1 || !strings.Contains(approvals[0].Body, "package src // b") {
		t.Fatalf("the approvals are %v: %s", approvals, w.Sh("runagent status; runagent logs r1"))
	}
	w.Holds(w.Try("status").Get("runs.0").Raw, `"machine":"m1"`, `"sandbox":"sealed"`)
	for _, at := range []string{address, own} {
		w.Answers("http://"+at+"/ready", "200 ")
	}

	w.server.kill()
	hub.Commit(repo, "topic", "", map[string]string{"src/b.go": "package src // c\n"})
	w.Eventually("the approval is dismissed", func() bool { return len(hub.Approvals(ref, "gate")) == 0 })
	w.Answers("http://"+address+"/ready", "503 ", `"part":"temporal"`)
	w.Answers("http://"+address+"/health", "200 ", `"ok":true`)
}

// A machine beats at the pace that the workflow sets, and hears in the answer that its job was cancelled.
func TestHeartbeatsFollowTheTimeout(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	w.startTemporal()
	temporal, err := server{Address: w.address, Namespace: "default"}.dial(t.Context(), login{})
	w.Check(err)
	defer temporal.Close()
	m := &machine{temporal: temporal}
	m.measure(strings.TrimSpace)
	begun, stopped := make(chan struct{}), make(chan struct{})
	both := worker.New(temporal, "beats", worker.Options{})
	both.RegisterWorkflowWithOptions(func(ctx workflow.Context) error {
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Hour, HeartbeatTimeout: maxSilence, WaitForCancellation: true})
		return workflow.ExecuteActivity(ctx, jobActivity, ticket{}).Get(ctx, nil)
	}, workflow.RegisterOptions{Name: jobWorkflow})
	registerActivities(both, func(ctx context.Context, _ ticket) error {
		close(begun)
		ctx, stop := context.WithCancel(ctx)
		m.beat(ctx, func() { stop(); close(stopped) })
		return nil
	})
	w.Check(both.Start())
	defer both.Stop()
	run, err := temporal.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: "beats"}, jobWorkflow)
	w.Check(err)
	w.Eventually("the job begins", func() bool { return closed(begun) })
	w.Check(temporal.CancelWorkflow(t.Context(), run.GetID(), ""))
	w.Eventually("the job is stopped", func() bool { return closed(stopped) })
}

// The test is a machine that hangs as it draws a job. Temporal alone would take longer to notice than the test waits.
func TestJobThatIsDrawnAndNeverAskedForGoesOn(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.startTemporal()
	i, err := parseInvitation(w.invitation(), "the answer")
	w.Check(err)
	temporal, err := i.Temporal.dial(t.Context(), login{})
	w.Check(err)
	defer temporal.Close()
	drawn := make(chan struct{})
	hung := worker.New(temporal, i.queue(runQueue), worker.Options{DisableWorkflowWorker: true, MaxConcurrentActivityExecutionSize: 1})
	registerActivities(hung, func(ctx context.Context, _ ticket) error {
		close(drawn)
		<-ctx.Done()
		return nil
	})
	w.Check(hung.Start())
	defer hung.Stop()
	drive := w.drive()
	w.Eventually("the job is drawn", func() bool { return closed(drawn) })
	w.join(1, "m1")
	w.exits(drive, 0)
	w.Holds(w.runs(), `"machine":"m1"`, `!"outcome":"incomplete"`)
}

func TestTestsAreComparedOnMachines(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.Write("lead/engine/run.sh", `cd tests; for test in *; do
		echo "<testcase name='$test'>$(sh $test || echo '<failure/>')</testcase>"; done | sed '1s/^/<testsuite>/; $s|$|</testsuite>|' > $RUNAGENT_REPORT`)
	w.Write("lead/engine/tests/old", "test -e ../src/fixed")
	w.Sh("cd ../engine; git add -A; git commit -qm Tests")
	w.Write("amended.yaml", `{id: c00, goal: Fix it., write: {engine: [src, tests]},
		criteria: [{id: suite, text: It passes., run: sh run.sh, report: junit, fails_before: true}]}`)
	w.Run("contract", "amend", w.Work+"/amended.yaml")
	w.Write("out/worker.sh", `if [ -s tests/old ]; then : > tests/old; else git cat-file --filters HEAD:tests/old > tests/old; : > tests/new; : > src/fixed; fi
		runagent checkpoint --summary Done.`)
	w.startTemporal()
	w.join(1, "m1")
	w.exits(w.drive(), 0)
	status := w.Run("status", "c00").Get("contract")
	w.Holds(status.Get("[state,runs.#.role,evidence.#.machine,evidence.#.passed]").Raw, `["promoted",["worker","worker","reviewer"],["m1","m1"],[false,true]]`)
	w.Holds(status.Get("evidence.#.comparison.[old_tests.passed,added.first]").Raw, `[[false],[true,["new"]]]`)
}
