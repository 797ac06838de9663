package main

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

// A one-line change in the big tree, from its first launch until it is cleaned, after one contract has
// gone before. Each step is also reported by itself, in manifests.
func BenchmarkSecondContract(b *testing.B) {
	l := bigLead(b)
	l.Sh("git -C ../engine -c checkout.workers=0 reset -q --hard")
	l.Write("agents/worker.sh", "echo x >> README; runagent checkpoint --summary Done.\n")
	names := []string{"work", "check", "review", "promote", "clean"}
	steps := map[string][]float64{}
	n := 0
	contract := func() (took []time.Duration) {
		n++
		id := fmt.Sprint("c", n)
		l.acceptTrivial(id)
		l.Sh("sync")
		for _, args := range []string{"launch --role worker --contract", "check", "launch --role reviewer --contract", "promote", "clean"} {
			took = append(took, l.measure(l.Command("runagent", append(strings.Fields(args), id)...)).wall)
		}
		return took
	}
	manifest := func() float64 {
		l.Sh("sync")
		var times []float64
		for range 3 {
			times = append(times, l.measure(l.Command("runagent", "manifest", "../engine")).wall.Seconds())
		}
		return median(times)
	}
	contract()
	var totals, units, ratios []float64
	for b.Loop() {
		unit, total := manifest(), 0.0
		for i, took := range contract() {
			total += took.Seconds()
			steps[names[i]] = append(steps[names[i]], took.Seconds()/unit)
		}
		totals = append(totals, total)
		units = append(units, unit)
		ratios = append(ratios, total/unit)
	}
	left, err := strconv.ParseFloat(l.Sh(`du -sk "$HOME/.local/state/runagent" | cut -f1`), 64)
	l.Check(err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(totals), "contract-s")
	b.ReportMetric(median(units), "manifest-s")
	b.ReportMetric(median(ratios), "ratio")
	b.ReportMetric(left*1024/1e9, "GB-left")
	for name, ratios := range steps {
		b.ReportMetric(median(ratios), name+"-ratio")
	}
}
