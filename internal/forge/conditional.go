package forge

import (
	"bytes"
	"cmp"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// maxKept bounds the answers that one client keeps, in bytes.
const maxKept = 32 << 20

// keptAnswer is an answer that came with an ETag.
type keptAnswer struct {
	header http.Header
	body   []byte
}

// size counts a generous amount for the address and the header.
func (a keptAnswer) size() int { return len(a.body) + 4096 }

// answerCache keeps answers by their address. It is safe for concurrent use.
type answerCache struct {
	mu      sync.Mutex
	answers map[string]keptAnswer
	size    int
}

func (c *answerCache) get(key string) (keptAnswer, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	answer, ok := c.answers[key]
	return answer, ok
}

// put makes room at random. A sync reads in a cycle, in which the answer used longest ago is the next one needed.
func (c *answerCache) put(key string, answer keptAnswer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if old, ok := c.answers[key]; ok {
		c.size -= old.size()
	}
	c.answers[key] = answer
	c.size += answer.size()
	for key, old := range c.answers {
		if c.size <= maxKept {
			break
		}
		delete(c.answers, key)
		c.size -= old.size()
	}
}

// conditional sends each read with the ETag of the last answer to it. GitHub does not count a 304 against
// the rate limit. Every read still reaches the forge under its own token, so it is as fresh as any other.
// next must give answers that are in memory.
func conditional(next http.RoundTripper) roundTripper {
	cache := &answerCache{answers: map[string]keptAnswer{}}
	return func(r *http.Request) (*http.Response, error) {
		if r.Method != http.MethodGet {
			return next.RoundTrip(r)
		}
		key := r.URL.String() + " " + r.Header.Get("Accept")
		kept, known := cache.get(key)
		if known {
			r = r.Clone(r.Context())
			r.Header.Set("If-None-Match", kept.header.Get("Etag"))
		}
		answer, err := next.RoundTrip(r)
		switch {
		case err != nil:
			return nil, err
		case known && answer.StatusCode == http.StatusNotModified:
			header := kept.header.Clone()
			maps.Copy(header, answer.Header)
			answer.StatusCode, answer.Status, answer.Header = http.StatusOK, "200 OK", header
			answer.Body, answer.ContentLength = io.NopCloser(bytes.NewReader(kept.body)), int64(len(kept.body))
		case answer.StatusCode == http.StatusOK && answer.Header.Get("Etag") != "":
			body, _ := io.ReadAll(answer.Body)
			answer.Body = io.NopCloser(bytes.NewReader(body))
			if len(body) <= maxKept/4 && !mayGainPage(r, answer.Header, body) {
				cache.put(key, keptAnswer{answer.Header.Clone(), bytes.Clone(body)})
			}
		}
		return answer, nil
	}
}

// mayGainPage reports whether an answer is a list's last page, and full. Its ETag stays the same when
// another page follows it, and a 304 need not tell of that page.
func mayGainPage(r *http.Request, header http.Header, body []byte) bool {
	list := gjson.ParseBytes(body)
	size, _ := strconv.ParseInt(r.URL.Query().Get("per_page"), 10, 64)
	return list.IsArray() && list.Get("#").Int() >= cmp.Or(size, 30) && !strings.Contains(header.Get("Link"), `rel="next"`)
}
