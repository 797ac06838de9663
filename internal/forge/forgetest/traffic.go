package forgetest

import (
	"net/http"
	"sync"
)

// Traffic records the requests that reach a forge, and lets a test step in. It is safe for concurrent use.
type Traffic struct {
	mu        sync.Mutex
	requests  []string
	intercept func(w http.ResponseWriter, r *http.Request, next http.Handler)
}

// wrap puts it in front of a forge.
func (t *Traffic) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.mu.Lock()
		t.requests = append(t.requests, r.Method+" "+r.URL.Path)
		intercept := t.intercept
		t.mu.Unlock()
		if intercept == nil {
			next.ServeHTTP(w, r)
			return
		}
		intercept(w, r, next)
	})
}

// Requests lists "METHOD path" for each request since the last call, intercepted ones included.
func (t *Traffic) Requests() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	requests := t.requests
	t.requests = nil
	return requests
}

// Intercept hands every request to f, which may answer in the forge's place, hang, or act before
// or after it calls next. It can be called concurrently. nil clears it.
func (t *Traffic) Intercept(f func(w http.ResponseWriter, r *http.Request, next http.Handler)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.intercept = f
}
