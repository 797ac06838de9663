package gateway

import (
	"bytes"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/runagent/runagent/internal/lazy"
)

// Style is a provider's kind of API.
type Style string

// The styles that the gateway knows.
const (
	Anthropic Style = "Anthropic"
	OpenAI    Style = "OpenAI"
	Gemini    Style = "Gemini"
)

// routes are all that a key is ever sent to.
var routes = map[string]Style{
	"/v1/messages": Anthropic, "/v1/messages/count_tokens": Anthropic,
	"/v1/chat/completions": OpenAI, "/v1/responses": OpenAI,
}

// geminiRoute matches the further routes, which name their model.
var geminiRoute = lazy.Regexp(`^/v1beta/models/\w[\w.-]*:(?:generateContent|streamGenerateContent|countTokens)$`)

// styleOf returns a route's style, or "", and the route without its version.
func styleOf(route string) (style Style, rest string) {
	if geminiRoute().MatchString(route) {
		return Gemini, strings.TrimPrefix(route, "/v1beta")
	}
	return routes[route], strings.TrimPrefix(route, "/v1")
}

// Provider is where the model calls of one style go.
type Provider struct {
	Style Style
	// Base takes the place of /v1 or /v1beta in a route, as https://api.anthropic.com/v1 does.
	Base *url.URL
	// Key is empty for a provider that needs none.
	Key string
}

// dropped are the headers that could make a call into another, or its answer unreadable to us.
var dropped = strings.Fields(`Authorization X-Api-Key X-Goog-Api-Key Cookie Accept-Encoding Range Connection Upgrade
	X-Http-Method X-Http-Method-Override X-Method-Override X-Original-Url X-Rewrite-Url`)

func (g *Gateway) callModel(w http.ResponseWriter, r *http.Request) {
	route := r.URL.EscapedPath()
	style, rest := styleOf(route)
	i := slices.IndexFunc(g.config.Providers, func(p Provider) bool { return p.Style == style })
	if r.Method == http.MethodHead { // A CLI warms its connection so.
		w.WriteHeader(http.StatusForbidden)
		return
	}
	if i < 0 || r.Method != http.MethodPost {
		g.deny(w, fmt.Sprintf("the sealed sandbox refused %.300q: it is no model call to the role's provider", r.Method+" "+route))
		return
	}
	// The key goes where the token came.
	header, scheme := "X-Api-Key", ""
	if style == Gemini {
		header = "X-Goog-Api-Key"
	}
	if r.Header.Get(header) == "" {
		header, scheme = "Authorization", "Bearer "
	}
	if g.config.Token == "" || !same(r.Header.Get(header), scheme+g.config.Token) {
		http.Error(w, "runagent's gateway: this is not the token of this run", http.StatusUnauthorized)
		return
	}
	provider := g.config.Providers[i]
	out := &masked{ResponseWriter: w, forms: keyForms(provider.Key)}
	g.relay(out, r, true, func(p *httputil.ProxyRequest) {
		provider.aim(p, rest)
		for _, name := range dropped {
			p.Out.Header.Del(name)
		}
		if provider.Key != "" {
			p.Out.Header.Set(header, scheme+provider.Key)
		}
	})
	out.end()
}

func same(given, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1
}

// aim sends a request to the provider. rest is its route without the version.
func (provider Provider) aim(p *httputil.ProxyRequest, rest string) {
	to := *provider.Base
	to.Path, to.RawPath, to.RawQuery = strings.TrimSuffix(to.Path, "/")+rest, "", p.Out.URL.RawQuery
	p.Out.URL, p.Out.Host = &to, ""
}

