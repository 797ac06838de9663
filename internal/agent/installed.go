package agent

import (
	"cmp"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Installed is a CLI on PATH, with what a role needs to use it as its user does.
type Installed struct {
	Runner, Model string
	// Command starts an agent of runner "acp".
	Command string
	// Env names the variables that sign it in, or choose its provider. It is empty for a stored login.
	// For an agent that can use none, it names the keys even if none is set.
	Env []string
	// Credential names the key or the login, or is "" if there is none. SignIn is the command that makes one.
	Credential, SignIn string
}

// startingModels holds a model to begin with, by provider.
var startingModels = map[string]string{"anthropic": "claude-sonnet-4-6", "openai": "gpt-6-astra"}

// Survey describes the CLI of a runner as the caller has set it up, whether or not it is on PATH. It starts no program.
func Survey(runner string) Installed {
	env := os.Environ()
	set := func(names ...string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return os.Getenv(name) == "" })
	}
	cli := Installed{Runner: runner}
	if a := findACPAgent([]string{runner}); a.name == runner && a.known() {
		cli = Installed{Runner: "acp", Command: a.name, Model: a.model, SignIn: "export " + a.keys[0] + "=..."}
		if cli.Credential = keyIn(firstSet(env, a.keys)); cli.Credential != "" {
			cli.Env = set(slices.Concat(a.keys, a.variables)...)
		} else {
			cli.Env = slices.Concat(a.keys, set(a.variables...))
		}
		if a.needs != "" && cli.Env[0] == a.keys[0] && !slices.Contains(cli.Env, a.needs) {
			cli.Env = append(cli.Env, a.needs)
		}
	}
	switch runner {
	case "claude":
		cli.Model, cli.SignIn = startingModels["anthropic"], "claude auth login"
		if _, loggedIn := readClaudeLogin(); loggedIn || readConsoleKey() != "" || firstSet(env, claudeKeys) != "" {
			cli.Env = set(slices.Concat(claudeKeys, claudeClouds, []string{"ANTHROPIC_BASE_URL"})...)
			cli.Credential = cmp.Or(keyIn(firstSet(env, claudeKeys)), "its login")
		}
	case "codex":
		cli.Model, cli.SignIn = startingModels["openai"], "codex -c cli_auth_credentials_store=file login"
		// Codex itself prefers its login to OPENAI_API_KEY, and only the key is paid by use.
		if _, err := findCodexAccess(Spec{}, nil); err == nil && os.Getenv(codexKeys[0]) == "" {
			cli.Credential = "its login"
		} else if key := firstSet(env, codexKeys); key != "" {
			cli.Env, cli.Credential = []string{key}, keyIn(key)
		}
	case "opencode":
		cli.Model, cli.SignIn = "openai/"+startingModels["openai"], "opencode auth login"
		for _, provider := range slices.Sorted(maps.Keys(startingModels)) {
			model, key := provider+"/"+startingModels[provider], openCodeKeyName(provider)
			if readOpenCodeUser().tokens(provider).usable() {
				cli.Model, cli.Env, cli.Credential = model, nil, "its login"
			} else if os.Getenv(key) != "" {
				cli.Model, cli.Env, cli.Credential = model, set(key, strings.ToUpper(provider)+"_BASE_URL"), keyIn(key)
			}
		}
	}
	return cli
}

// Find returns the first CLI on PATH that is signed in, or else the first on PATH. found is false if there is none.
func Find() (cli Installed, found bool) {
	for _, runner := range []string{"claude", "codex", "opencode"} {
		if _, err := exec.LookPath(runner); err != nil {
			continue
		}
		if other := Survey(runner); !found || cli.Credential == "" && other.Credential != "" {
			cli, found = other, true
		}
	}
	return cli, found
}
