package main

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/forge/forgetest"
)

func TestSyncStopsAtARateLimit(t *testing.T) {
	t.Parallel()
	hub := forgetest.GitHub(t)
	g := newGate(t, hub, nil)
	pulls := []*pull{g.open(nil), g.open(nil), g.open(nil)}
	g.Run("review", "sync")
	for _, allowed := range []int{0, 2} {
		hub.LimitRequests(allowed, time.Now().Add(time.Hour))
		hub.Traffic().Requests()
		g.refuses("review sync", "rate limit exceeded until")
		requests := slices.DeleteFunc(hub.Traffic().Requests(), func(r string) bool { return !strings.Contains(r, " /api/") })
		if len(requests) != allowed+1 {
			t.Errorf("with %d requests left, it sent %v", allowed, requests)
		}
	}
	hub.LimitRequests(0, time.Time{})
	g.Run("review", "sync")
	for _, p := range pulls {
		g.stands(p, p.head)
	}
}
