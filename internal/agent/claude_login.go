package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/runagent/runagent/internal/sandbox"
)

// A subscription login is a short-lived access token and a refresh token that a refresh replaces.
// The CLI refreshes under locks in and beside its folder, which also holds the user's settings and
// hooks. A run must not write there, and a refresh in a copy would sign the user out. So a run
// only borrows the access token, and the CLI refreshes the user's own file outside the run.

const (
	claudeLoginFile = ".credentials.json"
	// claudeRenewAhead lies within the five minutes before expiry in which the CLI refreshes.
	claudeRenewAhead = 4 * time.Minute
	claudeRenewPause = 30 * time.Second // between attempts
)

var (
	// claudeKeys are the variables that sign the CLI in, and that the agent's shell does not get.
	claudeKeys = []string{
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "ANTHROPIC_FOUNDRY_API_KEY", "AWS_BEARER_TOKEN_BEDROCK",
	}
	// claudeClouds choose a provider that has its own way to sign in.
	claudeClouds = []string{"CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"}
)

// claudeLogin is what a run gets of the login file: neither the refresh token nor other logins.
type claudeLogin struct {
	OAuth struct {
		AccessToken  string   `json:"accessToken"`
		ExpiresAt    *int64   `json:"expiresAt"` // in milliseconds
		Scopes       []string `json:"scopes"`
		Subscription string   `json:"subscriptionType,omitempty"`
		Tier         string   `json:"rateLimitTier,omitempty"`
	} `json:"claudeAiOauth"`
}

func (l claudeLogin) expiresWithin(d time.Duration) bool {
	return l.OAuth.ExpiresAt != nil && time.Until(time.UnixMilli(*l.OAuth.ExpiresAt)) < d
}

func claudeLoginDir() string {
	dir, _ := filepath.Abs(cmp.Or(os.Getenv("CLAUDE_SECURESTORAGE_CONFIG_DIR"), os.Getenv("CLAUDE_CONFIG_DIR"),
		filepath.Join(os.Getenv("HOME"), ".claude")))
	return dir
}

func readClaudeLogin() (l claudeLogin, ok bool) {
	data, err := os.ReadFile(filepath.Join(claudeLoginDir(), claudeLoginFile))
	ok = err == nil && json.Unmarshal(data, &l) == nil && l.OAuth.AccessToken != ""
	return l, ok
}

func claudeHasKey(env []string) bool {
	return firstSet(env, slices.Concat(claudeKeys, claudeClouds)) != ""
}

func claudeCanSignIn(s Spec, env []string) error {
	if _, ok := readClaudeLogin(); ok || claudeHasKey(env) {
		return nil
	}
	if err := unexported(s, slices.Concat(claudeKeys, claudeClouds)...); err != nil {
		return err
	}
	for _, name := range claudeKeys {
		if os.Getenv(name) != "" {
			return misconfigured("Claude Code has no login, and does not get %s: list it in the role's env", name)
		}
	}
	return &SetupError{Fix: "claude auth login", Problem: fmt.Sprintf("Claude Code has no key, and no login in %s: log in, "+
		"or export ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN (from `claude setup-token`) and list it in the role's env",
		filepath.Join(claudeLoginDir(), claudeLoginFile))}
}

// claudeLoan keeps a current access token in a run's folder. A nil one lends nothing.
type claudeLoan struct {
	program, env []string
	to           *os.Root
	tried        time.Time // the last refresh
	tokens       []string  // all that were lent
	stop         chan struct{}
	keeper       sync.WaitGroup
}

// lendClaudeLogin returns nil for a run that has a key, or a user who has no login.
func lendClaudeLogin(c claudeCode, s Spec, env []string, dir string) (*claudeLoan, error) {
	if _, ok := readClaudeLogin(); !ok || claudeHasKey(env) {
		return nil, nil
	}
	// A refresh is not confined, so it runs nothing from the run's folders.
	l := &claudeLoan{env: sandbox.Environ("", s.PassEnv), stop: make(chan struct{})}
	program, _ := c.program(s)
	path, err := sandbox.LookPath(program[0], "/", l.env)
	if err != nil {
		return nil, explain(c, s, err)
	}
	l.program = slices.Concat([]string{path}, program[1:])
	if l.to, err = os.OpenRoot(dir); err != nil {
		return nil, err
	}
	if err := l.update(); err != nil {
		return nil, errors.Join(err, l.to.Close())
	}
	l.keeper.Go(l.keep)
	return l, nil
}

// keep also follows a refresh by the user or by another run. If it fails, the run meets the
// provider's refusal and reports that.
func (l *claudeLoan) keep() {
	for {
		select {
		case <-l.stop:
			return
		case <-time.After(time.Second):
			_ = l.update()
		}
	}
}

func (l *claudeLoan) update() error {
	var failure error
	login, ok := readClaudeLogin()
	if ok && login.expiresWithin(claudeRenewAhead) && time.Since(l.tried) > claudeRenewPause {
		failure = l.refresh()
		l.tried = time.Now()
		login, ok = readClaudeLogin()
	}
	if !ok || login.expiresWithin(0) {
		problem := "Claude Code's login has expired, and the CLI did not renew it: check the network, or log in again"
		if failure != nil {
			problem += fmt.Sprintf(" (%v)", failure)
		}
		return &SetupError{Problem: problem, Fix: "claude auth login"}
	}
	if slices.Contains(l.tokens, login.OAuth.AccessToken) {
		return nil
	}
	l.tokens = append(l.tokens, login.OAuth.AccessToken)
	return swapInJSON(l.to, claudeLoginFile, login)
}

// refresh starts the CLI on the user's login, in an empty home, with a prompt that reaches no
// model. It is left to finish when the run ends: a refresh that is cut short loses the login.
func (l *claudeLoan) refresh() error {
	home, err := os.MkdirTemp("", "runagent-login-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(home) }()
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, l.program[0], slices.Concat(l.program[1:], []string{
		"--print", "--tools=", "--setting-sources=", "--strict-mcp-config", "--disable-slash-commands", "/cost",
	})...)
	cmd.Dir, cmd.SysProcAttr = home, &syscall.SysProcAttr{Setsid: true}
	cmd.Env = slices.Concat(l.env, claudeHome(home, claudeLoginDir()), []string{"TMPDIR=" + home, "CLAUDE_CODE_TMPDIR=" + home})
	return cmd.Run()
}

// end takes the token back, and returns all that were lent.
func (l *claudeLoan) end() []string {
	if l == nil {
		return nil
	}
	close(l.stop)
	l.keeper.Wait()
	_, _ = l.to.Remove(claudeLoginFile), l.to.Close() // The agent may have removed it.
	return l.tokens
}
