package board

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/runagent/runagent/campaign"
)

// server reads the campaign only when a page asks.
type server struct {
	*Listener
	// ctx is the server's and no request's, so that a page that leaves spoils nothing that is kept.
	ctx context.Context

	mu       sync.Mutex
	reader   *reader
	sections []part

	// examining lets one source be read at a time, however many pages are open.
	examining sync.Mutex
	examined  map[string]examined
}

type examined struct {
	examination
	size  int64
	until time.Time
}

// Serve answers until ctx ends.
func (l *Listener) Serve(ctx context.Context, c *campaign.Campaign) error {
	s := &server{Listener: l, ctx: ctx, reader: newReader(c), examined: map[string]examined{}}
	web := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		DisableGeneralOptionsHandler: true, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(l.socket); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	// A diff under way must first remove its temporary files.
	s.examining.Lock()
	defer s.examining.Unlock()
	return nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy":      policy("'self'") + "; frame-ancestors 'none'",
		"Cross-Origin-Resource-Policy": "same-origin",
		"X-Content-Type-Options":       "nosniff",
		"Referrer-Policy":              "no-referrer",
		"Cache-Control":                "no-store",
	} {
		w.Header().Set(name, value)
	}
	split := min(len(s.path), len(r.URL.Path))
	var err error
	switch page := r.URL.Path[split:]; {
	case !s.ours(r.Host):
		http.Error(w, "This is not the board's host name: use the address that `runagent board` printed.", http.StatusForbidden)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "The board is read-only.", http.StatusMethodNotAllowed)
	case subtle.ConstantTimeCompare([]byte(r.URL.Path[:split]), []byte(s.path)) != 1 || !slices.Contains([]string{"", "sections", "contract"}, page):
		http.Error(w, "There is no such page: use the address that `runagent board` printed.", http.StatusNotFound)
	default:
		err = s.answer(w, r, page)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// answer gives the whole page, or those parts whose digests the page does not have.
func (s *server) answer(w http.ResponseWriter, r *http.Request, page string) error {
	now, parts, err := s.current()
	if err != nil {
		return err
	}
	query := r.URL.Query()
	switch page {
	case "":
		whole, err := renderPage(now, parts, nil, true)
		if err == nil {
			w.Header().Set("Content-Type", "text/html; charset=utf-8")
			_, _ = io.WriteString(w, whole) // The reader may have left.
		}
		return err
	case "contract":
		k := now.byID[query.Get("id")]
		if query.Get("id") == looseID {
			k = now.loose
		} else if k == nil {
			http.Error(w, "There is no such contract.", http.StatusNotFound)
			return nil
		}
		detail, err := render("detail", detailOf(now, k, s.examine(now.c, k), contractRoom))
		if err != nil {
			return err
		}
		parts = []part{detail}
	}
	w.Header().Set("Content-Type", "application/json")
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return slices.Contains(query["have"], p.Digest) }))
	return nil
}

func (s *server) current() (now *snapshot, sections []part, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.reader.last
	if now = s.reader.read(s.ctx); now != last || s.sections == nil {
		s.sections, err = renderSections(now)
	}
	return now, s.sections, err
}

// examine reads a source again on a new record, and otherwise spends at most a twentieth of the
// time on it: an edit by hand leaves no record, and hashing a large tree is slow.
func (s *server) examine(c *campaign.Campaign, k *contract) examination {
	const kept = 16
	s.examining.Lock()
	defer s.examining.Unlock()
	start := time.Now()
	if known, ok := s.examined[k.ID]; ok && known.size == k.read.Size && start.Before(known.until) || s.ctx.Err() != nil {
		return known.examination
	}
	if len(s.examined) > kept {
		clear(s.examined)
	}
	e := examine(s.ctx, c, k, contractRoom)
	s.examined[k.ID] = examined{e, k.read.Size, time.Now().Add(max(2*time.Second, 20*time.Since(start)))}
	return e
}
