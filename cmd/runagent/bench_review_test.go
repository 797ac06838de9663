package main

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/forge/forgetest"
)

// BenchmarkDeliveryBurst sends the deliveries of ten pushes to each of 100 pull requests, from 100
// senders at once and with no pause. The fake forge and the senders share the machine with the server.
func BenchmarkDeliveryBurst(b *testing.B) {
	const pulls, pushes = 100, 10
	type delivery struct {
		header http.Header
		body   []byte
	}
	var acks []time.Duration
	var settled time.Duration
	for b.Loop() {
		fake := forgetest.GitHub(b)
		g := newGate(b, fake, nil)
		s := g.serve("127.0.0.1:0", "--sync", "1h")
		g.Eventually("the first sync", func() bool { return strings.Contains(g.Sh("cat ../serve.log"), `"synced"`) })
		burst := map[*pull][]delivery{}
		for range pulls {
			p := g.open(nil)
			for range pushes {
				g.push(p)
				header, body := fake.Payload(p.Ref, "synchronize", hookSecret)
				burst[p] = append(burst[p], delivery{header, body})
			}
		}
		g.Sh("sync")

		var senders sync.WaitGroup
		var mu sync.Mutex
		began := time.Now()
		for _, deliveries := range burst {
			senders.Go(func() {
				for _, d := range deliveries {
					sent := time.Now()
					if status, text, err := send(s.url, d.header, d.body); status != http.StatusAccepted {
						b.Errorf("%d %s %v", status, text, err)
					}
					took := time.Since(sent)
					mu.Lock()
					acks = append(acks, took)
					mu.Unlock()
				}
			})
		}
		senders.Wait()
		for p := range burst {
			g.awaits(p, p.head)
		}
		settled = time.Since(began)
		if stored := g.Sh(`cat campaign/runtime/ledger/reviews/*/*/*.jsonl | grep -c '"type":"delivered"'`); stored != "1000" {
			b.Errorf("%s deliveries are stored", stored)
		}
		// Each pull request's newest head was judged, so any further judge was for nothing.
		b.ReportMetric(g.Run("status").Get("runs.#").Float(), "judges")
		g.Eventually("every review ends", func() bool { return g.Run("status").Get(`reviews.#(result=="approved")#|#`).Int() == pulls })
		fake.Traffic().Requests()
		g.Run("review", "sync")
		b.ReportMetric(float64(len(fake.Traffic().Requests())), "quiet-sync-requests")
	}
	slices.Sort(acks)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(acks[len(acks)/2].Seconds()*1000, "ack-p50-ms")
	b.ReportMetric(acks[len(acks)*99/100].Seconds()*1000, "ack-p99-ms")
	b.ReportMetric(settled.Seconds(), "all-approved-s")
}
