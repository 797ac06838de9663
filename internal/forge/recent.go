package forge

import (
	"maps"
	"sync"
	"time"
)

// recent remembers values for a while. It is for the few answers that have no ETag, and that would
// use up the rate limit if they were asked for at every look. It is safe for concurrent use.
type recent[V any] struct {
	mu     sync.Mutex
	values map[string]expiring[V]
}

type expiring[V any] struct {
	value V
	until time.Time
}

func (r *recent[V]) get(key string) (value V, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if kept := r.values[key]; time.Now().Before(kept.until) {
		return kept.value, true
	}
	return value, false
}

func (r *recent[V]) put(key string, value V, life time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(r.values, func(_ string, kept expiring[V]) bool { return !now.Before(kept.until) })
	if r.values == nil {
		r.values = map[string]expiring[V]{}
	}
	r.values[key] = expiring[V]{value, now.Add(life)}
}
