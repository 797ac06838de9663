package agent

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	codexRefreshVariable = "CODEX_REFRESH_TOKEN_URL_OVERRIDE"
	codexRefreshURL      = "https://auth.openai.com/oauth/token"
	codexMaxBody         = 1 << 20
)

// readCodexLogin reads an auth.json, keeping the fields that we do not know.
func readCodexLogin(path string) (settings, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	login, err := parseSettings(data)
	if err != nil || len(login) == 0 {
		return nil, fmt.Errorf("%s holds no login", path)
	}
	return login, nil
}

// codexLender refreshes the user's login for one run.
//
// A refresh token works once, and Codex takes no lock before spending it. So runs that had a copy
// would log the user out, and runs that shared the file would race. A run gets the access token and
// a stand-in for the refresh token, and asks us; we ask OpenAI, one run at a time.
type codexLender struct {
	path      string // the user's auth.json
	authority string
	standIn   string
	account   string

	mu    sync.Mutex
	lent  string // the access token that the run has
	fault error
}

// lendCodexLogin writes the run's auth.json in home, and serves its refreshes until in.after.
func lendCodexLogin(path, home string, in *invocation) error {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	login, err := readCodexLogin(path)
	if err != nil {
		return err
	}
	l := &codexLender{path: path, authority: cmp.Or(os.Getenv(codexRefreshVariable), codexRefreshURL), standIn: rand.Text()}
	tokens, copied := login.table("tokens"), filepath.Join(home, "auth.json")
	l.lent, _ = tokens["access_token"].(string)
	l.account, _ = tokens["account_id"].(string)
	tokens["refresh_token"] = l.standIn
	for _, secret := range []any{l.lent, l.standIn, tokens["id_token"], login["OPENAI_API_KEY"]} {
		if text, ok := secret.(string); ok {
			in.secrets = append(in.secrets, text)
		}
	}
	if err := saveLogin(copied, login); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	server := &http.Server{Handler: l, ReadTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }()
	in.env = append(in.env, codexRefreshVariable+"=http://"+listener.Addr().String()+"/oauth/token")
	in.after = func(string) error {
		err := server.Shutdown(context.Background()) // It waits for a refresh in flight to be saved.
		l.mu.Lock()
		defer l.mu.Unlock()
		return errors.Join(err, l.fault, os.RemoveAll(copied))
	}
	return nil
}

type codexRefreshRequest struct {
	ClientID     string `json:"client_id"`
	GrantType    string `json:"grant_type"`
	RefreshToken string `json:"refresh_token"`
}

type codexTokens struct {
	ID      string `json:"id_token,omitempty"`
	Access  string `json:"access_token,omitempty"`
	Refresh string `json:"refresh_token,omitempty"`
}

// codexRefusal is OpenAI's answer to a refresh that it did not grant. Codex knows what each means.
type codexRefusal struct {
	status int
	body   []byte
}

func (r *codexRefusal) Error() string { return http.StatusText(r.status) }

func (l *codexLender) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var ask codexRefreshRequest
	err := json.NewDecoder(io.LimitReader(r.Body, codexMaxBody)).Decode(&ask)
	if err != nil || ask.GrantType != "refresh_token" || subtle.ConstantTimeCompare([]byte(ask.RefreshToken), []byte(l.standIn)) != 1 {
		http.Error(w, "not this run's refresh token", http.StatusUnauthorized)
		return
	}
	// The end of the run must not cut a refresh short, or the new token would be lost.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), time.Minute)
	defer cancel()
	tokens, err := l.refresh(ctx, ask, r.Header)
	w.Header().Set("Content-Type", "application/json")
	if refusal, ok := errors.AsType[*codexRefusal](err); ok {
		w.WriteHeader(refusal.status)
		_, _ = w.Write(refusal.body)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
	} else {
		_ = json.NewEncoder(w).Encode(tokens)
	}
}

// refresh returns newer tokens than the run has, without the refresh token.
func (l *codexLender) refresh(ctx context.Context, ask codexRefreshRequest, header http.Header) (codexTokens, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lock := flock.New(filepath.Dir(l.path), flock.SetFlag(os.O_RDONLY))
	if _, err := lock.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return codexTokens{}, err
	}
	defer func() { _ = lock.Close() }()
	login, err := readCodexLogin(l.path)
	if err != nil {
		return codexTokens{}, err
	}
	tokens := login.table("tokens")
	text := func(name string) string { value, _ := tokens[name].(string); return value }
	if text("account_id") != l.account || text("refresh_token") == "" {
		return codexTokens{}, fmt.Errorf("%s is no longer the login that this run began with", l.path)
	}
	if text("access_token") == l.lent { // Else the user's Codex or another run has refreshed it.
		ask.RefreshToken = text("refresh_token")
		fresh, err := l.spend(ctx, ask, header)
		if err != nil {
			return codexTokens{}, err
		}
		for name, value := range map[string]string{"id_token": fresh.ID, "access_token": fresh.Access, "refresh_token": fresh.Refresh} {
			tokens[name] = cmp.Or(value, text(name))
		}
		login["last_refresh"] = time.Now().UTC().Format(time.RFC3339Nano)
		if err := saveLogin(l.path, login); err != nil {
			l.fault = &SetupError{Problem: fmt.Sprintf("Codex's refreshed login could not be saved in %s: %v", l.path, err), Fix: "codex login"}
			return codexTokens{}, err
		}
	}
	l.lent = text("access_token")
	return codexTokens{ID: text("id_token"), Access: l.lent}, nil
}

// spend sends Codex's request on, with the real refresh token in it.
func (l *codexLender) spend(ctx context.Context, ask codexRefreshRequest, header http.Header) (fresh codexTokens, err error) {
	body, _ := json.Marshal(ask) // Strings always encode.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.authority, bytes.NewReader(body))
	if err != nil {
		return fresh, err
	}
	for _, name := range []string{"Content-Type", "User-Agent", "Originator"} {
		request.Header[name] = header[name]
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fresh, err
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(io.LimitReader(response.Body, codexMaxBody)); err != nil {
		return fresh, err
	}
	if response.StatusCode != http.StatusOK {
		return fresh, &codexRefusal{response.StatusCode, newRedactor([]string{ask.RefreshToken}).redact(body)}
	}
	err = json.Unmarshal(body, &fresh)
	return fresh, err
}
