package agent

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/mockmodel"
	"github.com/runagent/runagent/internal/sandbox"
)

// claudeAccount is a mock subscription. Each refresh token works once, and only the newest
// access token reaches the model.
type claudeAccount struct {
	generation, reused atomic.Int64
	model              http.Handler
}

func claudeAccess(generation int64) string { return fmt.Sprint("sk-ant-oat01-made-up-", generation) }

func (a *claudeAccount) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	n := a.generation.Load()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case strings.HasSuffix(r.URL.Path, "/oauth/token"):
		body, _ := io.ReadAll(r.Body)
		time.Sleep(500 * time.Millisecond) // The CLI must wait for it, and the others for the CLI.
		if !strings.Contains(string(body), fmt.Sprint("refresh-", n)) || !a.generation.CompareAndSwap(n, n+1) {
			a.reused.Add(1)
			http.Error(w, `{"error":"invalid_grant"}`, http.StatusBadRequest)
			return
		}
		_, _ = fmt.Fprintf(w, `{"access_token":%q,"refresh_token":"refresh-%d","expires_in":28800,"scope":"user:inference user:profile"}`, claudeAccess(n+1), n+1)
	case r.TLS != nil:
		http.NotFound(w, r)
	case r.Header.Get("Authorization") != "Bearer "+claudeAccess(n):
		http.Error(w, `{"type":"error","error":{"type":"authentication_error","message":"expired"}}`, http.StatusUnauthorized)
	default:
		w.Header().Del("Content-Type")
		_ = http.NewResponseController(w).EnableFullDuplex() // Otherwise the proxy can cut off a fast answer.
		a.model.ServeHTTP(w, r)
	}
}

// serve points the CLI at the account. Its token address is fixed, so that goes through a proxy
// that leads every connection to the mock.
func (a *claudeAccount) serve(t *testing.T) {
	t.Helper()
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "mock"}, DNSNames: []string{"platform.claude.com", "api.anthropic.com"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err := errors.Join(keyErr, err); err != nil {
		t.Fatal(err)
	}
	plain, secure := httptest.NewServer(a), httptest.NewUnstartedServer(a)
	secure.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	secure.StartTLS()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		to, dialErr := net.Dial("tcp", secure.Listener.Addr().String())
		from, _, err := http.NewResponseController(w).Hijack()
		if errors.Join(dialErr, err) != nil {
			return
		}
		_, _ = io.WriteString(from, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(to, from); _ = to.Close() }()
		_, _ = io.Copy(from, to)
		_ = from.Close()
	}))
	t.Cleanup(func() { plain.Close(); proxy.Close(); secure.Close() })
	ca := filepath.Join(t.TempDir(), "ca.pem")
	write(t, ca, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	for name, value := range map[string]string{
		"ANTHROPIC_BASE_URL": plain.URL, "NODE_EXTRA_CA_CERTS": ca,
		"HTTPS_PROXY": proxy.URL, "https_proxy": proxy.URL, "NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1",
	} {
		t.Setenv(name, value)
	}
}

func writeClaudeLogin(t *testing.T, generation int64, left time.Duration) {
	t.Helper()
	write(t, filepath.Join(claudeLoginDir(), claudeLoginFile), fmt.Sprintf(`{"claudeAiOauth":{"accessToken":%q,"refreshToken":"refresh-%d",`+
		`"expiresAt":%d,"scopes":["user:inference","user:profile"],"subscriptionType":"max"}}`,
		claudeAccess(generation), generation, time.Now().Add(left).UnixMilli()))
}

