package agent

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/sandbox"
)

// firstSet returns the first of the names that has a value in env, or "".
func firstSet(env, names []string) string {
	for _, name := range names {
		if value, _ := sandbox.Getenv(env, name); value != "" {
			return name
		}
	}
	return ""
}

// unexported returns a *SetupError if the role lists one of the names and the caller has not set it.
func unexported(s Spec, names ...string) error {
	for _, name := range names {
		if slices.Contains(s.PassEnv, name) && os.Getenv(name) == "" {
			return &SetupError{Problem: name + " is listed in the role's env, but is not exported", Fix: "export " + name + "=..."}
		}
	}
	return nil
}

// keyIn names the credential in a variable. It is empty for no variable.
func keyIn(name string) string {
	if name == "" {
		return ""
	}
	return "the key in " + name
}

func loginIn(path, command string) string {
	return fmt.Sprintf("the login in %s (run `%s`)", path, command)
}

func claudeCredential(env []string) string {
	if cloud := firstSet(env, claudeClouds); cloud != "" {
		return "the credentials for " + cloud
	}
	// The CLI prefers a bearer token to a key.
	key := firstSet(env, append([]string{"ANTHROPIC_AUTH_TOKEN"}, claudeKeys...))
	return cmp.Or(keyIn(key), loginIn(filepath.Join(claudeLoginDir(), claudeLoginFile), "claude auth login"))
}

func (a codexAccess) credential(config settings) string {
	if a.login != "" {
		return loginIn(a.login, "codex login")
	}
	name, provider := codexProvider(config)
	key, _ := provider["env_key"].(string)
	return cmp.Or(keyIn(cmp.Or(a.key, key)), "the credentials in settings.model_providers."+name)
}

func openCodeCredential(s Spec, c openCodeConfig, login *openCodeLogin) string {
	if login != nil {
		return loginIn(openCodeUserFile(), "opencode auth login")
	}
	provider, _, _ := strings.Cut(s.Model, "/")
	if key, ok := c.top.table("provider").table(provider).table("options")["apiKey"].(string); ok {
		if name, ok := strings.CutPrefix(key, "{env:"); ok {
			name, _, _ = strings.Cut(name, "}")
			return keyIn(name)
		}
		return keyIn("settings.provider." + provider + ".options.apiKey")
	}
	return keyIn(cmp.Or(firstSet(environ(s), []string{openCodeKeyName(provider)}), strings.Join(s.PassEnv, " or ")))
}
