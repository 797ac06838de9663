package review

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/runagent/runagent/cmd/runagent/internal/monitor"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

// While the forge is failing, the pause before the next sync doubles from the first to the longest.
const (
	firstRetry   = 5 * time.Second
	longestRetry = time.Minute
)

// readiness tells a server's monitor of the forge and the judge.
type readiness struct {
	e       *Engine
	monitor *monitor.Monitor
	// failing has a value after the forge has failed, and asks for a sync before its time.
	failing chan struct{}

	deliveries, reviews *prometheus.CounterVec
	open, lastSync      *prometheus.GaugeVec

	mu sync.Mutex
	// syncErr is the last sync's, and syncs counts those that succeeded.
	syncErr error
	syncs   int
	looks   map[forge.Ref]failedLook
	retry   time.Duration
	// unjudged is the pull request that the judge failed last, unless it has answered since.
	unjudged *forge.Ref
}

// failedLook is the last look at a pull request, and how many syncs had succeeded by then.
type failedLook struct {
	err   error
	syncs int
}

func newReadiness(e *Engine, m *monitor.Monitor) *readiness {
	r := &readiness{
		e: e, monitor: m, failing: make(chan struct{}, 1), looks: map[forge.Ref]failedLook{},
		deliveries: m.Counter("deliveries_total", "The webhook deliveries, by the status of the answer.", "code"),
		reviews:    m.Counter("reviews_total", "The reviews that have ended.", "result"),
		open:       m.Gauge("open_pull_requests", "The open pull requests at the last sync that succeeded."),
		lastSync:   m.Gauge("last_sync_timestamp_seconds", "When a sync last succeeded."),
		syncErr:    errors.New("the first sync has not ended"),
	}
	m.Report(monitor.Forge, r.syncErr)
	m.Report(monitor.Judge, nil)
	e.assessor.onJudge = r.judged
	return r
}

func (r *readiness) counting(webhook http.HandlerFunc) http.HandlerFunc {
	return promhttp.InstrumentHandlerCounter(r.deliveries, webhook)
}

func (r *readiness) synced(open int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.syncErr = err; err == nil {
		r.syncs++
		r.open.WithLabelValues().Set(float64(open))
		r.lastSync.WithLabelValues().SetToCurrentTime()
		// A whole sync has seen no need to look at these again.
		maps.DeleteFunc(r.looks, func(_ forge.Ref, look failedLook) bool { return look.syncs < r.syncs-1 })
	}
	if r.reportForge() != nil {
		nudge(r.failing)
	}
	if r.unjudged != nil && !r.awaitsJudge(*r.unjudged) { // Otherwise only the next pull request could end the alarm.
		r.unjudged = nil
		r.monitor.Report(monitor.Judge, nil)
	}
}

// looked takes in a look at one pull request. A sync can succeed while every dismissal fails.
func (r *readiness) looked(ref forge.Ref, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if delete(r.looks, ref); err != nil && !errors.Is(err, forge.ErrNotFound) && !errors.Is(err, errOvertaken) {
		r.looks[ref] = failedLook{fmt.Errorf("%s: %w", ref, err), r.syncs}
		nudge(r.failing)
	}
	_ = r.reportForge()
}

// reportForge returns what it has reported. The caller holds mu.
func (r *readiness) reportForge() error {
	err := r.syncErr
	for _, look := range r.looks {
		err = cmp.Or(err, look.err)
	}
	if r.monitor.Report(monitor.Forge, r.e.Failed(err)); err == nil {
		r.retry = 0
	}
	return err
}

// nextRetry is how long to pause before the sync that failing has asked for.
func (r *readiness) nextRetry() time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retry = min(max(2*r.retry, firstRetry), longestRetry)
	return r.retry
}

// judged takes in whether the judge could answer in a review.
func (r *readiness) judged(review string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unjudged = nil
	if ref, ok := forge.ParseRef(strings.TrimSuffix(review, path.Ext(review))); ok && err != nil {
		r.unjudged = &ref
		err = fmt.Errorf("the judge could not answer on %s: %s", ref, schema.Reasons(err)[0].Message)
	}
	r.monitor.Report(monitor.Judge, err)
}

func (r *readiness) awaitsJudge(ref forge.Ref) bool {
	s, err := r.e.journal.read(ref)
	if err != nil || s.last() == nil {
		return true
	}
	return s.seen.Open && slices.Contains([]Result{Running, Error, Wait, Superseded}, s.last().Result)
}
