package agent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/lazy"
)

// openCodeConfig is the role's settings with our rules laid over them.
type openCodeConfig struct {
	top   settings // all of it, but for what depends on the run
	agent settings // our agent's part of top
	tools Tools
}

var expansion = lazy.Regexp(`\{(env|file):([^}]*)\}`)

func newOpenCodeConfig(s Spec) (c openCodeConfig, err error) {
	if provider, id, _ := strings.Cut(s.Model, "/"); provider == "" || id == "" {
		return c, misconfigured("runner opencode needs a model as PROVIDER/ID, not %q; `opencode models` lists them", s.Model)
	}
	if c.top, err = parseSettings(s.Settings); err != nil {
		return c, err
	}
	if err := checkOpenCodeSettings(c.top, s.PassEnv); err != nil {
		return c, err
	}
	// Formatters and language servers run programs and configuration from the worktree.
	maps.Copy(c.top, settings{"autoupdate": false, "share": "disabled", "snapshot": false, "formatter": false, "lsp": false})
	delete(c.top, "mode") // An older name for "agent", which OpenCode merges over it.
	delete(c.top, "shell")
	delete(c.top.table("mcp"), mcpServer)

	c.tools = s.Tools
	agents := c.top.table("agent")
	c.agent = agents.table(openCodeAgent)
	for _, ours := range []string{"name", "prompt", "model", "disable"} {
		delete(c.agent, ours)
	}
	c.agent["mode"] = "primary"
	agents[openCodeAgent], c.top["agent"] = map[string]any(c.agent), map[string]any(agents)
	return c, nil
}

// checkOpenCodeSettings refuses what would reach the model unrecorded, or silently come out empty.
func checkOpenCodeSettings(top settings, passed []string) error {
	if _, ok := top["instructions"]; ok {
		return misconfigured("settings.instructions would load text that is not recorded: include it in the role's prompt with {file:PATH}")
	}
	if _, ok := top["plugin"]; ok {
		return misconfigured("settings.plugin has no effect, because OpenCode runs without plugins: remove it")
	}
	text, err := json.Marshal(top)
	for _, match := range expansion().FindAllStringSubmatch(string(text), -1) {
		if match[1] == "file" {
			return misconfigured("%s in settings would load text that is not recorded: use {env:NAME}, and list NAME in the role's env", match[0])
		}
		if !slices.Contains(passed, match[2]) {
			return misconfigured("%s in settings would be empty: list %s in the role's env", match[0], match[2])
		}
	}
	return err
}

// render returns the configuration file of one run.
func (c openCodeConfig) render(s Spec, start, shell string) ([]byte, error) {
	reach, edit, err := folderRules(s, start)
	if err != nil {
		return nil, err
	}
	if err := c.addSubagents(reach, edit); err != nil {
		return nil, err
	}
	c.agent["permission"] = c.permissions(reach, edit)
	c.agent["prompt"], c.top["shell"] = literal(s.RolePrompt), literal(shell)
	delete(c.agent, "tools")
	if len(s.MCP) > 0 {
		servers := c.top.table("mcp")
		servers[mcpServer], c.top["mcp"] = newOpenCodeServer(s), map[string]any(servers)
	}
	for _, server := range s.Tools.Servers {
		servers := c.top.table("mcp")
		servers[server.Name], c.top["mcp"] = newOpenCodeUserServer(s, server), map[string]any(servers)
	}
	return json.Marshal(c.top)
}

// openCodeServer is a stdio MCP server in OpenCode's configuration.
type openCodeServer struct {
	Type        string             `json:"type"`
	Command     []literal          `json:"command"`
	Environment map[string]literal `json:"environment"`
	Timeout     int64              `json:"timeout"` // of one call, in milliseconds
}

func newOpenCodeServer(s Spec) openCodeServer {
	// One call may run every check of a contract, so it is left to the run's own timeout.
	server := openCodeServer{Type: "local", Environment: map[string]literal{}, Timeout: (24 * time.Hour).Milliseconds()}
	for _, arg := range s.MCP {
		server.Command = append(server.Command, literal(arg))
	}
	for _, variable := range s.Env {
		name, value, _ := strings.Cut(variable, "=")
		server.Environment[name] = literal(value)
	}
	return server
}

// literal is a string in which OpenCode finds no {env:} or {file:}: it expands those in the
// file's text, before it reads the JSON.
type literal string

func (l literal) MarshalJSON() ([]byte, error) {
	data, err := json.Marshal(string(l))
	return bytes.ReplaceAll(data, []byte("{"), []byte(`\u007b`)), err
}

// There is no "ask": with nobody to answer, it ends the run.
const allow, deny = "allow", "deny"

type rule struct{ pattern, action string }

// permission is the rules for the tools that match a name.
type permission struct {
	tool  string
	rules []rule
}

// permissions keep their order in JSON, because the last rule that matches wins.
type permissions []permission