// relay makes a call to the provider. If it is the command's own and asks a model, OnAnswer hears of it.
func (g *Gateway) relay(w http.ResponseWriter, r *http.Request, own bool, rewrite func(*httputil.ProxyRequest)) {
	route := r.URL.EscapedPath()
	style, _ := styleOf(route)
	counts := strings.HasSuffix(route, "/count_tokens") || strings.HasSuffix(route, ":countTokens")
	watched := own && style != "" && !counts && r.Method == http.MethodPost && g.beginCall()
	var seen reading
	if watched {
		body := &request{ReadCloser: r.Body}
		r = r.WithContext(r.Context())
		r.Body = body
		seen.answer.Began = time.Now()
		defer g.endCall(r.Context(), body, &seen) // The proxy panics when either side hangs up.
	}
	proxy := httputil.ReverseProxy{
		Transport: g.models, FlushInterval: -1, ErrorLog: quiet, Rewrite: rewrite,
		ModifyResponse: func(answer *http.Response) error {
			if coding := answer.Header.Get("Content-Encoding"); coding != "" && coding != "identity" {
				return fmt.Errorf("the provider's answer has the encoding %q, which was not asked for", coding)
			}
			if watched && answer.StatusCode != http.StatusSwitchingProtocols {
				seen.begin(answer)
			}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				seen.answer.Status, seen.held = http.StatusBadGateway, []byte(err.Error())
				lookup, failed := errors.AsType[*net.DNSError](err)
				seen.answer.Unreachable = failed && lookup.IsNotFound || errors.Is(err, syscall.ECONNREFUSED)
			}
			g.unreached(w, r, err)
		},
	}
	proxy.ServeHTTP(w, r)
}

// beginCall reports whether there is anyone to tell of a call. If so, endCall must follow.
func (g *Gateway) beginCall() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.denied == nil || g.config.OnAnswer == nil {
		return false
	}
	g.calls.Add(1)
	g.inFlight.Add(1)
	return true
}

func (g *Gateway) endCall(ctx context.Context, body *request, seen *reading) {
	defer g.calls.Done()
	defer g.inFlight.Add(-1)
	answer := seen.end()
	answer.Aside, answer.Left, answer.Cut = body.aside.Load(), ctx.Err() != nil, answer.Cut || answer.Status == 0
	g.config.OnAnswer(answer)
}

// minKey leaves alone the placeholders that local servers take, which are words that a model writes too.
const minKey = 10

// keyForms are the ways in which an answer may quote a key.
func keyForms(key string) [][]byte {
	if len(key) < minKey {
		return nil
	}
	return [][]byte{[]byte(key), []byte(strings.ReplaceAll(key, "/", `\/`)), []byte(url.QueryEscape(key))}
}

// masked writes an answer with stars in place of the key, so its length stays. It holds back only
// what could be the start of the key, so a stream is not delayed.
type masked struct {
	http.ResponseWriter
	forms [][]byte
	held  []byte
}

func (m *masked) mask(data []byte) []byte {
	for _, form := range m.forms {
		data = bytes.ReplaceAll(data, form, bytes.Repeat([]byte("*"), len(form)))
	}
	return data
}

func (m *masked) maskHeader() {
	for _, values := range m.Header() {
		for i, value := range values {
			values[i] = string(m.mask([]byte(value)))
		}
	}
}

func (m *masked) WriteHeader(status int) {
	m.maskHeader()
	m.ResponseWriter.WriteHeader(status)
}

func (m *masked) Write(p []byte) (int, error) {
	data, hold := m.mask(slices.Concat(m.held, p)), 0
	for _, form := range m.forms {
		for n := min(len(form)-1, len(data)); n > hold; n-- {
			if bytes.HasSuffix(data, form[:n]) {
				hold = n
			}
		}
	}
	m.held = data[len(data)-hold:]
	_, err := m.ResponseWriter.Write(data[:len(data)-hold])
	return len(p), err
}

func (m *masked) FlushError() error { return http.NewResponseController(m.ResponseWriter).Flush() }

// end writes what was held back, and masks the trailers.
func (m *masked) end() {
	_, _ = m.ResponseWriter.Write(m.held)
	m.maskHeader()
}
