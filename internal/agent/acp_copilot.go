package agent

import (
	"cmp"
	"path/filepath"

	"github.com/runagent/runagent/internal/gateway"
)

const copilotURL, copilotKey = "COPILOT_PROVIDER_BASE_URL", "COPILOT_PROVIDER_API_KEY"

// copilot is GitHub's Copilot CLI, with a token of GitHub's or with a provider of the user's own.
var copilot = acpAgent{
	name: "copilot", pkg: "@github/copilot", version: "1.0.102", model: "gpt-6-astra",
	keys: []string{copilotKey, "COPILOT_GITHUB_TOKEN"}, needs: copilotURL, variables: []string{copilotURL, "COPILOT_PROVIDER_TYPE"},
	sessions:   []string{".copilot/session-state/*/{events.jsonl,workspace.yaml}"},
	ownServers: true, errorPrefix: "Error: ",
	layout: Layout{
		Home:      ".copilot",
		Skills:    []string{".github/skills", ".agents/skills", ".claude/skills"},
		Subagents: []string{".github/agents"}, SubagentKeys: []string{"tools"},
	},
	// It starts the system's bash by its path, and so misses ours.
	advice: "Your shell has an empty home. Run a command that needs the user's toolchains with bash -c, which has the real one.\n",

	seal: func(w *swap) error {
		base := w.getenv(copilotURL)
		if base == "" || cmp.Or(w.getenv("COPILOT_PROVIDER_TYPE"), "openai") != "openai" {
			return misconfigured("the sealed sandbox's gateway can stand in for Copilot only at a provider with OpenAI's API: "+
				"export %s and %s, and list them in the role's env", copilotURL, copilotKey)
		}
		name, key := w.takeKey(copilotKey)
		if name == "" {
			return w.needsKey("Copilot", copilotKey)
		}
		w.setenv(copilotURL, gatewayV1)
		return w.route(gateway.OpenAI, base, key)
	},

	// It is given no further folders, whose skills and agents it would load. It asks for each path in them.
	configure: func(s Spec, at acpPlace, own settings) (args, env []string, err error) {
		if _, err := at.writeJSON(".copilot/settings.json", own); err != nil {
			return nil, nil, err
		}
		servers, err := at.writeJSON("servers.json", copilotServers(s))
		env = []string{"COPILOT_HOME=" + filepath.Join(at.home, ".copilot"), "COPILOT_ALLOW_ALL=false"}
		env = append(env, headerVariables(s)...)
		if s.Model != "" {
			env = append(env, "COPILOT_MODEL="+s.Model)
		}
		if firstSet(environ(s), []string{copilotURL}) != "" {
			env = append(env, "COPILOT_OFFLINE=true")
		}
		// Its built-in MCP server would act on GitHub with the user's token.
		return []string{
			"--disable-builtin-mcps", "--additional-mcp-config=@" + servers, "--no-auto-update", "--no-custom-instructions",
		}, env, err
	},
}

type copilotServer struct {
	Type    string            `json:"type"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitzero"`
	Env     map[string]string `json:"env,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	Tools   []string          `json:"tools"`
}

// copilotServers names the variables of each, and holds none of their values.
func copilotServers(s Spec) (file struct {
	Servers map[string]copilotServer `json:"mcpServers"`
}) {
	file.Servers = map[string]copilotServer{}
	for _, server := range acpServers(s) {
		entry := copilotServer{
			Type: "http", URL: server.URL, Headers: headerReferences(server, "${%s}"), Tools: []string{"*"}, Env: map[string]string{},
		}
		if server.URL == "" {
			entry.Type, entry.Command, entry.Args = "local", server.Command[0], server.Command[1:]
		} else if server.SSE {
			entry.Type = "sse"
		}
		for _, name := range variableNames(server.Env) {
			entry.Env[name] = "${" + name + "}"
		}
		file.Servers[server.Name] = entry
	}
	return file
}
