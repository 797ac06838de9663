package main

import (
	"strings"
	"testing"
)

func TestMorningsReport(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.Write("agents/worker.sh", `echo '{"type":"cost","cost_usd":1.5}'`+"\n"+roundEven)
	l.acceptFix()
	l.Run("drive")
	landed := l.is("fix").Get("closed_at").Time()

	// A contract that is named like a run.
	l.accept(`{id: fix.r1, goal: Wait., write: {engine: [src]}, criteria: [{id: c, text: T.}]}`)
	l.Write("agents/worker.sh", "echo before\n"+waitForGo+"echo after\nrm $OUT/go\n"+waitForGo)
	launch := l.Command("runagent", "launch", "--role", "worker", "--contract", "fix.r1")
	l.Check(launch.Start())
	l.Cleanup(func() { _, _ = launch.Process.Kill(), launch.Wait() })
	l.awaitFile("waiting")
	l.Holds(l.Sh("TZ=UTC runagent status"), "Running\n  fix.r1 (accepted): worker (fix.r1.r1) is working, for ",
		"Landed\n  "+landed.UTC().Format("2006-01-02 15:04")+"  fix (cost $1.50 + 1 unknown): Round halves to even.",
		"Total: 1 landed, 1 open; 3 runs, cost $1.50 + 2 unknown")
	l.Holds(l.Sh(`runagent status --since "$1"`, landed.Add(1).Format("2006-01-02T15:04:05.999999999Z07:00")), "!Landed", "0 landed, 1 open; 1 run,")
	l.Holds(l.Sh("runagent logs fix; runagent logs fix.r1; runagent stop fix.r1"), "run fix.r2 (reviewer): complete", "run fix.r1 (worker): complete", "!before")

	log := l.onTerminal("logs", "-f", "--contract", "fix.r1").sees("before")
	l.Write("out/go", "")
	log.sees("after")
	l.Run("stop", "--contract", "fix.r1")
	log.sees("the run was stopped").exits(0)
}

func TestDiffOfOneRun(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.Sh("cd ../engine; echo kept > src/kept.txt; git add src; git commit -qm Kept")
	l.acceptFix()
	for _, work := range []string{
		"seq 50 > src/long.txt; echo gone > src/gone.txt; mv src/kept.txt src/moved.txt",
		"mv src/long.txt src/longer.txt; echo 51 >> src/longer.txt; rm src/gone.txt; ln -s round.txt src/link; head -c 3000000 /dev/zero > src/big",
	} {
		l.Write("agents/worker.sh", work+"\n"+roundEven)
		l.Run("launch", "--role", "worker", "--contract", "fix")
	}
	l.Holds(l.Sh("runagent diff fix --stat"), "engine/src/kept.txt => engine/src/moved.txt | +0 -0", "| binary", "5 files changed, 53 insertions(+), 1 deletion(-)")
	l.Sh("runagent drive; runagent clean")
	l.Holds(l.Sh("runagent diff --run fix.r1"), "+half even", "+gone", "rename to src/moved.txt", "!+51")
	l.Holds(l.Sh("runagent diff --run fix.r2"), "rename from src/long.txt", "+51", "-gone", "+round.txt", `"engine/src/big" changed too`, "!half even", "!moved.txt")
	l.Holds(l.Sh("runagent diff --run fix.r3"), "changed files: 0")
}

func TestDiffFollowsGitsPreferences(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.acceptFix()
	l.Run("launch", "--role", "worker", "--contract", "fix")
	const coloured = "\x1b[32m+half even"
	for _, c := range []struct{ config, flag, want string }{
		{"core.pager=sed s/^/$LESS:/", "--color=auto", "FRX:" + coloured},
		{"core.pager=sed s/^/paged:/", "--no-pager", "\n" + coloured},
		{"pager.diff=false", "--color=never", "\n+half even"},
		{"pager.diff=sed s/^/own:/", "--json=false", "own:" + coloured},
		{"color.ui=never", "--no-pager", "\n+half even"},
	} {
		key, value, _ := strings.Cut(c.config, "=")
		l.Sh(`git config "$1" "$2"`, key, value)
		diff := l.onTerminal("diff", "fix", c.flag)
		diff.exits(0)
		l.Holds(diff.raw(), c.want)
	}
	l.Holds(l.Sh("git config color.diff always; runagent diff fix"), "\n"+coloured)
}
