package cluster

import (
	"fmt"
	"testing"
	"time"
)

// landAll returns how long some machines, with two jobs each, take over contracts that do not depend on each other.
func landAll(b *testing.B, machines, contracts int, sleep string) (time.Duration, *process) {
	w := newWorld(b, contracts)
	w.Sh(`for c in ../c*[789].yaml; do sed -i 's/depends_on: \[[^]]*\], //' $c; runagent contract amend $c; done
		sed -i "s/^if /sleep $1; if /" campaign/agent.sh; git commit -qam Sleep`, sleep)
	w.startTemporal()
	defer w.server.kill()
	for i := range machines {
		defer w.join(2, fmt.Sprint("m", i))[0].kill()
	}
	began := time.Now()
	drive := w.drive("--jobs", fmt.Sprint(4*machines))
	<-drive.done
	took := time.Since(began)
	w.exits(drive, 0)
	return took, drive
}

func BenchmarkThreeMachinesAgainstOne(b *testing.B) {
	for _, sleep := range []string{"5s", "10s"} {
		b.Run(sleep, func(b *testing.B) {
			for b.Loop() {
				one, _ := landAll(b, 1, 18, sleep)
				three, _ := landAll(b, 3, 18, sleep)
				b.ReportMetric(one.Seconds(), "one-s")
				b.ReportMetric(three.Seconds(), "three-s")
				b.ReportMetric(one.Seconds()/three.Seconds(), "times")
			}
		})
	}
}

// The coordinator's own processor time, with its git, is what no added machine takes over.
func BenchmarkCoordinator(b *testing.B) {
	const contracts = 60
	for b.Loop() {
		took, drive := landAll(b, 3, contracts, "0")
		b.ReportMetric(contracts/took.Minutes(), "contracts/min")
		b.ReportMetric(float64((drive.ProcessState.UserTime()+drive.ProcessState.SystemTime()).Milliseconds())/contracts, "cpu-ms/contract")
	}
}
