package board

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/runagent/runagent/campaign"
)

// server reads the campaign once as it starts, and then only when a page asks.
type server struct {
	*Listener
	// ctx is the server's and no request's.
	ctx context.Context
	// actions is nil for a board that only shows.
	actions *Actions

	mu       sync.Mutex
	reader   *reader
	sections []part

	examiner examiner
	sent     sent
}

// Serve reads the campaign, calls ready, and answers until ctx ends. actions may be nil.
func (l *Listener) Serve(ctx context.Context, c *campaign.Campaign, actions *Actions, ready func()) error {
	s := &server{Listener: l, ctx: ctx, actions: actions, reader: newReader(c), examiner: examiner{ctx: ctx, keepsVersions: actions != nil}}
	if _, _, err := s.current(false); err != nil {
		return err
	}
	ready()
	web := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		DisableGeneralOptionsHandler: true, BaseContext: func(net.Listener) context.Context { return ctx }}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	if err := web.Serve(l.socket); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	s.examiner.wait()
	if actions != nil {
		actions.wait()
	}
	return nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	for name, value := range map[string]string{
		"Content-Security-Policy":      policy("'self'") + "; frame-ancestors 'none'",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Cross-Origin-Opener-Policy":   "same-origin",
		"X-Content-Type-Options":       "nosniff",
		"Referrer-Policy":              "no-referrer",
		"Cache-Control":                "no-store",
	} {
		w.Header().Set(name, value)
	}
	split := min(len(s.path), len(r.URL.Path))
	inPath := subtle.ConstantTimeCompare([]byte(r.URL.Path[:split]), []byte(s.path)) == 1
	var err error
	switch page := r.URL.Path[split:]; {
	case !s.ours(r.Host):
		http.Error(w, "This is not the board's host name: use the address that `runagent board` printed.", http.StatusForbidden)
	case s.actions != nil && r.Method == http.MethodPost && inPath && page == "act":
		err = s.actions.serve(s.ctx, w, r)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "The board is read-only.", http.StatusMethodNotAllowed)
	case !inPath || !slices.Contains([]string{"", "sections", "contract"}, page):
		http.Error(w, "There is no such page: use the address that `runagent board` printed.", http.StatusNotFound)
	default:
		err = s.answer(w, r.URL.Query(), page)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

// answer gives the whole page, or those parts whose digests the page does not have.
func (s *server) answer(w http.ResponseWriter, query url.Values, name string) error {
	now, sections, err := s.current(name != "") // The first view does not wait for what its first update brings.
	if err != nil {
		return err
	}
	w.Header().Set("Runagent-Campaign", now.Identity()+" "+url.PathEscape(now.Name()))
	var parts []part
	switch k := now.byID[query.Get("id")]; {
	case name != "contract":
		parts, err = s.overview(now, sections, query)
	case query.Get("id") == looseID:
		parts, err = s.panel(now, now.loose, query)
	case k != nil:
		parts, err = s.panel(now, k, query)
	default:
		http.Error(w, "There is no such contract.", http.StatusNotFound)
		return nil
	}
	if err != nil {
		return err
	} else if name != "" {
		return s.sendParts(w, parts, query)
	}
	s.sent.remember(parts)
	whole, err := render("page", page{snapshot: now, Sections: parts, Live: true})
	if err == nil {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_, _ = io.WriteString(w, string(whole.HTML)) // The reader may have left.
	}
	return err
}

// overview adds to the sections those that differ from one page or board to another.
func (s *server) overview(now *snapshot, sections []part, query url.Values) ([]part, error) {
	request, err := render("request", struct{ Acts, HasBudget bool }{s.actions != nil, now.c.Config.BudgetUSD > 0})
	if err != nil {
		return nil, err
	}
	rows, _ := strconv.Atoi(query.Get("rows"))
	contracts, err := render("contracts", tableOf(now, query.Get("filter"), max(rows, pageRows)))
	return slices.Concat(sections[:1], []part{request}, sections[1:], []part{contracts}), err
}

// sendParts leaves out the parts that the page has and, if it asks for a delta, the pieces of the others that it has.
func (s *server) sendParts(w http.ResponseWriter, parts []part, query url.Values) (err error) {
	changed := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return slices.Contains(query["have"], p.Digest) })
	if query.Has("delta") {
		for i, p := range changed {
			if changed[i], err = s.sent.shorten(p, query["have"]); err != nil {
				return err
			}
		}
		s.sent.remember(parts)
	}
	sendJSON(w, http.StatusOK, changed)
	return nil
}

func sendJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // The reader may have left.
}

func (s *server) current(tick bool) (now *snapshot, sections []part, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.reader.last
	if now = s.reader.read(s.ctx, tick); now != last || s.sections == nil {
		s.sections, err = renderSections(now)
	}
	return now, s.sections, err
}
