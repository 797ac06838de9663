package forge

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"
	"unicode"
)

const (
	// MaxCheckLog is the most that CheckLog returns, in bytes.
	MaxCheckLog = 16 << 10
	// logWindow is how much of a log's end is searched for the step that failed.
	logWindow = 512 << 10
)

// logReader downloads the logs of jobs. They can be far larger than any answer of the API, so it keeps only their end.
type logReader struct {
	client *http.Client
}

func newLogReader(timeout time.Duration) logReader {
	return logReader{&http.Client{Timeout: 4 * timeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		// net/http alone would keep the token for another port, or for a subdomain.
		if first := via[0].URL; next.URL.Scheme != first.Scheme || !strings.EqualFold(next.URL.Host, first.Host) {
			next.Header.Del("Authorization")
		}
		next.Header.Del("Referer") // The address of a log can be a secret itself.
		if len(via) > 5 {
			return errors.New("the forge redirects too often")
		}
		return nil
	}}}
}

// read returns the end of the log at address, which must come from the forge's API. token may be "".
func (l logReader) read(ctx context.Context, address, token string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return "", plain(err)
	}
	request.Header.Set("User-Agent", "runagent")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	answer, err := l.client.Do(request)
	if err != nil {
		return "", fmt.Errorf("%w at %s: %w", ErrUnreachable, request.URL.Host, plain(err))
	}
	defer func() { _ = answer.Body.Close() }()
	if answer.StatusCode != http.StatusOK {
		return "", &statusError{status: answer.StatusCode}
	}
	var end tail
	if _, err := io.Copy(&end, answer.Body); err != nil {
		return "", fmt.Errorf("%w at %s: %w", ErrUnreachable, request.URL.Host, err)
	}
	return endOfLog(untilLastError(end)), nil
}

// tail keeps at least the last logWindow bytes that are written to it, and at most twice as many.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	if *t = append(*t, p...); len(*t) > 2*logWindow {
		*t = append((*t)[:0], (*t)[len(*t)-logWindow:]...)
	}
	return len(p), nil
}

// untilLastError drops what Actions logs after the step that failed, which is pages of cleaning up.
func untilLastError(log []byte) string {
	if at := bytes.LastIndex(log, []byte("##[error]")); at >= 0 {
		line, _, _ := bytes.Cut(log[at:], []byte("\n"))
		log = log[:at+len(line)]
	}
	return string(log)
}

// logNoise matches the time at the start of a line, and a terminal's colours.
var logNoise = regexp.MustCompile(`(?m)^\x{feff}?\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;?]*[A-Za-z]`)

// endOfLog returns at most MaxCheckLog bytes of printable text, in whole lines unless one alone is too long.
func endOfLog(log string) string {
	log = strings.Map(func(r rune) rune {
		if r == '\n' || r == '\t' || unicode.IsGraphic(r) {
			return r
		}
		return -1
	}, logNoise.ReplaceAllString(log, ""))
	if log = strings.TrimSpace(log); len(log) <= MaxCheckLog {
		return log
	}
	log = log[len(log)-MaxCheckLog:]
	if _, whole, ok := strings.Cut(log, "\n"); ok && len(whole) > MaxCheckLog/2 {
		return whole
	}
	return strings.ToValidUTF8(log, "")
}

// noLog reports whether err says that a log has expired, never existed or is not for us to read.
func noLog(err error) bool {
	status := statusOf(err)
	return status == http.StatusNotFound || status == http.StatusGone || status == http.StatusForbidden
}
