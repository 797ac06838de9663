package forge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func answering(status int, body string, header ...string) roundTripper {
	return func(*http.Request) (*http.Response, error) {
		answer := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
		for i := 0; i < len(header); i += 2 {
			answer.Header.Set(header[i], header[i+1])
		}
		return answer, nil
	}
}

func hanging(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, context.Cause(r.Context())
}

// The clock of synctest starts at 2000-01-01, which is 946684800.
func TestTransportRetries(t *testing.T) {
	const review, quick = "POST /pulls/1/reviews", 700 * time.Millisecond
	ok, broken := answering(200, ""), func(*http.Request) (*http.Response, error) { return nil, io.ErrUnexpectedEOF }
	type wire = []roundTripper // The last one repeats.
	for _, c := range []struct {
		name, request string
		wire          wire
		sent          int
		took          time.Duration
		want          string // The status, or part of the error.
	}{
		{"a passing 502", "GET /x", wire{answering(502, ""), broken, ok}, 3, 300 * time.Millisecond, "OK"},
		{"a lasting 500", "GET /x", wire{answering(500, "")}, 4, quick, "Internal Server Error"},
		{"a lasting break", "PATCH /x", wire{broken}, 4, quick, "connection to the forge failed"},
		{"a dismissal", "POST /reviews/1/dismissals", wire{broken, ok}, 2, firstPause, "OK"},
		{"a review and a 502", review, wire{answering(502, ""), ok}, 1, 0, "Bad Gateway"},
		{"a review and a break", review, wire{broken, ok}, 1, 0, "connection to the forge failed"},
		{"a review and a hang", review, wire{hanging, ok}, 1, time.Second, "did not answer within 1s"},
		{"a review and a limit", review, wire{answering(403, "", "Retry-After", "60"), ok}, 2, time.Minute, "OK"},
		{"a hang", "GET /x", wire{hanging}, 2, 2*time.Second + firstPause, "did not answer within 1s"},
		{"a refusal", "GET /x", wire{answering(403, "", "X-Ratelimit-Remaining", "9", "X-Ratelimit-Reset", "946684810")}, 1, 0, "Forbidden"},
		{"a reset", "GET /x", wire{answering(403, "", "X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", "946684810"), ok}, 2, 10 * time.Second, "OK"},
		{"a reset by another clock", "GET /x", wire{answering(429, "", "X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", "946688405", "Date", "Sat, 01 Jan 2000 01:00:00 GMT"), ok}, 2, 5 * time.Second, "OK"},
		{"a date", "GET /x", wire{answering(429, "", "Retry-After", "Sat, 01 Jan 2000 00:00:07 GMT"), ok}, 2, 7 * time.Second, "OK"},
		{"a long limit", "GET /x", wire{answering(429, "", "Retry-After", "3600")}, 1, 0, "429: rate limit exceeded until 2000-01-01T01:00:00Z"},
		{"limits that add up", "GET /x", wire{answering(429, "", "Retry-After", "40")}, 2, 40 * time.Second, "until 2000-01-01T00:01:20Z"},
		{"a limit of no length", "GET /x", wire{answering(429, "", "Retry-After", "0")}, 4, quick, "rate limit exceeded"},
		{"an unstated limit", "GET /x", wire{answering(403, "You have exceeded a secondary rate limit")}, 1, 0, "403: rate limit exceeded until 2000-01-01T00:01:00Z"},
		{"a huge answer", "GET /x", wire{answering(200, strings.Repeat("x", maxAnswer+1))}, 1, 0, "larger than 32 MiB"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sent, start := 0, time.Now()
				method, path, _ := strings.Cut(c.request, " ")
				r, _ := http.NewRequest(method, "http://forge.invalid"+path, strings.NewReader("text"))
				answer, err := retrying(bounded(roundTripper(func(r *http.Request) (*http.Response, error) {
					if body, _ := io.ReadAll(r.Body); string(body) != "text" {
						t.Errorf("attempt %d sent %q", sent, body)
					}
					sent++
					return c.wire[min(sent, len(c.wire))-1](r)
				}), time.Second))(r)
				if err == nil {
					err = errors.New(http.StatusText(answer.StatusCode))
				}
				if !strings.Contains(err.Error(), c.want) || sent != c.sent || time.Since(start) != c.took {
					t.Errorf("got %q after %d requests and %s, want %q after %d and %s", err, sent, time.Since(start), c.want, c.sent, c.took)
				}
			})
		})
	}
}

func TestTransportConcurrencyAndCancel(t *testing.T) {
	for name, wire := range map[string]roundTripper{"hang": hanging, "limit": answering(429, "", "Retry-After", "30")} {
		synctest.Test(t, func(t *testing.T) {
			var sent atomic.Int64
			send := retrying(bounded(roundTripper(func(r *http.Request) (*http.Response, error) { sent.Add(1); return wire(r) }), time.Minute))
			ctx, cancel := context.WithCancelCause(t.Context())
			var all sync.WaitGroup
			for range 40 {
				all.Go(func() {
					r, _ := http.NewRequestWithContext(ctx, "GET", "http://forge.invalid/", nil)
					if _, err := send(r); !errors.Is(err, context.Canceled) {
						t.Errorf("%s: got %v", name, err)
					}
				})
			}
			synctest.Wait()
			// Once a limit is known, the others wait unsent.
			if n := sent.Load(); n > maxInFlight || name == "hang" && n != maxInFlight {
				t.Errorf("%s: %d were sent, with %d places", name, n, maxInFlight)
			}
			cancel(errors.New("a newer push"))
			all.Wait()
		})
	}
}

