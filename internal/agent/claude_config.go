package agent

import (
	"bytes"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/servers"
)

// claudeConfig is the part of Claude Code's settings that a role may give. The CLI drops a
// mistyped rule or a whole file without a word, so only what is checked here is passed on.
type claudeConfig struct {
	claudePreferences
	Env         map[string]string `json:"env"`
	Permissions struct {
		Deny []string `json:"deny"`
		Ask  []string `json:"ask"` // With nobody to answer, these are denials.
		// These could only loosen our rules, which take their place.
		Allow                 []string `json:"allow"`
		AdditionalDirectories []string `json:"additionalDirectories"`
		DefaultMode           string   `json:"defaultMode"`
	} `json:"permissions"`
	Model  string `json:"model"` // The role's model takes its place.
	Schema string `json:"$schema"`
}

// claudePreferences are passed on as they are.
type claudePreferences struct {
	Thinking    *bool  `json:"alwaysThinkingEnabled,omitempty"`
	AutoCompact *bool  `json:"autoCompactEnabled,omitempty"`
	Effort      string `json:"effortLevel,omitempty"`
	Language    string `json:"language,omitempty"`
}

// claudeSettings is the settings file of one run.
type claudeSettings struct {
	claudePreferences
	Permissions     claudePermissions `json:"permissions"`
	DisableAllHooks bool              `json:"disableAllHooks"`
	KeepDays        int               `json:"cleanupPeriodDays"`
}

type claudePermissions struct {
	Allow   []string `json:"allow"`
	Deny    []string `json:"deny,omitempty"`
	Folders []string `json:"additionalDirectories,omitempty"`
}

var (
	// claudeRule matches the rules that the CLI enforces. It never consults Write(PATH), for one.
	claudeRule = lazy.Regexp(`^(?:[A-Z][A-Za-z]*|mcp__[\w*-]+|(?:Bash|Read|Edit)\(.+\)|WebFetch\(domain:[^/()]+\))$`)
	// claudeStrayPrefix matches a prefix mark that follows nothing, or does not end the rule.
	claudeStrayPrefix = lazy.Regexp(`^Bash\((?::\*|.*:\*.+\)$)`)
	claudeVariable    = lazy.Regexp(`^[A-Za-z_]\w*$`)
)

// claudeToolNames are the tools of a run, and then others that a user's own rules commonly deny.
var claudeToolNames = strings.Fields(`Bash Read Glob Grep WebFetch Edit Write
	Agent AskUserQuestion EnterPlanMode ExitPlanMode MultiEdit NotebookEdit PowerShell Skill Task TodoWrite WebSearch`)

func newClaudeConfig(s Spec) (c claudeConfig, err error) {
	if strings.TrimSpace(s.Model) == "" {
		return c, misconfigured("runner claude needs a model, such as claude-sonnet-4-6")
	}
	given, err := parseSettings(s.Settings)
	if err != nil || len(given) == 0 {
		return c, err
	}
	if _, ok := given["hooks"]; ok {
		return c, misconfigured("settings.hooks has no effect, because Claude Code runs without hooks: remove it")
	}
	d := json.NewDecoder(bytes.NewReader(s.Settings))
	d.DisallowUnknownFields()
	if err := d.Decode(&c); err != nil {
		return c, misconfigured("settings: %s; runner claude takes permissions.deny, permissions.ask, env, effortLevel, "+
			"alwaysThinkingEnabled, autoCompactEnabled and language", strings.TrimPrefix(err.Error(), "json: "))
	}
	return c, c.check()
}

