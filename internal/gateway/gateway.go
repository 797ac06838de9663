// Package gateway is the only way out of a sealed sandbox.
//
// Each sealed command has one, on a private unix socket. It takes model calls that bear the
// command's token and sends them to the provider with the real key. For all else it is an HTTP
// proxy to the hosts on a list.
//
// It also sees what providers answer, and for that alone a command that is not sealed can have one too.
package gateway

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/socket"
)

// URL is the gateway's address inside the sandbox. Model routes lie beneath URL/v1.
const URL = "http://" + sandbox.GatewayAddress

// Config says what a gateway lets through.
type Config struct {
	// Token stands in for the keys of Providers, until the gateway is closed.
	Token     string
	Providers []Provider
	// Allow lists hosts: host and *.host for ports 80 and 443, or either with :port.
	Allow []string
	// OnDenied is told once of each thing that is refused, from one goroutine at a time, and
	// never after Close. The text holds the command's own words.
	OnDenied func(text string)
	// OnAnswer, if set, is told of each model call as it ends, from any goroutine, and never after Close.
	OnAnswer func(Answer)
}

// maxDenials bounds what a command that tries host after host can put in the log.
const maxDenials = 100

var quiet = log.New(io.Discard, "", 0)

// Gateway serves one command.
type Gateway struct {
	config         Config
	dir            string
	server         *http.Server
	open           context.Context // ends with Close
	cancel         context.CancelFunc
	models, others *http.Transport

	calls    sync.WaitGroup // the model calls that OnAnswer has yet to hear of
	inFlight atomic.Int32

	mu     sync.Mutex
	denied map[string]bool // nil once closed
}

// Open starts a gateway.
func Open(config Config) (*Gateway, error) {
	dir, err := socket.TempDir("gateway-")
	if err != nil {
		return nil, err
	}
	g := &Gateway{config: config, dir: dir}
	listener, err := net.Listen("unix", g.Socket())
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	g.start(listener, g.route)
	return g, nil
}

func (g *Gateway) start(listener net.Listener, handle http.HandlerFunc) {
	g.denied = map[string]bool{}
	g.models = &http.Transport{Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true}
	g.others = &http.Transport{DialContext: g.dial, DisableCompression: true}
	g.open, g.cancel = context.WithCancel(context.Background())
	g.server = &http.Server{Handler: duplex(handle), ErrorLog: quiet, BaseContext: func(net.Listener) context.Context { return g.open }}
	go func() { _ = g.server.Serve(listener) }()
}

// Busy reports whether a model call is in flight.
func (g *Gateway) Busy() bool { return g.inFlight.Load() > 0 }

// Socket is the path for sandbox.Policy.Through.
func (g *Gateway) Socket() string { return filepath.Join(g.dir, "socket") }

// Env returns the variables that send a sealed command's traffic to the gateway. Loopback stays
// the sandbox's own, except under a name that is on the list.
func (g *Gateway) Env() (env []string) {
	self, _, _ := strings.Cut(sandbox.GatewayAddress, ":")
	direct := slices.DeleteFunc([]string{self, "127.0.0.1", "localhost", "::1"}, func(host string) bool {
		return host != self && slices.ContainsFunc(g.config.Allow, func(entry string) bool { return strings.HasPrefix(entry+":", host+":") })
	})
	for _, v := range [][2]string{{"HTTP_PROXY", URL}, {"HTTPS_PROXY", URL}, {"ALL_PROXY", ""}, {"NO_PROXY", strings.Join(direct, ",")}} {
		env = append(env, v[0]+"="+v[1], strings.ToLower(v[0])+"="+v[1])
	}
	return env
}

// Close ends every connection, and with them the token. It may be called again.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.denied = nil
	g.mu.Unlock()
	g.cancel()
	_ = g.server.Close()
	g.calls.Wait()
	g.models.CloseIdleConnections()
	g.others.CloseIdleConnections()
	_ = os.RemoveAll(g.dir)
}

// duplex lets a handler answer while it still reads the request.
func duplex(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodConnect {
			handle(w, r)
			return
		}
		// By default the server closes a request's body at the answer's first byte, and a transport
		// that has not yet read its end then cuts the answer off.
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 always can.
		// So the body is ours to finish, or the connection is of no more use. A client that asked
		// whether to send it may never do so, and the server then ends the connection itself.
		if r.Header.Get("Expect") == "" {
			defer func() { _ = r.Body.Close() }()
		}
		handle(w, r)
	}
}

func (g *Gateway) route(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method == http.MethodConnect:
		g.tunnel(w, r)
	case r.URL.Host == "" || r.URL.Host == sandbox.GatewayAddress:
		g.callModel(w, r)
	default:
		g.forward(w, r)
	}
}

// deny refuses a request, and tells the person.
func (g *Gateway) deny(w http.ResponseWriter, text string) {
	g.mu.Lock()
	if g.denied != nil && !g.denied[text] && len(g.denied) < maxDenials {
		g.denied[text] = true
		g.config.OnDenied(text)
	}
	g.mu.Unlock()
	http.Error(w, text, http.StatusForbidden)
}
