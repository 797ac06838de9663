package gateway

import (
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
)

// OpenLocal starts a gateway to one provider on a loopback port, for a command that is not sealed,
// and returns the address that takes the place of URL. It only watches: any route passes, with the
// caller's own credentials, and the key is added only in place of the token.
func OpenLocal(config Config) (g *Gateway, address string, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, "", err
	}
	g = &Gateway{config: config}
	g.start(listener, g.pass)
	return g, "http://" + listener.Addr().String(), nil
}

func (g *Gateway) pass(w http.ResponseWriter, r *http.Request) {
	provider := g.config.Providers[0]
	version := "/v1"
	if provider.Style == Gemini {
		version = "/v1beta"
	}
	if r.URL.Host != "" || !strings.HasPrefix(r.URL.Path, version+"/") {
		http.NotFound(w, r)
		return
	}
	header, ours := r.Header.Clone(), false
	for name, scheme := range map[string]string{"Authorization": "Bearer ", "X-Api-Key": "", "X-Goog-Api-Key": ""} {
		switch value := header.Get(name); {
		case same(value, scheme+g.config.Token):
			ours = true
			if header.Del(name); provider.Key != "" {
				header.Set(name, scheme+provider.Key)
			}
		case provider.Key != "" && same(value, scheme+provider.Key):
			ours = true
		}
	}
	header.Del("Accept-Encoding") // The transport asks for what it can unpack.
	r = r.WithContext(r.Context())
	r.Header = header
	g.relay(w, r, ours, func(p *httputil.ProxyRequest) { provider.aim(p, strings.TrimPrefix(r.URL.Path, version)) })
}
