package main

import (
	"testing"
	"time"
)

const queueSize = 12

func BenchmarkQueueRuns(b *testing.B) {
	for _, c := range crowds {
		b.Run(c.name, func(b *testing.B) {
			most := 0
			for b.Loop() {
				_, runs := c.drive(b, queueSize)
				most = max(most, runs)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(most), "runs")
		})
	}
}

// The time is that of the whole drive: the workers, each contract's own check, the reviews and the queue.
func BenchmarkQueueWait(b *testing.B) {
	const check = 10 * time.Second
	var durations []float64
	for b.Loop() {
		l := queueOf(b, queueSize, "", "echo new > src/q$N", "sleep 10")
		took := l.measure(l.Command("runagent", "drive", "--jobs", "12"))
		durations = append(durations, took.wall.Seconds()/check.Seconds())
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(durations), "check-durations")
}
