package agent

import (
	"maps"
	"slices"
	"strings"

	"github.com/coder/acp-go-sdk"

	"github.com/runagent/runagent/internal/sandbox"
)

// acpServers returns our MCP server and the user's. Each Env has only variables that the agent has too,
// as an agent may keep them from a server unless it is told to pass them on.
func acpServers(s Spec) (list []Server) {
	if len(s.MCP) > 0 {
		ours := slices.DeleteFunc(slices.Clone(s.Env), func(variable string) bool { return !strings.HasPrefix(variable, "RUNAGENT_") })
		list = append(list, Server{Name: mcpServer, Command: s.MCP, Env: ours})
	}
	getenv := serverVariables(s)
	for _, server := range s.Tools.Servers {
		if server.URL == "" {
			server.Command = []string{serverScript(s, server)}
			for _, name := range s.Tools.Given[server.Name].Variables() {
				if value := getenv(name); value != "" {
					server.Env = append(server.Env, name+"="+value)
				}
			}
		}
		list = append(list, server)
	}
	return list
}

// servers returns those that a session is opened with. Their secrets go to the agent's stdin, which is not logged.
func (c *acpClient) servers(can acp.McpCapabilities) ([]acp.McpServer, error) {
	list := []acp.McpServer{}
	if c.agent.ownServers {
		return list, nil
	}
	for _, server := range acpServers(c.spec) {
		headers := []acp.HttpHeader{}
		for _, name := range slices.Sorted(maps.Keys(server.Headers)) {
			headers = append(headers, acp.HttpHeader{Name: name, Value: c.agent.literal(server.Headers[name])})
		}
		switch {
		case server.URL == "":
			list = append(list, acp.McpServer{Stdio: c.localServer(server)})
		case server.SSE && can.Sse:
			list = append(list, acp.McpServer{Sse: &acp.McpServerSseInline{Type: "sse", Name: server.Name, Url: server.URL, Headers: headers}})
		case server.SSE:
			return nil, misconfigured("the agent takes no MCP server by sse: give %s an address of the type http, or a command", server.Name)
		case can.Http:
			list = append(list, acp.McpServer{Http: &acp.McpServerHttpInline{Type: "http", Name: server.Name, Url: server.URL, Headers: headers}})
		default:
			return nil, misconfigured("the agent takes no MCP server by URL: give %s a command, or remove it from mcp_servers", server.Name)
		}
	}
	return list, nil
}

func (c *acpClient) localServer(server Server) *acp.McpServerStdio {
	local := acp.McpServerStdio{Name: server.Name, Command: server.Command[0], Args: server.Command[1:], Env: []acp.EnvVariable{}}
	if path, err := sandbox.LookPath(local.Command, c.start, environ(c.spec)); err == nil {
		local.Command = path // The protocol asks for an absolute one.
	}
	for _, variable := range server.Env {
		name, value, _ := strings.Cut(variable, "=")
		local.Env = append(local.Env, acp.EnvVariable{Name: name, Value: c.agent.literal(value)})
	}
	return &local
}

// literal returns the text that the agent takes for this value of a server's variable or header.
func (a *acpAgent) literal(value string) string {
	if a.expands {
		return strings.ReplaceAll(value, "$", `\$`)
	}
	return value
}