func TestTransportOnTheWire(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another address was reached") }))
	defer other.Close()
	mux := http.NewServeMux()
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	mux.Handle("/renamed", http.RedirectHandler("/echo", http.StatusMovedPermanently))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("Authorization"), http.StatusUnauthorized)
	})
	mux.HandleFunc("/stall", func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	for request, want := range map[string]string{
		"GET /away": "not the configured address", "GET /renamed": "Bearer [secret]", "DELETE /renamed": "use its new name",
		"GET /loop": "too often", "GET /stall": "did not answer",
	} {
		method, path, _ := strings.Cut(request, " ")
		r, _ := http.NewRequest(method, server.URL+path, nil)
		r.Header.Set("Authorization", "Bearer made-up-token")
		timeout := time.Minute
		if path == "/stall" {
			timeout = 50 * time.Millisecond
		}
		answer, err := newClient(timeout).Do(r)
		if err == nil {
			body, _ := io.ReadAll(answer.Body)
			err = errors.New(string(body))
		}
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %q, want %q", request, err, want)
		}
	}
}

func TestTransportErrorIsOneShortLine(t *testing.T) {
	err := &statusError{404, "no\r\n\x1b[31msuch " + strings.Repeat("é", 500)}
	if text := err.Error(); !strings.HasPrefix(text, "the forge answered 404: no [31msuch é") || len([]rune(text)) > 230 {
		t.Errorf("got %q", text)
	}
	if !errors.Is(err, ErrNotFound) || errors.Is(&statusError{status: 403}, ErrNotFound) {
		t.Error("404, and nothing else, is ErrNotFound")
	}
}

func TestTransportStopsUntilTheReset(t *testing.T) {
	for name, c := range map[string]struct {
		limit roundTripper
		lasts time.Duration
	}{
		"long":                {answering(403, "", "X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", "946688400"), time.Hour},
		"unstated":            {answering(429, ""), time.Minute},
		"short, but repeated": {answering(429, "", "Retry-After", "40"), 40 * time.Second},
	} {
		synctest.Test(t, func(t *testing.T) {
			sent, wire := 0, c.limit
			send := retrying(bounded(roundTripper(func(r *http.Request) (*http.Response, error) { sent++; return wire(r) }), time.Second))
			ask := func(method string) error {
				r, _ := http.NewRequest(method, "http://forge.invalid/x", nil)
				_, err := send(r)
				return err
			}
			first := ask("GET")
			sent, wire = 0, answering(200, "")
			time.Sleep(c.lasts - time.Second)
			for _, method := range []string{"GET", "POST"} {
				if err := ask(method); !errors.Is(err, ErrRateLimited) || err.Error() != first.Error() || sent != 0 {
					t.Errorf("%s: a %s just before the end gave %v after %d requests, want %v", name, method, err, sent, first)
				}
			}
			time.Sleep(time.Second)
			if err := ask("GET"); err != nil || sent != 1 {
				t.Errorf("%s: at the end, got %v after %d requests", name, err, sent)
			}
		})
	}
}

func TestTransportKeepsABoundedAmount(t *testing.T) {
	cache, body := &answerCache{answers: map[string]keptAnswer{}}, make([]byte, 1<<20)
	for i := range 200 {
		cache.put(fmt.Sprint(i%100), keptAnswer{body: body})
	}
	if n := len(cache.answers); n != maxKept>>20-1 {
		t.Errorf("it keeps %d answers of 1 MiB", n)
	}
}

func TestLogKeepsItsEnd(t *testing.T) {
	var end tail
	for i := range 200_000 {
		_, _ = fmt.Fprintf(&end, "line %d of the log\n", i)
	}
	if log := endOfLog(string(end)); len(end) > 2*logWindow || len(log) > MaxCheckLog || !strings.HasPrefix(log, "line ") || !strings.HasSuffix(log, "line 199999 of the log") {
		t.Errorf("it held %d bytes, and gave %d: %.30q", len(end), len(log), log)
	}
	if log := endOfLog(strings.Repeat("€", MaxCheckLog)); log != strings.Repeat("€", MaxCheckLog/3) {
		t.Errorf("one long line became %d bytes: %.10q", len(log), log)
	}
}

func TestLogIsRedirectedWithoutTheToken(t *testing.T) {
	store := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "a log"+r.Header.Get("Authorization")+r.Header.Get("Referer"))
	}))
	defer store.Close()
	server := httptest.NewServer(http.RedirectHandler(store.URL, http.StatusFound))
	defer server.Close()
	if log, err := newLogReader(time.Minute).read(t.Context(), server.URL, "made-up-token"); log != "a log" || err != nil {
		t.Errorf("got %q, %v", log, err)
	}
}
