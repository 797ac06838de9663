package review

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/runagent/runagent/internal/forge"
)

const (
	// maxLooks bounds the pull requests that are being read and retracted at once.
	maxLooks = 8
	// settle is how long a head must stay before it is judged, so that a burst of pushes costs one judge.
	settle = 2 * time.Second
)

// queue runs a server's work in two stages, so that a retraction never waits for a judge. It holds
// nothing that the ledger does not: what a crash loses here, the next sync finds.
type queue struct {
	ctx           context.Context
	e             *Engine
	looks, judges *semaphore.Weighted
	working       sync.WaitGroup
	// ready hears how each look and each review went.
	ready *readiness

	mu sync.Mutex
	// wanted has an entry for each pull request that is being looked at, which says what has been asked since.
	wanted map[forge.Ref]*request
}

func newQueue(ctx context.Context, e *Engine, jobs int) *queue {
	return &queue{ctx: ctx, e: e, looks: semaphore.NewWeighted(maxLooks), judges: semaphore.NewWeighted(int64(jobs)), wanted: map[forge.Ref]*request{}}
}

// add asks for a look at a pull request. Any number of requests during one look cause one more.
func (q *queue) add(ref forge.Ref, asked request) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.ctx.Err(); err != nil {
		return err
	}
	earlier, looking := q.wanted[ref]
	if earlier != nil {
		asked.force, asked.checked = asked.force || earlier.force, asked.checked && earlier.checked
	}
	q.wanted[ref] = &asked
	if !looking {
		q.working.Go(func() {
			for q.look(ref) {
				continue
			}
		})
	}
	return nil
}

// look reports whether there was a request to serve.
func (q *queue) look(ref forge.Ref) bool {
	if q.looks.Acquire(q.ctx, 1) != nil {
		return false
	}
	defer q.looks.Release(1)
	q.mu.Lock()
	asked := q.wanted[ref]
	if q.wanted[ref] = nil; asked == nil {
		delete(q.wanted, ref)
	}
	q.mu.Unlock()
	if asked == nil {
		return false
	}
	t, err := q.e.begin(q.ctx, ref, *asked)
	q.ready.looked(ref, err)
	if err != nil && q.ctx.Err() == nil {
		q.e.warn("left for the next sync", err, "pull", ref.String())
	}
	if t != nil {
		q.working.Go(func() { q.finish(t) })
	}
	return true
}

func (q *queue) finish(t *task) {
	if t.early == nil {
		pause(q.ctx, settle)
		if q.judges.Acquire(q.ctx, 1) == nil {
			defer q.judges.Release(1)
		}
	}
	r, err := q.e.finish(q.ctx, t)
	q.ready.reviews.WithLabelValues(string(r.Result)).Inc()
	if err != nil {
		q.e.warn("cannot record a review", err, "review", t.id)
	} else if r.Result == Superseded {
		_ = q.add(t.pull.Ref, request{}) // It may have found the change itself.
	}
}

// wait returns once all work has ended. The queue's context must have.
func (q *queue) wait() {
	q.mu.Lock()
	q.mu.Unlock() //nolint:staticcheck // After this, add starts nothing.
	q.working.Wait()
}
