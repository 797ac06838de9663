package main

import (
	"os"
	"os/exec"
	"slices"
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
	l.dir = bigTree(b)
	manifest := func() cost { return l.measure(l.command("runagent", "manifest")) }
	// b3sum fails on a symlink to a folder, after doing all the rest.
	b3sum := func() cost {
		return l.measure(l.command("/bin/sh", "-c", "git ls-files -z | xargs -0 -P2 b3sum || [ $? = 123 ]"))
	}
	manifest() // Warm the page cache.
	sideBySide(b, manifest, b3sum)
}
