package main

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

const benchJobs = 8

// benchContracts is the size of the smaller campaign.
func benchContracts(b *testing.B) int {
	b.Helper()
	text, set := os.LookupEnv("RUNAGENT_BENCH_CONTRACTS")
	n, err := strconv.Atoi(text)
	if !set {
		return 200
	} else if err != nil || n < 1 {
		b.Fatalf("RUNAGENT_BENCH_CONTRACTS is %q, and not a count", text)
	}
	return n
}

// pace is the time per contract. cpu is user and system time, of every process involved.
type pace struct{ wall, cpu time.Duration }

func cpuOf(cmd *exec.Cmd) time.Duration {
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
}

// comparePaces alternates two ways of landing contracts, and reports the medians.
func comparePaces(b *testing.B, ours, theirs string, first, second func() pace) {
	b.Helper()
	figures := map[string][]float64{}
	for b.Loop() {
		x, y := first(), second()
		for kind, pair := range map[string][2]time.Duration{"wall": {x.wall, y.wall}, "cpu": {x.cpu, y.cpu}} {
			for unit, value := range map[string]float64{
				ours + "-ms": pair[0].Seconds() * 1000, theirs + "-ms": pair[1].Seconds() * 1000, "ratio": pair[0].Seconds() / pair[1].Seconds(),
			} {
				figures[kind+"-"+unit] = append(figures[kind+"-"+unit], value)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, values := range figures {
		b.ReportMetric(median(values), unit)
	}
}

// driven times one whole `drive` of a new campaign, agents and checks included.
func driven(b *testing.B, n int) pace {
	b.Helper()
	l := manyContracts(b, n)
	l.Sh("sync")
	drive := l.Command("runagent", "drive", "--jobs", fmt.Sprint(benchJobs))
	took := l.measure(drive)
	contracts := l.Run("status").Get("contracts").Array()
	for _, contract := range contracts {
		if runs := contract.Get("runs.#.[role,outcome]").Raw; contract.Get("state").String() != "promoted" || runs != `[["worker","complete"],["reviewer","complete"]]` {
			b.Fatalf("%s is %s after %s", contract.Get("id"), contract.Get("state"), runs)
		}
	}
	l.landedOnce(n)
	return pace{took.wall / time.Duration(n), cpuOf(drive) / time.Duration(n)}
}

// scripted times the five bare steps, with as many jobs and in the same dependency order.
// Git fails when two worktrees are added or two merges made at once, so those steps take turns.
func scripted(b *testing.B, n int) pace {
	b.Helper()
	l := manyContracts(b, 0)
	l.Sh("sync")
	var adding, merging, counting sync.Mutex
	var cpu time.Duration
	step := func(turn *sync.Mutex, id, dir string, args ...string) {
		if turn != nil {
			turn.Lock()
			defer turn.Unlock()
		}
		cmd := l.Command(args[0], args[1:]...)
		cmd.Dir, cmd.Env = dir, append(cleanEnv(l.Work), "RUNAGENT_CONTRACT="+id)
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Errorf("%v: %v\n%s", args, err, out)
			return
		}
		counting.Lock()
		defer counting.Unlock()
		cpu += cpuOf(cmd)
	}
	var all sync.WaitGroup
	landed, slots, began := make([]chan struct{}, n), make(chan struct{}, benchJobs), time.Now()
	for i, needs := range manyNeeds(n) {
		landed[i] = make(chan struct{})
		all.Go(func() {
			defer close(landed[i])
			for _, other := range needs {
				<-landed[other]
			}
			slots <- struct{}{}
			defer func() { <-slots }()
			id, engine, tree := manyID(i), l.Work+"/engine", l.Work+"/trees/"+manyID(i)
			step(&adding, id, engine, "git", "worktree", "add", "-q", "-b", id, tree)
			step(nil, id, tree, "/bin/sh", "-ec", manyEdit+"; "+manyTest(i)+`; exec git commit -qam "$RUNAGENT_CONTRACT: Set the version."`)
			step(&merging, id, engine, "git", "merge", "-q", "--no-edit", id)
		})
	}
	all.Wait()
	took := time.Since(began)
	l.landedOnce(n)
	return pace{took / time.Duration(n), cpu / time.Duration(n)}
}

// landedOnce wants one commit for each of n contracts, and in each module the version of its last.
func (l *lead) landedOnce(n int) {
	l.Helper()
	subjects := l.Sh("git -C ../engine log --no-merges --format=%s")
	for i := range n {
		if count := strings.Count(subjects, manyID(i)+":"); count != 1 {
			l.Fatalf("%s landed %d times", manyID(i), count)
		}
		if i >= n-manyModules {
			l.Sh("cd ../engine; " + manyTest(i))
		}
	}
}

func BenchmarkDriveAgainstScript(b *testing.B) {
	n := benchContracts(b)
	comparePaces(b, "drive", "script", func() pace { return driven(b, n) }, func() pace { return scripted(b, n) })
}

func BenchmarkDriveTenfold(b *testing.B) {
	n := benchContracts(b)
	comparePaces(b, "tenfold", "base", func() pace { return driven(b, 10*n) }, func() pace { return driven(b, n) })
}
