package cli

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/runagent/runagent/cmd/runagent/internal/monitor"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

const listenHelp = "serve /ready and /metrics on `ADDR`, as HOST:PORT"

// listen refuses an address that is malformed or taken, and then offers the command next.
func listen(address, next string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, next, "cannot listen on %q: %v; give a free HOST:PORT", address, err))
	}
	return listener, nil
}

// measuredWatcher tells a monitor of all that it passes on.
type measuredWatcher struct {
	schedule.Watcher
	monitor          *monitor.Monitor
	steps, seconds   *prometheus.CounterVec
	contracts, spend *prometheus.GaugeVec
	// turnedAway has, by role, why its provider refused its last run.
	turnedAway map[string]error
}

func measure(w schedule.Watcher, m *monitor.Monitor) schedule.Watcher {
	return &measuredWatcher{
		Watcher: w, monitor: m, turnedAway: map[string]error{},
		steps:     m.Counter("steps_total", "The steps of contracts that have ended.", "action", "result"),
		seconds:   m.Counter("step_seconds_total", "The time that they took.", "action"),
		contracts: m.Gauge("contracts", "The open contracts.", "state"),
		spend:     m.Gauge("spend_usd", "What the campaign's finished runs have cost, as far as they said."),
	}
}

func (w *measuredWatcher) Ended(e schedule.Ended) {
	result := "ok"
	if len(e.Reasons) > 0 {
		result = "refused"
	}
	w.steps.WithLabelValues(string(e.Action), result).Inc()
	w.seconds.WithLabelValues(string(e.Action)).Add(e.Took.Seconds())
	if run := e.Run; run != nil && state.TurnedAway(run) {
		w.turnedAway[e.Role] = fmt.Errorf("the provider of the role %s refused run %s: %s", e.Role, run.ID, run.Reasons[0].Message)
	} else if run != nil {
		delete(w.turnedAway, e.Role)
	}
	w.Watcher.Ended(e)
}

func (w *measuredWatcher) Show(t schedule.Table) {
	w.contracts.WithLabelValues("working").Set(float64(len(t.Rows)))
	w.contracts.WithLabelValues("waiting").Set(float64(t.Waiting))
	w.contracts.WithLabelValues("needs_person").Set(float64(t.Person))
	w.spend.WithLabelValues().Set(t.Spend.USD)
	if len(t.Rows)+t.Waiting+t.Person == 0 { // No run will come to show that it works again.
		clear(w.turnedAway)
	}
	var refusals []error
	for _, role := range slices.Sorted(maps.Keys(w.turnedAway)) {
		refusals = append(refusals, w.turnedAway[role])
	}
	w.monitor.Report(monitor.Agents, errors.Join(refusals...))
	w.Watcher.Show(t)
}