func TestRealClaudeSubscription(t *testing.T) {
	cli := mockmodel.CLI(t, "claude")
	if !mockmodel.Offline(t) {
		return
	}
	s := realClaudeSpec(t, cli)
	const copied = `"$TMPDIR/claude-home/.claude/.credentials.json"`
	mock := mockmodel.Start(t,
		mockmodel.Step{Text: "1"}, mockmodel.Step{Text: "2"}, mockmodel.Step{Text: "3"}, mockmodel.Step{Text: "4"},
		mockmodel.Step{Tool: "Bash", Args: args{"command": "for i in $(seq 200); do grep -q made-up-2 " + copied + " && break; sleep .1; done; " +
			"cat " + copied + " ~/.claude/.credentials.json"}},
		mockmodel.Step{Text: "Done."},
	)
	target, _ := url.Parse(mock.URL)
	account := &claudeAccount{model: httputil.NewSingleHostReverseProxy(target)}
	account.serve(t)
	signedIn := func(generation int64) {
		t.Helper()
		var file struct{ ClaudeAiOauth struct{ RefreshToken string } }
		equal(t, "reading the login", json.Unmarshal([]byte(read(t, claudeLoginDir()+"/"+claudeLoginFile)), &file), nil)
		equal(t, "the user's refresh token", file.ClaudeAiOauth.RefreshToken, fmt.Sprint("refresh-", generation))
		equal(t, "refreshes", account.generation.Load(), generation)
		equal(t, "refresh tokens used twice", account.reused.Load(), 0)
	}

	writeClaudeLogin(t, 0, -time.Hour)
	var runs sync.WaitGroup
	for range 4 {
		own := s
		own.Temp = t.TempDir()
		runs.Go(func() {
			if r, err := Run(t.Context(), own); err != nil || outcome(r) != "complete" {
				t.Errorf("one of four runs on an expired login = %+v, %v", r, err)
			}
		})
	}
	runs.Wait()
	signedIn(1)

	in, err := claudeCode{}.prepare(s, environ(s))
	equal(t, "preparing a run", errors.Join(err, in.after("")), nil)
	confined := s
	confined.Policy = &sandbox.Policy{}
	equal(t, "the paths that it may write", policy(confined, in).Write, slices.Concat(s.Write, []string{s.Temp, s.State}))

	var log strings.Builder
	s.Temp = t.TempDir()
	s.Log, s.OnEvent = &log, func(e Event) {
		if e.Kind == KindTool {
			writeClaudeLogin(t, 1, time.Minute)
		}
	}
	if r, err := Run(t.Context(), s); err != nil || outcome(r) != "complete" {
		t.Fatalf("a run that outlives its token = %+v, %v\n%s", r, err, &log)
	}
	signedIn(2)
	for text, want := range map[string]bool{"expiresAt": true, claudeAccess(2): false, "refresh-2": false} {
		equal(t, "the log holds "+text, strings.Contains(log.String(), text), want)
	}
	transcripts, _ := filepath.Glob(s.State + "/*/*/*.jsonl")
	equal(t, "transcripts", len(transcripts), 5)
	for _, path := range transcripts {
		equal(t, "a transcript holds the token", strings.Contains(read(t, path), claudeAccess(2)), false)
	}
	_, err = os.Stat(s.Temp + "/claude-home/.claude/" + claudeLoginFile)
	equal(t, "the token was taken back", errors.Is(err, os.ErrNotExist), true)
}

func TestRealClaudeConsoleLogin(t *testing.T) {
	cli := mockmodel.CLI(t, "claude")
	if !mockmodel.Offline(t) {
		return
	}
	const key = "made-up-console-key"
	s := realClaudeSpec(t, cli)
	write(t, os.Getenv("HOME")+"/.claude.json", `{"primaryApiKey": "`+key+`"}`)
	mock := mockmodel.Start(t, mockmodel.Step{Text: "It is " + key})
	t.Setenv("ANTHROPIC_BASE_URL", mock.URL)
	if described, err := Describe(t.Context(), s); err != nil || strings.Contains(string(described), key) {
		t.Errorf("Describe = %s, %v", described, err)
	}
	result, _, log := run(t, s)
	if requests := mock.Requests(); !result.Succeeded || requests[len(requests)-1].Key != key || strings.Contains(log, key) {
		t.Errorf("result %+v, log:\n%s", result, log)
	}
}
