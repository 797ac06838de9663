package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// bigTree returns the repository that the benchmarks on large trees use. docs/performance.md
// says how to make it.
func bigTree(b *testing.B) string {
	b.Helper()
	dir := os.Getenv("RUNAGENT_BENCH_TREE")
	if dir == "" {
		b.Skip("set RUNAGENT_BENCH_TREE to a large git repository")
	}
	return dir
}

// cost is what one whole process took.
type cost struct {
	wall time.Duration
	// peakMiB is the largest resident size of any one process in it.
	peakMiB float64
}

func (l *lead) measure(cmd *exec.Cmd) cost {
	l.Helper()
	began := time.Now()
	if err := cmd.Run(); err != nil {
		l.Fatalf("%v: %v", cmd.Args, err)
	}
	return cost{time.Since(began), float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / 1024}
}

// sideBySide alternates ours and theirs, and reports the medians of their times and of the ratio.
func sideBySide(b *testing.B, ours, theirs func() cost) {
	b.Helper()
	var a, other, ratios []float64
	peak := 0.0
	for b.Loop() {
		x, y := ours(), theirs()
		a, other, ratios = append(a, x.wall.Seconds()), append(other, y.wall.Seconds()), append(ratios, x.wall.Seconds()/y.wall.Seconds())
		peak = max(peak, x.peakMiB)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(a), "ours-s")
	b.ReportMetric(median(other), "theirs-s")
	b.ReportMetric(median(ratios), "ratio")
	b.ReportMetric(peak, "peak-MiB")
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

func BenchmarkManifestAgainstB3sum(b *testing.B) {
	l := newLead(b)
	l.Dir = bigTree(b)
	manifest := func() cost { return l.measure(l.Command("runagent", "manifest")) }
	// b3sum fails on a symlink to a folder, after doing all the rest.
	b3sum := func() cost {
		return l.measure(l.Command("/bin/sh", "-c", "git ls-files -z | xargs -0 -P2 b3sum || [ $? = 123 ]"))
	}
	manifest() // Warm the page cache.
	sideBySide(b, manifest, b3sum)
}

func BenchmarkManifestAgainstInToto(b *testing.B) {
	if _, err := exec.LookPath("in-toto-run"); err != nil {
		b.Skip("in-toto is not installed")
	}
	l := newLead(b)
	key := filepath.Join(l.Work, "key")
	l.Sh(`in-toto-keygen -t ed25519 "$1"`, key)
	l.Dir = bigTree(b)
	sideBySide(b,
		func() cost { return l.measure(l.Command("runagent", "manifest")) },
		func() cost {
			return l.measure(l.Command("in-toto-run", "-n", "bench", "-t", "ed25519", "-k", key, "-d", l.Work, "-m", ".", "-x"))
		})
}

// bigLead leads the fixture campaign with the big tree in the engine's place.
func bigLead(b *testing.B) *lead {
	b.Helper()
	l := newLead(b)
	l.Sh(`rm -rf ../engine; git clone -q --shared --no-checkout "$1" ../engine; sed -i 's/research: ., //' campaign/campaign.yaml`, bigTree(b))
	l.Write("agents/worker.sh", "runagent checkpoint --summary Done.\n")
	return l
}

func (l *lead) acceptTrivial(id string) {
	l.accept(fmt.Sprintf(`{"id": %q, "goal": "Nothing.", "write": {"engine": ["**"]}, "criteria": [{"id": "c", "text": "True.", "run": "true"}]}`, id))
}

// Each side starts with no dirty pages of the other's, and nothing is deleted between them.
func BenchmarkFirstCandidate(b *testing.B) {
	l, n := bigLead(b), 0
	sideBySide(b,
		func() cost {
			n++
			l.acceptTrivial(fmt.Sprint("c", n))
			l.Sh("sync")
			return l.measure(l.Command("runagent", "rebase", fmt.Sprint("c", n)))
		},
		func() cost {
			l.Sh("sync")
			return l.measure(l.Command("git", "-C", "../engine", "worktree", "add", "-q", "--detach", fmt.Sprint("../plain", n)))
		})
}

func BenchmarkLater(b *testing.B) {
	l := bigLead(b)
	l.acceptTrivial("c")
	worktree := l.Run("rebase", "c").Get("contract.worktrees.engine").String()
	l.Run("check", "c")
	l.Sh("sync")
	manifest := func() cost { return l.measure(l.Command("runagent", "manifest", worktree)) }
	launch := func() cost { return l.measure(l.Command("runagent", "launch", "--role", "worker", "--contract", "c")) }
	b.Run("launch", func(b *testing.B) { sideBySide(b, launch, manifest) })
	b.Run("check", func(b *testing.B) {
		sideBySide(b, func() cost { return l.measure(l.Command("runagent", "check", "c")) }, manifest)
	})
	b.Run("growth", func(b *testing.B) {
		l.Write("agents/worker.sh", "echo x >> README; runagent checkpoint --summary Done.\n")
		size := func() float64 {
			bytes, err := strconv.ParseFloat(l.Sh(`find campaign/runtime -type f -exec cat {} + | wc -c`), 64)
			l.Check(err)
			return bytes
		}
		before := size()
		for b.Loop() {
			launch()
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric((size()-before)/1024/float64(b.N), "KiB/launch")
	})
}

// The file is sparse, so this measures hashing and memory, not the disk.
func BenchmarkHugeArtifact(b *testing.B) {
	l := newLead(b)
	l.Sh("mkdir out; truncate -s 10G out/huge")
	n := 0
	sideBySide(b,
		func() cost {
			n++
			l.acceptTrivial(fmt.Sprint("c", n))
			l.Run("rebase", fmt.Sprint("c", n))
			return l.measure(l.Command("runagent", "checkpoint", fmt.Sprint("c", n), "--summary", "Cited.", "--artifact", "out/huge"))
		},
		func() cost { return l.measure(l.Command("b3sum", "--no-mmap", "out/huge")) })
}
