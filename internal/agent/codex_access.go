package agent

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/internal/sandbox"
)

// codexKeys are the variables that may hold a key for OpenAI. Codex itself reads only the first.
var codexKeys = []string{"CODEX_API_KEY", "OPENAI_API_KEY"}

// codexAccess is how a run reaches OpenAI. Both fields are empty for another provider.
type codexAccess struct {
	key   string // a passed variable
	login string // the user's auth.json
}

func codexProvider(config settings) (name string, provider settings) {
	name, _ = config["model_provider"].(string)
	name = cmp.Or(name, "openai")
	return name, config.table("model_providers").table(name)
}

// codexProviderVariables names the variables that the provider's key and headers come from.
func codexProviderVariables(config settings) (names []string) {
	_, provider := codexProvider(config)
	for _, value := range append(slices.Collect(maps.Values(provider.table("env_http_headers"))), provider["env_key"]) {
		if name, ok := value.(string); ok {
			names = append(names, name)
		}
	}
	return names
}

// findCodexAccess prefers a passed key to the user's login, and refuses a role that has neither.
func findCodexAccess(s Spec, config settings) (codexAccess, error) {
	env := environ(s)
	has := func(name string) bool {
		value, _ := sandbox.Getenv(env, name)
		return value != ""
	}
	name, provider := codexProvider(config)
	if key, ok := provider["env_key"].(string); ok {
		if !has(key) {
			return codexAccess{}, cmp.Or(unexported(s, key),
				misconfigured("provider %s takes its key from %s: export that variable, and list it in the role's env", name, key))
		}
		return codexAccess{}, nil
	}
	if name != "openai" && provider["requires_openai_auth"] != true {
		return codexAccess{}, nil
	}
	if i := slices.IndexFunc(codexKeys, has); i >= 0 {
		return codexAccess{key: codexKeys[i]}, nil
	}
	login := filepath.Join(cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(os.Getenv("HOME"), ".codex")), "auth.json")
	if _, err := readCodexLogin(login); err != nil {
		if err := unexported(s, codexKeys...); err != nil {
			return codexAccess{}, err
		}
		return codexAccess{}, &SetupError{
			Problem: "Codex has no key and no login (" + err.Error() + "): log in, or export OPENAI_API_KEY and list it in the role's env",
			Fix:     "codex -c cli_auth_credentials_store=file login",
		}
	}
	return codexAccess{login: login}, nil
}

// variables returns what Codex needs on top of env.
func (a codexAccess) variables(env []string) []string {
	if a.key != "" {
		key, _ := sandbox.Getenv(env, a.key)
		return []string{codexKeys[0] + "=" + key}
	}
	if a.login == "" {
		return nil
	}
	// No proxy can reach the address where the login is refreshed.
	upper, _ := sandbox.Getenv(env, "NO_PROXY")
	lower, _ := sandbox.Getenv(env, "no_proxy")
	direct := "127.0.0.1"
	if theirs := cmp.Or(upper, lower); theirs != "" {
		direct = theirs + "," + direct
	}
	return []string{"NO_PROXY=" + direct, "no_proxy=" + direct}
}
