package gateway

import (
	"bufio"
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"
)

const key, token = "made-up/key-7f3a9c", "the-token"

// start opens a gateway to a mock provider, and returns a function that calls it.
func start(t *testing.T, provider http.HandlerFunc) (*Gateway, func(method, route string, header ...string) (*http.Response, error)) {
	t.Helper()
	server := httptest.NewServer(provider)
	t.Cleanup(server.Close)
	base, _ := url.Parse(server.URL + "/api/v1")
	g, err := Open(Config{Token: token, Providers: []Provider{{Anthropic, base, key}}, Allow: []string{base.Host}, OnDenied: func(string) {}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", g.Socket()) }}
	return g, func(method, route string, header ...string) (*http.Response, error) {
		r, _ := http.NewRequestWithContext(t.Context(), method, URL+route, nil)
		for i := 0; i < len(header); i += 2 {
			r.Header.Set(header[i], header[i+1])
		}
		return transport.RoundTrip(r)
	}
}

func TestKeyGoesOnlyWithModelCalls(t *testing.T) {
	got := make(chan string, 1)
	g, call := start(t, func(_ http.ResponseWriter, r *http.Request) {
		got <- r.RequestURI + " " + r.Header.Get("X-Api-Key") + r.Header.Get("Authorization")
	})
	for _, c := range [][5]string{
		{"POST", "/v1/messages?beta=true", "X-Api-Key", token, "200 /api/v1/messages?beta=true " + key},
		{"POST", "/v1/messages/count_tokens", "Authorization", "Bearer " + token, "200 /api/v1/messages/count_tokens Bearer " + key},
		{"POST", "/v1/messages", "X-Api-Key", "another", "401 "},
		{"POST", "/v1/messages", "Accept", "*/*", "401 "},
		{"GET", "/v1/messages", "X-Api-Key", token, "403 "},
		{"POST", "/v1/messages/batches", "X-Api-Key", token, "403 "},
		{"POST", "/v1/messages/../files", "X-Api-Key", token, "403 "},
		{"POST", "/v1/responses", "X-Api-Key", token, "403 "},
	} {
		answer, err := call(c[0], c[1], c[2], c[3])
		if err != nil {
			t.Fatal(err)
		}
		_ = answer.Body.Close()
		outcome := fmt.Sprint(answer.StatusCode, " ")
		if len(got) > 0 {
			outcome += <-got
		}
		if outcome != c[4] {
			t.Errorf("%q gave %q", c, outcome)
		}
	}
	g.Close()
	if answer, err := call("POST", "/v1/messages", "X-Api-Key", token); err == nil {
		t.Errorf("a closed gateway answered %s, %v", answer.Status, answer.Body.Close())
	}
}

func TestAnswersStreamAndNeverQuoteTheKey(t *testing.T) {
	read := make(chan struct{})
	_, call := start(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Echo", key)
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Trailer", "X-Late")
		packed := gzip.NewWriter(w)
		_, _ = io.WriteString(packed, "first\n"+key[:9])
		_, _ = packed.Flush(), http.NewResponseController(w).Flush()
		<-read
		_, _ = io.WriteString(packed, key[9:]+" "+strings.ReplaceAll(key, "/", `\/`)+" made")
		_ = packed.Close()
		w.Header().Set("X-Late", key)
	})
	answer, err := call("POST", "/v1/messages", "X-Api-Key", token)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = answer.Body.Close() }()
	body := bufio.NewReader(answer.Body)
	first, _ := body.ReadString('\n')
	close(read)
	rest, _ := io.ReadAll(body)
	got := []string{first + string(rest), answer.Header.Get("X-Echo"), answer.Trailer.Get("X-Late")}
	if want := fmt.Sprintf("first\n%s %[1]s* made|%[1]s|%[1]s", strings.Repeat("*", len(key))); strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

func TestAnswerMayStartBeforeTheRequestEnds(t *testing.T) {
	g, _ := start(t, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		_, _ = control.EnableFullDuplex(), control.Flush()
		_, _ = io.Copy(w, r.Body)
	})
	for _, target := range []string{"/v1/messages", "http://" + g.config.Allow[0] + "/upload"} {
		conn, err := net.Dial("unix", g.Socket())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(time.Minute))
		_, _ = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: any\r\nX-Api-Key: %s\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nearly\r\n", target, token)
		answer, err := http.ReadResponse(bufio.NewReader(conn), nil)
		if err != nil {
			t.Fatalf("%s: %v", target, err)
		}
		_, _ = io.WriteString(conn, "5\r\n late\r\n0\r\n\r\n")
		got, err := io.ReadAll(answer.Body)
		if _ = answer.Body.Close(); string(got) != "early late" || err != nil {
			t.Errorf("%s answered %q, %v", target, got, err)
		}
	}
}

