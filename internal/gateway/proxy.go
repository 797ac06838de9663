package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/runagent/runagent/internal/sandbox"
)

// refusal is the reason why an address is not dialled.
type refusal string

func (r refusal) Error() string { return string(r) }

// listed reports whether the list has a host and port, and whether by that very name.
func listed(allow []string, host, port string) (found, exact bool) {
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	for _, entry := range allow {
		name, only, _ := strings.Cut(strings.ToLower(entry), ":")
		if only == "" && port != "80" && port != "443" || only != "" && port != only {
			continue
		}
		if name == host {
			return true, true
		}
		suffix, wild := strings.CutPrefix(name, "*")
		found = found || wild && strings.HasSuffix(host, suffix)
	}
	return found, false
}

// inward are the ranges that lead to private networks and that netip does not count as private.
var inward = []netip.Prefix{netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("198.18.0.0/15")}

func public(ip netip.Addr) bool {
	ip = ip.Unmap()
	for _, prefix := range inward {
		if prefix.Contains(ip) {
			return false
		}
	}
	return ip.IsGlobalUnicast() && !ip.IsPrivate()
}

// dial connects to an address on the list. A name that is not there is never looked up, since a
// query carries data too. Anyone may own a name beneath a wildcard, so that must lead to a public
// address, which is checked as the connection is made.
func (g *Gateway) dial(ctx context.Context, _, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	found, exact := listed(g.config.Allow, host, port)
	if !found {
		return nil, refusal(fmt.Sprintf("the sealed sandbox refused %.300q: it is not in allow_domains", address))
	}
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, to string, _ syscall.RawConn) error {
		if at, err := netip.ParseAddrPort(to); exact || err == nil && public(at.Addr()) {
			return nil
		}
		return refusal(fmt.Sprintf("the sealed sandbox refused %.300q: it has a private address, so allow_domains needs that very name", address))
	}}
	return dialer.DialContext(ctx, "tcp", address)
}

func (g *Gateway) unreached(w http.ResponseWriter, _ *http.Request, err error) {
	if why, ok := errors.AsType[refusal](err); ok {
		g.deny(w, string(why))
		return
	}
	http.Error(w, "runagent's gateway: "+err.Error(), http.StatusBadGateway)
}

// forward passes on a plain HTTP request.
func (g *Gateway) forward(w http.ResponseWriter, r *http.Request) {
	proxy := httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: g.others, FlushInterval: -1, ErrorHandler: g.unreached, ErrorLog: quiet}
	proxy.ServeHTTP(w, r)
}

// tunnel answers CONNECT.
func (g *Gateway) tunnel(w http.ResponseWriter, r *http.Request) {
	far, err := g.dial(r.Context(), "tcp", r.URL.Host)
	if err != nil {
		g.unreached(w, r, err)
		return
	}
	defer func() { _ = far.Close() }()
	near, early, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer context.AfterFunc(g.open, func() { _, _ = near.Close(), far.Close() })()
	// What fails here fails in Splice too, which then closes both.
	_, _ = io.WriteString(near, "HTTP/1.1 200 Connection established\r\n\r\n")
	_, _ = io.CopyN(far, early, int64(early.Reader.Buffered()))
	sandbox.Splice(near, far)
}
