// Package monitor serves /ready and /metrics for the commands that run as services.
package monitor

import (
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/schema"
)

// Part is something that a service needs for its work.
type Part string

// The parts. docs/service.md says when each one fails.
const (
	Configuration Part = "configuration"
	Forge         Part = "forge"
	Temporal      Part = "temporal"
	Judge         Part = "judge"
	Agents        Part = "agents"
	Machines      Part = "machines"
)

// Monitor holds what one process knows of its own state. It is safe for concurrent use.
type Monitor struct {
	registry *prometheus.Registry
	ready    *prometheus.GaugeVec
	scrub    func(string) string

	mu      sync.Mutex
	failing map[Part]failure
}

// failure is one reason in the answer of /ready.
type failure struct {
	Part    Part      `json:"part"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

// readiness is the answer of /ready.
type readiness struct {
	OK      bool      `json:"ok"`
	Reasons []failure `json:"reasons"`
}

// New returns a monitor with no failing part. scrub masks the secrets in whatever /ready tells.
func New(version string, scrub func(string) string) *Monitor {
	m := &Monitor{registry: prometheus.NewRegistry(), scrub: scrub, failing: map[Part]failure{}}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	m.Gauge("build_info", "Always 1, with the version of runagent.", "version").WithLabelValues(version).Set(1)
	m.ready = m.Gauge("ready", "1 while a part works, and 0 while it is failing.", "part")
	return m
}

// Report says that a part is failing, or with a nil error that it works.
func (m *Monitor) Report(part Part, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		delete(m.failing, part)
		m.ready.WithLabelValues(string(part)).Set(1)
		return
	}
	f, already := m.failing[part]
	if !already {
		f = failure{Part: part, Since: time.Now().UTC().Truncate(time.Second)}
	}
	f.Message = post.Line(m.scrub(schema.Reasons(err)[0].Message))
	m.failing[part] = f
	m.ready.WithLabelValues(string(part)).Set(0)
}

// Counter adds the counter runagent_NAME. Each label must have only a few values, all of them runagent's own words.
func (m *Monitor) Counter(name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(m.registry).NewCounterVec(prometheus.CounterOpts{Namespace: "runagent", Name: name, Help: help}, labels)
}

// Gauge is [Monitor.Counter] for a value that can fall.
func (m *Monitor) Gauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.With(m.registry).NewGaugeVec(prometheus.GaugeOpts{Namespace: "runagent", Name: name, Help: help}, labels)
}

// Routes returns a router that has /ready and /metrics.
func (m *Monitor) Routes() *http.ServeMux {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /ready", m.serveReady)
	routes.HandleFunc("GET /metrics", promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}).ServeHTTP)
	return routes
}

func (m *Monitor) serveReady(w http.ResponseWriter, _ *http.Request) {
	m.mu.Lock()
	answer := readiness{OK: len(m.failing) == 0, Reasons: []failure{}}
	for _, part := range slices.Sorted(maps.Keys(m.failing)) {
		answer.Reasons = append(answer.Reasons, m.failing[part])
	}
	m.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	if !answer.OK {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

// Serve answers on the listener, in the background, until stop is called.
func (m *Monitor) Serve(listener net.Listener) (stop func()) {
	server := &http.Server{Handler: m.Routes(), ReadTimeout: 30 * time.Second, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10}
	go func() { _ = server.Serve(listener) }() // It ends with stop.
	return func() { _ = server.Close() }
}
