package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const (
	openCodeAuthFile = "auth.json"
	// openCodeTurn is how long a run may keep others waiting while it refreshes a token.
	openCodeTurn = time.Minute
)

// openCodeAuth is OpenCode's auth.json: the logins by provider, with keys that are its to define.
type openCodeAuth map[string]map[string]json.RawMessage

// openCodeTokens is what we read of one login.
type openCodeTokens struct {
	Type, Key, Access, Refresh string
	Expires                    float64 // in milliseconds since 1970; 0 is never
}

func (a openCodeAuth) tokens(provider string) (t openCodeTokens) {
	data, _ := json.Marshal(a[provider]) // It was read from JSON.
	if json.Unmarshal(data, &t) != nil {
		return openCodeTokens{}
	}
	return t
}

// usable leaves out type "wellknown", which makes OpenCode fetch configuration.
func (t openCodeTokens) usable() bool { return t.Type == "oauth" || t.Type == "api" }

func (t openCodeTokens) stale() bool {
	return t.Type == "oauth" && t.Expires > 0 && t.Expires < float64(time.Now().Add(15*time.Second).UnixMilli())
}

func openCodeUserFile() string {
	data := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(os.Getenv("HOME"), ".local", "share"))
	return filepath.Join(data, "opencode", openCodeAuthFile)
}

// readOpenCodeUser returns the user's logins. OpenCode rewrites the file in place, so one that
// does not parse is read again.
func readOpenCodeUser() (a openCodeAuth) {
	for range 3 {
		data, err := os.ReadFile(openCodeUserFile())
		if a = nil; err != nil || json.Unmarshal(data, &a) == nil {
			return a
		}
		time.Sleep(20 * time.Millisecond)
	}
	return nil
}

func openCodeKeyName(provider string) string {
	return strings.ToUpper(strings.ReplaceAll(provider, "-", "_")) + "_API_KEY"
}

// checkOpenCodeAccess refuses a provider that nothing could open. Only OpenCode knows each
// provider's variables, so any passed value counts. Its own provider has models that need no key.
func checkOpenCodeAccess(s Spec, c openCodeConfig) error {
	provider, _, _ := strings.Cut(s.Model, "/")
	_, configured := c.top.table("provider")[provider]
	passed := slices.ContainsFunc(passedValues(s), func(value string) bool { return value != "" })
	if key, ok := c.top.table("provider").table(provider).table("options")["apiKey"].(string); ok && strings.HasPrefix(key, "{env:") {
		return unexported(s, strings.TrimSuffix(strings.TrimPrefix(key, "{env:"), "}"))
	}
	if configured || passed || provider == "opencode" || readOpenCodeUser().tokens(provider).usable() {
		return nil
	}
	if err := unexported(s, append([]string{openCodeKeyName(provider)}, s.PassEnv...)...); err != nil {
		return err
	}
	return &SetupError{Fix: "opencode auth login", Problem: fmt.Sprintf(
		"OpenCode has no key for provider %s, and %s has no login for it: log in, or set the key's variable (usually %s) and list it in the role's env",
		provider, openCodeUserFile(), openCodeKeyName(provider))}
}

// openCodeLogin lends a run the user's login for one provider.
//
// The run gets a copy: with the file itself it could read every other login, and add one that
// configures the user's own OpenCode. A refresh spends the old token, so tokens are carried both
// ways while the run lasts. OpenCode reads the file again for each request.
type openCodeLogin struct {
	provider string
	copy     *os.Root
	turn     *flock.Flock // held while this run is the one to refresh
	agreed   openCodeTokens
}

// findOpenCodeLogin returns nil if there is no login, or the role has a key of its own.
func findOpenCodeLogin(s Spec, c openCodeConfig) *openCodeLogin {
	provider, _, _ := strings.Cut(s.Model, "/")
	key := openCodeKeyName(provider)
	_, configured := c.top.table("provider").table(provider).table("options")["apiKey"]
	tokens := readOpenCodeUser().tokens(provider)
	if configured || slices.Contains(s.PassEnv, key) && os.Getenv(key) != "" || !tokens.usable() {
		return nil
	}
	return &openCodeLogin{provider: provider, agreed: tokens, turn: flock.New(openCodeUserFile() + ".runagent-lock")}
}

// lend puts the login in a data folder, and keeps it in step until end is called.
func (l *openCodeLogin) lend(ctx context.Context, data string) (end func() error, err error) {
	if l.copy, err = os.OpenRoot(data); err != nil {
		return nil, err
	}
	release := func() error { return errors.Join(l.turn.Unlock(), l.copy.Close()) }
	// Runs that start together on an expired token would each spend it.
	if l.agreed.stale() {
		if _, err := l.turn.TryLockContext(ctx, 50*time.Millisecond); err != nil {
			return nil, errors.Join(err, release())
		}
	}
	if err := l.copyIn(readOpenCodeUser()); err != nil {
		return nil, errors.Join(err, release())
	}
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		l.follow(stop)
	}()
	return func() error {
		close(stop)
		<-stopped
		return errors.Join(l.exchange(), release())
	}, nil
}

func (l *openCodeLogin) follow(stop <-chan struct{}) {
	began, tick := time.Now(), time.Tick(100*time.Millisecond)
	for {
		if !l.agreed.stale() || time.Since(began) > openCodeTurn {
			_ = l.turn.Unlock()
		}
		select {
		case <-stop:
			return
		case <-tick:
			_ = l.exchange() // The last exchange reports what still fails.
		}
	}
}

// exchange gives the newer tokens to the side that lacks them.
func (l *openCodeLogin) exchange() error {
	lent, user := l.readCopy(), readOpenCodeUser()
	ours, theirs := lent.tokens(l.provider), user.tokens(l.provider)
	switch {
	case ours != l.agreed && ours.renews(theirs):
		return l.copyOut(lent)
	case theirs != l.agreed && theirs.usable():
		return l.copyIn(user)
	}
	return nil
}

func (t openCodeTokens) renews(old openCodeTokens) bool {
	return t.Type == "oauth" && old.Type == "oauth" && t.Access != "" && t.Refresh != "" && t.Expires > old.Expires
}

func (l *openCodeLogin) readCopy() (a openCodeAuth) {
	f, err := openPlain(l.copy, openCodeAuthFile, os.O_RDONLY)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	if json.NewDecoder(io.LimitReader(f, maxLine)).Decode(&a) != nil {
		return nil
	}
	return a
}

func (l *openCodeLogin) copyIn(user openCodeAuth) error {
	err := swapInJSON(l.copy, openCodeAuthFile, openCodeAuth{l.provider: user[l.provider]})
	if err == nil {
		l.agreed = user.tokens(l.provider)
	}
	return err
}

// copyOut changes the tokens of the user's login, and nothing else that the run may have written.
func (l *openCodeLogin) copyOut(lent openCodeAuth) error {
	path, err := filepath.EvalSymlinks(openCodeUserFile())
	if err != nil {
		return err
	}
	lock := flock.New(filepath.Dir(path), flock.SetFlag(os.O_RDONLY))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	user, ours := readOpenCodeUser(), lent.tokens(l.provider)
	if !ours.renews(user.tokens(l.provider)) {
		return nil
	}
	login := user[l.provider]
	login["access"], _ = json.Marshal(ours.Access)
	login["refresh"], _ = json.Marshal(ours.Refresh)
	login["expires"], _ = json.Marshal(ours.Expires)
	if err := saveLogin(path, user); err != nil {
		return fmt.Errorf("keep the refreshed OpenCode login (run `opencode auth login` if it stops working): %w", err)
	}
	l.agreed = ours
	return nil
}
