package forge

import (
	"bytes"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"
)

// limitError is a rate limit.
type limitError struct {
	status int
	until  time.Time
	// tooLong says that no request is to wait for its end. Once one has given up, the others fail at once.
	tooLong atomic.Bool
}

func (e *limitError) Error() string {
	return fmt.Sprintf("the forge answered %d: rate limit exceeded until %s", e.status, e.until.UTC().Format(time.RFC3339))
}

func (e *limitError) Is(target error) bool { return target == ErrRateLimited }

// rateLimit tells a limit from a refusal: GitHub answers 403 to both, and sends its reset time with every answer.
func rateLimit(answer *http.Response, body []byte) *limitError {
	status, header := answer.StatusCode, answer.Header
	// GraphQL reports a limit in the body of a 200.
	inBody := header.Get("X-Ratelimit-Resource") == "graphql" && strings.HasPrefix(gjson.GetBytes(body, "errors.0.type").String(), "RATE_LIMIT")
	if status != http.StatusForbidden && status != http.StatusTooManyRequests && !inBody {
		return nil
	}
	limit := &limitError{status: status}
	forgeNow, err := http.ParseTime(header.Get("Date")) // Its clock need not agree with ours.
	if err != nil {
		forgeNow = time.Now()
	}
	var wait time.Duration
	if seconds, err := strconv.ParseUint(header.Get("Retry-After"), 10, 32); err == nil {
		wait = time.Duration(seconds) * time.Second
	} else if until, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		wait = until.Sub(forgeNow)
	} else if reset, err := strconv.ParseUint(header.Get("X-Ratelimit-Reset"), 10, 33); err == nil && header.Get("X-Ratelimit-Remaining") == "0" {
		wait = time.Unix(int64(reset), 0).Sub(forgeNow)
	} else if status != http.StatusForbidden || bytes.Contains(body, []byte("rate limit")) {
		wait = time.Minute // GitHub asks for at least that, where it states no time.
		limit.tooLong.Store(true)
	} else {
		return nil
	}
	limit.until = time.Now().Add(min(max(wait, 0), 24*time.Hour))
	return limit
}

// longestLimit remembers the rate limit that ends last. It is safe for concurrent use.
type longestLimit struct {
	mu    sync.Mutex
	limit *limitError
}

func (l *longestLimit) note(met *limitError) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limit == nil || met.until.After(l.limit.until) {
		l.limit = met
	}
}

// lasting returns it, or nil once it has ended.
func (l *longestLimit) lasting() *limitError {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.limit == nil || !time.Now().Before(l.limit.until) {
		return nil
	}
	return l.limit
}
