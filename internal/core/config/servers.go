package config

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/servers"
	"github.com/runagent/runagent/schema"
)

// MCPServer is an MCP server as a .mcp.json has it: a program, or else an address. In the values
// of Env and Headers, ${NAME} stands for a variable.
type MCPServer struct {
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// checkServers also adds the variables that a role's servers name to its Env, so that they are
// passed on and redacted like any other.
func (c *reader) checkServers() (reasons []schema.Reason) {
	for _, name := range c.Config.RoleNames() {
		role := c.Config.Roles[name]
		for _, id := range slices.Sorted(maps.Keys(role.MCPServers)) {
			server, at := servers.Config(role.MCPServers[id]), []string{"roles", name, "mcp_servers", id}
			if err := server.Check(id); err != nil {
				reasons = append(reasons, c.invalid(at, "MCP server %s: %v", id, err))
			}
			for _, variable := range server.Variables() {
				switch {
				case slices.Contains(c.Config.Secrets(), variable):
					reasons = append(reasons, c.invalid(at, "%s would let an agent act as the approver: give MCP server %s a token of its own", variable, id))
				case strings.HasPrefix(variable, "RUNAGENT_"):
					reasons = append(reasons, c.invalid(at, "%s is runagent's own: give MCP server %s another variable", variable, id))
				case !slices.Contains(role.Env, variable):
					role.Env, role.serverEnv = append(role.Env, variable), append(role.serverEnv, variable)
				}
			}
		}
		c.Config.Roles[name] = role
	}
	return reasons
}

// ownEnv is a role's `env` as it is written.
func ownEnv(role Role) []string {
	return slices.DeleteFunc(slices.Clone(role.Env), func(name string) bool { return slices.Contains(role.serverEnv, name) })
}

// serverSettings are, by runner, the keys of `settings` that start MCP servers. Gemini and Qwen have mcp.serverCommand too.
var serverSettings = map[string][]string{"codex": {"mcp_servers"}, "opencode": {"mcp"}, "acp": {"mcpServers", "mcp"}}

// WithoutServers returns a role with no MCP server, not even in its settings, and without the
// variables that only its `mcp_servers` name.
func WithoutServers(role Role) Role {
	role.Env, role.serverEnv, role.MCPServers = ownEnv(role), nil, nil
	for _, key := range serverSettings[role.Runner] {
		var settings map[string]json.RawMessage
		if json.Unmarshal(role.Settings, &settings) == nil && settings[key] != nil {
			delete(settings, key)
			role.Settings, _ = json.Marshal(settings) // It was read from JSON.
		}
	}
	return role
}
