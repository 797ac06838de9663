package agent

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/runagent/runagent/internal/sandbox"
)

// codexDefaults lie beneath the role's settings. With unbounded retries, Codex waits for ever on
// a provider that is down.
const codexDefaults = `
web_search = "disabled"
analytics.enabled = false
features.unbounded_connection_retries = false
`

// codexRules lie over the role's settings. A login shell would reset PATH from the user's profile.
// A subagent's tokens are not in the stream, so only a run that is given subagents may start any.
const codexRules = `
approval_policy = "never"
sandbox_mode = "danger-full-access"
allow_login_shell = false
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
project_doc_max_bytes = 0
project_root_markers = []
agents.enabled = false
skills = { include_instructions = false, bundled.enabled = false }
shell_environment_policy = { inherit = "all", ignore_default_excludes = true }

[features]
api_key_model_discovery = false
apps = false
daemon_auto_start = false
goals = false
hooks = false
memories = false
multi_agent_v2 = false
plugins = false
shell_snapshot = false
shell_snapshot_v2 = false
skill_mcp_dependency_install = false
`

// codexRefused are the settings that would run or load what is not recorded, or have no effect.
var codexRefused = []struct{ keys, why string }{
	{"developer_instructions instructions model_instructions_file experimental_compact_prompt_file model_catalog_json",
		"would give the model instructions beside the role's prompt: put them in that prompt"},
	{"hooks notify plugins marketplaces skills projects profile profiles",
		"is not allowed, because Codex runs without hooks, plugins, profiles and trusted projects, and with the role's own skills: remove it"},
	{"sandbox_workspace_write permissions default_permissions",
		"has no effect, because runagent's sandbox replaces that of Codex: use the role's writable"},
}

// codexToolSeconds outlasts any check. The run's own timeout is what ends a call that hangs.
const codexToolSeconds = 24 * 60 * 60

// newCodexConfig returns the role's settings with our rules laid over them, but for what depends on the run.
func newCodexConfig(s Spec) (settings, error) {
	if strings.TrimSpace(s.Model) == "" {
		return nil, misconfigured("runner codex needs a model; `codex debug models` lists them")
	}
	theirs, err := parseSettings(s.Settings)
	if err != nil {
		return nil, err
	}
	for _, refused := range codexRefused {
		for key := range strings.FieldsSeq(refused.keys) {
			if _, ok := theirs[key]; ok {
				return nil, misconfigured("settings.%s %s", key, refused.why)
			}
		}
	}
	var config, rules map[string]any
	if err := toml.Unmarshal([]byte(codexDefaults), &config); err != nil {
		return nil, err
	}
	if err := toml.Unmarshal([]byte(codexRules), &rules); err != nil {
		return nil, err
	}
	if mode, ok := theirs["sandbox_mode"]; ok && mode != rules["sandbox_mode"] {
		return nil, misconfigured("settings.sandbox_mode has no effect, because runagent's sandbox replaces that of Codex: remove it")
	}
	delete(theirs.table("mcp_servers"), mcpServer)
	delete(theirs.table("shell_environment_policy"), "include_only") // It would drop the run's own variables.
	rules["model"] = s.Model
	settings(rules).table("agents")["enabled"] = len(s.Tools.Subagents) > 0
	return overlay(overlay(config, theirs), rules), nil
}

// renderCodexConfig returns the config.toml of one run. env is what the agent's shell is due, and
// own is what Codex gets on top of it.
func renderCodexConfig(s Spec, env, own []string) ([]byte, error) {
	config, err := newCodexConfig(s)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.EvalSymlinks(s.Dir)
	if err != nil {
		return nil, err
	}
	untrusted := map[string]any{"trust_level": "untrusted"}
	config["projects"] = map[string]any{s.Dir: untrusted, dir: untrusted}
	config["developer_instructions"] = s.RolePrompt
	config.table("skills")["config"] = codexSkills(dir)
	config.table("skills")["include_instructions"] = len(s.Tools.Skills) > 0
	restored := setCodexShell(config, s, env, own)
	addCodexServers(config, s, env)
	if len(s.MCP) > 0 {
		overlay(config, settings{"mcp_servers": map[string]any{mcpServer: map[string]any{
			"command": s.MCP[0], "args": s.MCP[1:], "env": restored, "env_vars": variableNames(s.Env),
			"required": true, "default_tools_approval_mode": "approve",
			"startup_timeout_sec": 60, "tool_timeout_sec": codexToolSeconds,
		}}})
	}
	var data bytes.Buffer
	if err := toml.NewEncoder(&data).SetMarshalJSONNumbers(true).Encode(config); err != nil {
		return nil, misconfigured("settings cannot be written as Codex's config.toml: %v", err)
	}
	return data.Bytes(), nil
}

// setCodexShell keeps the provider's key and Codex's own variables from the agent's shell. It
// returns the values, such as the real HOME, that the shell gets in their place.
func setCodexShell(config settings, s Spec, env, own []string) map[string]any {
	policy := config.table("shell_environment_policy")
	keys := slices.Concat(codexKeys, codexProviderVariables(config), []string{codexRefreshVariable})
	exclude, ok := policy["exclude"].([]any)
	if !ok && policy["exclude"] != nil {
		exclude = []any{policy["exclude"]}
	}
	restored := map[string]any{}
	for _, name := range slices.Concat(keys, variableNames(own)) {
		if value, ok := sandbox.Getenv(env, name); ok && !slices.Contains(keys, name) {
			restored[name] = value
		} else {
			exclude = append(exclude, name)
		}
	}
	set := policy.table("set")
	for _, name := range append(variableNames(s.Env), "PATH") {
		delete(set, name)
	}
	policy["exclude"], policy["set"] = exclude, overlay(set, restored)
	return restored
}

type codexSkill struct {
	Path    string `toml:"path"`
	Enabled bool   `toml:"enabled"`
}

// codexSkills lists a folder's skills as disabled. There is no switch for them all: even in an
// untrusted project, Codex gives the model any skill that the prompt mentions as $name.
func codexSkills(dir string) []codexSkill {
	skills, seen := []codexSkill{}, map[string]bool{}
	// Codex follows links, and looks six folders deep.
	level := []string{filepath.Join(dir, ".agents", "skills"), filepath.Join(dir, ".codex", "skills")}
	for range 8 {
		var next []string
		for _, path := range level {
			folder, err := filepath.EvalSymlinks(path)
			if err != nil || seen[folder] {
				continue
			}
			seen[folder] = true
			entries, _ := os.ReadDir(folder) // What we cannot read, Codex cannot either.
			for _, entry := range entries {
				if strings.EqualFold(entry.Name(), "SKILL.md") {
					skills = append(skills, codexSkill{Path: filepath.Join(folder, entry.Name())})
				}
				if entry.IsDir() || entry.Type()&os.ModeSymlink != 0 {
					next = append(next, filepath.Join(folder, entry.Name()))
				}
			}
		}
		level = next
	}
	return skills
}