func (ps permissions) MarshalJSON() ([]byte, error) {
	quote := func(text string) string {
		data, _ := literal(text).MarshalJSON()
		return string(data)
	}
	var tools []string
	for _, p := range ps {
		var rules []string
		for _, r := range p.rules {
			rules = append(rules, quote(r.pattern)+":"+quote(r.action))
		}
		value := "{" + strings.Join(rules, ",") + "}"
		if len(p.rules) == 1 && p.rules[0].pattern == "*" {
			value = quote(p.rules[0].action) // Some tools take no patterns.
		}
		tools = append(tools, quote(p.tool)+":"+value)
	}
	return []byte("{" + strings.Join(tools, ",") + "}"), nil
}

// add gives rules the last word. It moves a repeated key, which JSON would leave in its first place.
func (ps *permissions) add(tool string, rules ...rule) {
	p := permission{tool: tool}
	if i := slices.IndexFunc(*ps, func(p permission) bool { return p.tool == tool }); i >= 0 {
		p = (*ps)[i]
		*ps = slices.Delete(*ps, i, i+1)
	}
	for _, r := range rules {
		p.rules = append(slices.DeleteFunc(p.rules, func(old rule) bool { return r.pattern == "*" || old.pattern == r.pattern }), r)
	}
	*ps = append(*ps, p)
}

// permissions denies all that it does not name, and so questions, and subagents other than
// the run's own. The tools of the user's MCP servers are allowed. Of the settings'
// own permissions, only the denials count, and none of them reaches our own server's tools.
func (c openCodeConfig) permissions(reach, edit []rule) (ps permissions) {
	ps.add("*", rule{"*", deny})
	for _, server := range slices.Concat(slices.Sorted(maps.Keys(c.top.table("mcp"))), slices.Sorted(maps.Keys(c.tools.Given))) {
		ps.add(unsafeInToolName().ReplaceAllString(server, "_")+"_*", rule{"*", allow})
	}
	if len(c.tools.Skills) > 0 {
		ps.add("skill", rule{"*", allow})
	}
	for _, item := range c.tools.Subagents {
		ps.add("task", rule{openCodeSubagentName(item), allow})
	}
	// "invalid" is how OpenCode tells the model what was wrong with a call.
	for _, tool := range []string{"read", "glob", "grep", "bash", "todowrite", "webfetch", "invalid"} {
		ps.add(tool, rule{"*", allow})
	}
	ps.add("edit", append([]rule{{"*", deny}}, edit...)...)
	ps.add("external_directory", append([]rule{{"*", deny}}, reach...)...)
	ps.addDenials(c.top)
	ps.addDenials(c.agent)
	ps.add(mcpServer+"_*", rule{"*", allow})
	return ps
}

var unsafeInToolName = lazy.Regexp(`[^a-zA-Z0-9_-]`)

func (ps *permissions) addDenials(s settings) {
	tools, given := s.table("tools"), s.table("permission")
	for _, tool := range slices.Sorted(maps.Keys(tools)) {
		if tools[tool] == false && tool != "*" {
			ps.add(tool, rule{"*", deny})
		}
	}
	for _, tool := range slices.Sorted(maps.Keys(given)) {
		if tool == "*" {
			continue // That is our first rule already; placed last, it would cancel every grant.
		}
		patterns := given.table(tool)
		if given[tool] == deny {
			patterns = settings{"*": deny}
		}
		for _, pattern := range slices.Sorted(maps.Keys(patterns)) {
			if patterns[pattern] == deny {
				ps.add(tool, rule{pattern, deny})
			}
		}
	}
}

// folderRules returns the rules for external_directory, which are absolute, and for edit, which
// are relative to the folder that OpenCode starts in. An inner folder overrules the one around it.
func folderRules(s Spec, start string) (reach, edit []rule, err error) {
	actions := map[string]string{}
	grant := func(action string, dirs ...string) {
		for _, dir := range dirs {
			actions[filepath.Clean(dir)] = action
			if resolved, err := filepath.EvalSymlinks(dir); err == nil {
				actions[resolved] = action
			}
		}
	}
	grant(deny, s.Read...)
	grant(allow, s.Write...)
	grant(allow, s.Temp)
	edit = rulesAbove(start, actions)
	for _, dir := range slices.Sorted(maps.Keys(actions)) {
		relative, err := filepath.Rel(start, dir)
		if err != nil {
			return nil, nil, err
		}
		reach = append(reach, rule{filepath.Join(dir, "*"), allow})
		if filepath.Base(relative) != ".." {
			edit = append(edit, rule{filepath.Join(relative, "*"), actions[dir]})
		}
	}
	if len(s.Write) == 0 {
		edit = nil
	}
	return reach, edit, nil
}

// rulesAbove returns the edit rules for the folders that hold start, from the inside out: "../*"
// also matches "../../x", so each needs a rule after it that ends its reach.
func rulesAbove(start string, actions map[string]string) (edit []rule) {
	last, pattern := deny, "*"
	for dir := start; dir != filepath.Dir(dir); {
		dir, pattern = filepath.Dir(dir), "../"+pattern
		holder := dir
		for actions[holder] == "" && holder != filepath.Dir(holder) {
			holder = filepath.Dir(holder)
		}
		if action := cmp.Or(actions[holder], deny); action != last {
			edit, last = append(edit, rule{pattern, action}), action
		}
	}
	return edit
}