func (c claudeConfig) check() error {
	for _, rule := range slices.Concat(c.Permissions.Deny, c.Permissions.Ask) {
		if !claudeRule().MatchString(rule) || claudeStrayPrefix().MatchString(rule) || strings.HasSuffix(rule, `\)`) {
			return misconfigured("Claude Code would ignore the rule %q in settings.permissions: "+
				"write a tool's name, Bash(COMMAND *), Read(PATH), Edit(PATH) or WebFetch(domain:HOST)", rule)
		}
		if !strings.Contains(rule, "(") && !strings.HasPrefix(rule, "mcp__") && !slices.Contains(claudeToolNames, rule) {
			return misconfigured("Claude Code would ignore the rule %q in settings.permissions%s: a run has at most the tools %s",
				rule, didYouMean(rule, claudeToolNames), strings.TrimPrefix(claudeTools(true, Tools{}), "--tools="))
		}
	}
	if !slices.Contains([]string{"", "low", "medium", "high", "xhigh"}, c.Effort) {
		return misconfigured("settings.effortLevel must be low, medium, high or xhigh, not %q", c.Effort)
	}
	for name, value := range c.Env {
		if !claudeVariable().MatchString(name) || strings.Contains(value, "\x00") {
			return misconfigured("settings.env: %q cannot be an environment variable", name)
		}
	}
	return nil
}

// beneath returns env laid over the settings' variables. In the settings file they would beat ours.
func (c claudeConfig) beneath(env []string) (all []string) {
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		all = append(all, name+"="+c.Env[name])
	}
	return append(all, env...)
}

// claudeTools leaves out questions, which nobody would answer. A subagent has no tool that is not listed here.
func claudeTools(writes bool, t Tools) string {
	names := []string{"Bash", "Read", "Glob", "Grep", "WebFetch"}
	if writes {
		names = append(names, "Edit", "Write")
	}
	return "--tools=" + strings.Join(append(names, claudeExtraTools(t)...), ",")
}

// permissions returns the rules that name no folder. Whatever no rule allows is denied.
func (c claudeConfig) permissions(t Tools) claudePermissions {
	allowed := append([]string{"Bash", "WebFetch", "mcp__" + mcpServer}, claudeExtraTools(t)...)
	for _, name := range slices.Sorted(maps.Keys(t.Given)) {
		allowed = append(allowed, "mcp__"+name)
	}
	return claudePermissions{Allow: allowed, Deny: slices.Concat(c.Permissions.Deny, c.Permissions.Ask)}
}

func (c claudeConfig) render(s Spec) claudeSettings {
	p := c.permissions(s.Tools)
	writable := claudeFolders(slices.Concat(s.Write, []string{s.Temp}))
	p.Folders = claudeFolders(slices.Concat(s.Read, writable))
	for _, dir := range p.Folders {
		switch {
		case slices.Contains(writable, dir):
			p.Allow = append(p.Allow, claudeEditRule(dir))
		case slices.ContainsFunc(writable, func(outer string) bool { return strings.HasPrefix(dir, outer+"/") }):
			p.Deny = append(p.Deny, claudeEditRule(dir))
		}
	}
	// The CLI would delete a session after 30 days, and age must not block a start.
	return claudeSettings{claudePreferences: c.claudePreferences, Permissions: p, DisableAllHooks: true, KeepDays: 36500}
}

// claudeFolders returns folders both as given and without links: the CLI checks both forms.
func claudeFolders(dirs []string) (all []string) {
	for _, dir := range dirs {
		all = append(all, filepath.Clean(dir))
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			all = append(all, resolved)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// claudeEditRule quotes a folder twice: as a gitignore pattern, and as the inside of a rule.
func claudeEditRule(dir string) string {
	pattern := strings.NewReplacer(`\`, `\\`, `*`, `\*`, `[`, `\[`, `]`, `\]`).Replace(dir)
	return "Edit(/" + strings.NewReplacer(`\`, `\\`, `(`, `\(`, `)`, `\)`).Replace(pattern) + "/**)"
}

type claudeMCP struct {
	Servers map[string]servers.Config `json:"mcpServers"`
}

// claudeServers adds our server to the user's. It starts through the agent's shell, for the same environment.
func claudeServers(s Spec, shell string) claudeMCP {
	all := mcpJSON(s)
	if len(s.MCP) > 0 {
		all[mcpServer] = servers.Config{Command: shell, Args: []string{"-c", "exec " + shellquote.Join(s.MCP...)}}
	}
	return claudeMCP{all}
}
