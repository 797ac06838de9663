package forgetest

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// hubLimit is the primary rate limit, which all tokens share here. With no reset there is none.
type hubLimit struct {
	remaining int
	reset     time.Time
}

// LimitRequests lets n more requests to the API count, and refuses the others until reset. A 304 does not count.
func (g *FakeGitHub) LimitRequests(n int, reset time.Time) {
	defer g.lock()()
	g.limit = hubLimit{n, reset}
}

// limited reports whether the limit is used up, and puts its state into an answer's header.
func (g *FakeGitHub) limited(answer http.Header) bool {
	defer g.lock()()
	limit := g.limit
	if !time.Now().Before(limit.reset) {
		limit = hubLimit{5000, time.Now().Add(time.Hour)}
	}
	answer.Set("X-Ratelimit-Remaining", strconv.Itoa(max(limit.remaining-1, 0)))
	answer.Set("X-Ratelimit-Reset", strconv.FormatInt(limit.reset.Unix(), 10))
	return limit.remaining <= 0
}

// send answers 304 to a read whose ETag still holds, and counts any other request.
// An ETag is about the body alone, and a 304 has no links to other pages.
func (g *FakeGitHub) send(w http.ResponseWriter, c *hubCall, body []byte) {
	if c.Method == http.MethodGet && c.status == http.StatusOK {
		etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(body))
		if w.Header().Set("Etag", etag); c.Header.Get("If-None-Match") == etag {
			w.Header().Del("Link")
			w.WriteHeader(http.StatusNotModified)
			return
		}
	}
	unlock := g.lock()
	g.limit.remaining--
	unlock()
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(c.status)
	_, _ = w.Write(body)
}