func TestRefusalOfAnUploadKeepsNobodyWaiting(t *testing.T) {
	g, _ := start(t, http.NotFound)
	conn, err := net.Dial("unix", g.Socket())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	answers := bufio.NewReader(conn)
	// The first leaves the connection fit for use, and the second never sends its body.
	for _, rest := range []string{"\r\nbody", "Expect: 100-continue\r\n\r\n"} {
		_, _ = io.WriteString(conn, "POST http://unlisted.invalid/ HTTP/1.1\r\nHost: any\r\nContent-Length: 4\r\n"+rest)
		answer, err := http.ReadResponse(answers, nil)
		if err != nil {
			t.Fatalf("%q: %v", rest, err)
		}
		if err := answer.Body.Close(); answer.StatusCode != http.StatusForbidden || err != nil {
			t.Errorf("%q gave %s, %v", rest, answer.Status, err)
		}
	}
}

func TestProxyAddsNoKeyAndCloseEndsTunnels(t *testing.T) {
	g, _ := start(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, "got "+r.Header.Get("X-Api-Key")+"\n")
	})
	host := g.config.Allow[0]
	for _, request := range []string{"POST http://%s/v1/messages", "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\n\r\nPOST /v1/messages"} {
		conn, err := net.Dial("unix", g.Socket())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = fmt.Fprintf(conn, request+" HTTP/1.1\r\nHost: %[1]s\r\nX-Api-Key: %s\r\n\r\n", host, token)
		lines := bufio.NewScanner(conn)
		for lines.Scan() && !strings.HasPrefix(lines.Text(), "got ") {
		}
		if lines.Text() != "got "+token {
			t.Errorf("%q: %q", request, lines.Text())
		}
		if strings.HasPrefix(request, "CONNECT") {
			if g.Close(); lines.Scan() {
				t.Errorf("after Close came %q", lines.Text())
			}
		}
		_ = conn.Close()
	}
}

func TestListed(t *testing.T) {
	allow := []string{"Exact.invalid", "*.wild.invalid", "port.invalid:8443"}
	for address, want := range map[string]string{
		"exact.invalid:443": "true true", "EXACT.invalid.:80": "true true", "exact.invalid:22": "false false", "a.exact.invalid:443": "false false",
		"a.b.wild.invalid:443": "true false", "wild.invalid:443": "false false", "notwild.invalid:443": "false false",
		"port.invalid:8443": "true true", "port.invalid:443": "false false", "exact.invalid:": "false false", ":443": "false false",
	} {
		host, port, _ := strings.Cut(address, ":")
		if got := fmt.Sprint(listed(allow, host, port)); got != want {
			t.Errorf("%s: %s", address, got)
		}
	}
}

func TestWildcardReachesNoPrivateAddress(t *testing.T) {
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	address := server.Listener.Addr().String()
	g := &Gateway{config: Config{Allow: []string{strings.Replace(address, "127", "*", 1)}}}
	if _, err := g.dial(t.Context(), "tcp", address); err == nil || !strings.Contains(err.Error(), "private address") {
		t.Errorf("got %v", err)
	}
	for ip, want := range map[string]bool{"10.0.0.1": false, "::ffff:192.168.0.1": false, "100.64.0.1": false, "fe80::1": false, "fd00::1": false, "192.0.2.1": true} {
		if public(netip.MustParseAddr(ip)) != want {
			t.Errorf("public(%s) is not %v", ip, want)
		}
	}
}
