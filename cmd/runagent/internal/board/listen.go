package board

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"

	"github.com/runagent/runagent/schema"
)

// DefaultAddress is where the board listens unless told otherwise.
const DefaultAddress = "127.0.0.1:7433"

// Listener is an address that is ready for [Listener.Serve].
type Listener struct {
	URL string
	// Exposed says that other machines can connect. The URL's path is then a secret.
	Exposed bool

	socket net.Listener
	path   string
	// name is the host in the URL.
	name string
}

// Listen takes an address of the form HOST:PORT, or refuses.
func Listen(ctx context.Context, address string) (*Listener, error) {
	const anyPort = "runagent board --listen 127.0.0.1:0"
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, anyPort,
			"--listen takes HOST:PORT, such as %s, and not %q; the port 0 picks a free one", DefaultAddress, address))
	}
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, anyPort, "%s is in use, perhaps by another board: the port 0 picks a free one", address))
	} else if err != nil {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, anyPort, "the board cannot use %s: %v", address, err))
	}
	bound := socket.Addr().(*net.TCPAddr)
	l := &Listener{socket: socket, Exposed: !bound.IP.IsLoopback(), path: "/", name: host}
	if l.Exposed {
		l.path += rand.Text() + "/"
	}
	if bound.IP.IsUnspecified() {
		if l.name, err = os.Hostname(); err != nil {
			l.name = "localhost"
		}
	}
	l.URL = "http://" + net.JoinHostPort(l.name, strconv.Itoa(bound.Port)) + l.path
	return l, nil
}

// ActingURL ends in the secret, as a fragment, which a browser sends to no server. On loopback it has the
// address's number, since a name such as localhost also leads to an address at which a run may listen.
func (l *Listener) ActingURL(actions *Actions) string {
	url := l.URL
	if !l.Exposed {
		url = "http://" + l.socket.Addr().String() + l.path
	}
	return url + "#secret=" + actions.secret
}

// ours keeps out a web site that points its own name at this machine. Any port is fine, since a
// tunnel changes it. An exposed board may be reached by any number, which no site can own.
func (l *Listener) ours(host string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if ip, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return l.Exposed || ip.IsLoopback()
	}
	return strings.EqualFold(host, "localhost") || strings.EqualFold(host, l.name)
}
