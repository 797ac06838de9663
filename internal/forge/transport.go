package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/hashicorp/go-retryablehttp"
)

const (
	maxInFlight = 16
	// maxAnswer holds a page of 100 pull requests whose descriptions are all as long as GitHub allows.
	maxAnswer  = 32 << 20
	maxRetries = 3
	firstPause = 100 * time.Millisecond
	// maxLimitWait is how long one request waits for rate limits, in all.
	maxLimitWait = 65 * time.Second
)

var (
	errHang     = errors.New("the forge did not answer")
	errTooLarge = errors.New("the forge's answer is larger than " + humanize.IBytes(maxAnswer))
)

// newClient returns the client that both forges use. It gives every answer, whatever its status,
// already read into memory, except that a rate limit which it does not wait out is an error.
// Pass its errors through plain.
func newClient(timeout time.Duration) *http.Client {
	wire := http.DefaultTransport.(*http.Transport).Clone()
	wire.MaxIdleConnsPerHost = maxInFlight
	return &http.Client{Transport: conditional(retrying(bounded(wire, timeout))), CheckRedirect: checkRedirect}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// checkRedirect follows a renamed repository. It keeps the token on the configured host, and
// keeps a write from turning into a read, whose 200 would pass for success.
func checkRedirect(next *http.Request, via []*http.Request) error {
	switch first := via[0]; {
	case next.URL.Scheme != first.URL.Scheme || !strings.EqualFold(next.URL.Host, first.URL.Host):
		return fmt.Errorf("the forge redirects to %s, which is not the configured address", oneLine(next.URL.Scheme+"://"+next.URL.Host))
	case next.Method != first.Method:
		return fmt.Errorf("the forge redirects a %s: if the repository was renamed, use its new name", first.Method)
	case len(via) > 5:
		return errors.New("the forge redirects too often")
	}
	return nil
}

// bounded makes one attempt, within the limits on concurrency, time and size.
// While a rate limit lasts it sends nothing, and fails with that limit: GitHub may ban a client that goes on.
func bounded(wire http.RoundTripper, timeout time.Duration) roundTripper {
	slots := make(chan struct{}, maxInFlight)
	var limit longestLimit
	return func(r *http.Request) (*http.Response, error) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
		if lasting := limit.lasting(); lasting != nil {
			return nil, lasting
		}
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		var body []byte
		answer, err := wire.RoundTrip(r.WithContext(ctx))
		if err == nil {
			body, err = io.ReadAll(io.LimitReader(answer.Body, maxAnswer+1))
			_ = answer.Body.Close()
		}
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, fmt.Errorf("%w within %s", errHang, timeout)
		case err != nil:
			return nil, fmt.Errorf("%w at %s: %w", ErrUnreachable, r.URL.Host, err)
		case len(body) > maxAnswer:
			return nil, errTooLarge
		}
		// A refusal may quote the token, and its text ends up in logs and comments.
		if _, secret, _ := strings.Cut(r.Header.Get("Authorization"), " "); answer.StatusCode >= 400 && len(secret) >= 8 {
			body = bytes.ReplaceAll(body, []byte(secret), []byte("[secret]"))
		}
		answer.Body, answer.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		if met := rateLimit(answer, body); met != nil {
			limit.note(met)
			return nil, met
		}
		return answer, nil
	}
}

// retrying repeats what is worth repeating and safe to repeat.
func retrying(once http.RoundTripper) roundTripper {
	attempts := &http.Client{Transport: once, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(r *http.Request) (*http.Response, error) {
		var hung bool
		var wait, waited time.Duration
		client := &retryablehttp.Client{
			HTTPClient:   attempts,
			RetryMax:     maxRetries,
			ErrorHandler: retryablehttp.PassthroughErrorHandler,
			Backoff: func(_, _ time.Duration, attempt int, _ *http.Response) time.Duration {
				return max(wait, firstPause<<attempt)
			},
			CheckRetry: func(ctx context.Context, answer *http.Response, err error) (bool, error) {
				wait = 0
				limit, limited := errors.AsType[*limitError](err)
				switch {
				case err != nil && ctx.Err() != nil:
					return false, ctx.Err()
				case limited: // The forge turned it away unread, so even a new review may be sent again.
					wait = max(time.Until(limit.until), 0)
					if waited += wait; waited > maxLimitWait {
						limit.tooLong.Store(true)
					}
					return !limit.tooLong.Load(), nil
				case !repeatable(r) || errors.Is(err, errTooLarge):
					return false, nil
				case errors.Is(err, errHang):
					again := !hung
					hung = true
					return again, nil
				}
				return err != nil || answer.StatusCode >= 500, nil
			},
		}
		request, err := retryablehttp.FromRequest(r.Clone(r.Context()))
		if err != nil {
			return nil, err
		}
		answer, err := client.Do(request)
		return answer, plain(err)
	}
}

// repeatable reports whether sending a request twice does no more than sending it once.
func repeatable(r *http.Request) bool {
	last := path.Base(r.URL.Path)
	return r.Method != http.MethodPost || last == "dismissals" || last == "access_tokens" || last == "graphql"
}
