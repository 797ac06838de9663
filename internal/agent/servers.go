package agent

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/gateway"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/servers"
)

// Server is an MCP server: a program that the agent starts inside its sandbox, or else an address.
type Server struct {
	Name    string
	Command []string
	// Env is NAME=value for what an ACP agent must pass on to the program.
	Env []string
	URL string
	// Headers go to the address, with the values of their secrets filled in. SSE says that it speaks the older protocol.
	Headers map[string]string
	SSE     bool
}

// serverVariables returns the lookup for what a server's configuration writes as ${NAME}.
func serverVariables(s Spec) func(string) string {
	env := append(environ(s), servers.Worktree+"="+s.Dir)
	return func(name string) string {
		value, _ := sandbox.Getenv(env, name)
		return value
	}
}

// serverCommand returns a local server's words, with the full path of its program.
func serverCommand(s Spec, given servers.Config) (words []string, err error) {
	getenv := serverVariables(s)
	for _, word := range given.Args {
		word = servers.Expand(word, getenv)
		// The sealed sandbox shows a file of the checkout only if the command has its full path.
		if info, err := os.Stat(filepath.Join(s.Tools.Home, word)); s.Policy.Sealed() && filepath.IsLocal(word) && err == nil && info.Mode().IsRegular() {
			word = filepath.Join(s.Tools.Home, word)
		}
		words = append(words, word)
	}
	program, err := sandbox.LookPath(disk.ExpandHome(servers.Expand(given.Command, getenv)), s.Tools.Home, environ(s))
	return append([]string{program}, words...), err
}

// checkServers refuses a server that could not work in this run.
func checkServers(s Spec) error {
	for _, name := range slices.Sorted(maps.Keys(s.Tools.Given)) {
		given := s.Tools.Given[name]
		if secrets := given.Variables(); s.Policy.Sealed() && len(secrets) > 0 {
			return misconfigured("the sealed sandbox holds no secret, and MCP server %s is passed %s: remove that, or the server", name, strings.Join(secrets, " and "))
		}
		if missing := given.Missing(serverVariables(s)); len(missing) > 0 {
			return &SetupError{Problem: fmt.Sprintf("MCP server %s needs %s, which is not set", name, missing[0]), Fix: "export " + missing[0] + "=..."}
		}
		if given.URL == "" {
			if _, err := serverCommand(s, given); err != nil {
				return misconfigured("MCP server %s cannot start: %v. Install it, or give its path from %s", name, err, s.Tools.Home)
			}
			continue
		}
		if to, err := url.Parse(given.URL); err == nil && s.Policy.Sealed() && !gateway.Allows(s.AllowDomains, to) {
			return misconfigured("the sealed sandbox cannot reach MCP server %s: add %s to the role's allow_domains", name, to.Host)
		}
		if given.Type == "sse" && s.Runner == "codex" {
			return misconfigured("runner %s cannot reach MCP server %s by sse: give its address of the type http", s.Runner, name)
		}
	}
	return nil
}

// Equip turns the given servers into those of one run, whose folders are made.
func Equip(s *Spec) error {
	if err := checkServers(*s); err != nil {
		return err
	}
	getenv, start := serverVariables(*s), s.Tools.Home
	for _, name := range slices.Sorted(maps.Keys(s.Tools.Given)) {
		given := s.Tools.Given[name]
		server := Server{Name: name, URL: given.URL, SSE: given.Type == "sse", Headers: map[string]string{}}
		for header, value := range given.Headers {
			server.Headers[header] = servers.Expand(value, getenv)
		}
		if given.URL == "" {
			words, err := serverCommand(*s, given)
			if err != nil {
				return err
			}
			if s.Policy.Sealed() {
				start = "/"
				s.Policy.Seal.Read = slices.Concat(s.Policy.Seal.Read, serverFiles(*s, given, words))
			}
			// In the worktree, `npx NAME` or `python -m NAME` would run what the candidate has put there.
			server.Command = append([]string{"/bin/sh", "-c", `cd "$0" && exec "$@"`, start}, words...)
		}
		s.Tools.Servers = append(s.Tools.Servers, server)
	}
	if s.Runner != "command" || len(s.Tools.Servers) == 0 {
		return nil
	}
	file := filepath.Join(s.Temp, "mcp.json")
	s.Env = slices.Concat(s.Env, headerVariables(*s), []string{"RUNAGENT_MCP_CONFIG=" + file})
	if err := writeServerScripts(*s, nil, nil); err != nil {
		return err
	}
	return writeClaudeJSON(file, claudeMCP{mcpJSON(*s)})
}

// serverFiles are those of a command that the sealed sandbox would not show. An argument opens no folder.
func serverFiles(s Spec, given servers.Config, words []string) []string {
	if !strings.Contains(given.Command, "/") {
		words = words[1:]
	}
	return slices.DeleteFunc(named(words), func(word string) bool {
		info, err := os.Stat(word)
		return err != nil || info.IsDir() || sandbox.Within(s.Dir, word)
	})
}

// serverScript is the program by which a CLI starts a local server. It spares us each CLI's way
// of expanding variables, and keeps secrets out of their files.
func serverScript(s Spec, server Server) string {
	return filepath.Join(s.Temp, "mcp-"+server.Name+".sh")
}

// writeServerScripts writes those programs. Like the agent's shell, they undo what is meant for the CLI alone.
func writeServerScripts(s Spec, env, undo []string) error {
	getenv, keys := serverVariables(s), slices.Concat(claudeKeys, codexKeys)
	if s.Runner == "acp" {
		keys = append(keys, findACPAgent(s.Command).keys...)
	}
	for _, server := range s.Tools.Servers {
		if server.URL != "" {
			continue
		}
		given, script := s.Tools.Given[server.Name].Env, "#!/bin/sh\nset -- RUNAGENT_MCP_SERVER="+server.Name
		for _, name := range slices.Sorted(maps.Keys(given)) {
			script += " " + name + "=" + servers.ShellWord(given[name], getenv)
		}
		script += "\nunset " + strings.Join(keys, " ") + "\n" + undoVariables(env, undo, "RUNAGENT_MCP_")
		script += "export \"$@\"\nexec " + shellquote.Join(server.Command...) + "\n"
		if err := os.WriteFile(serverScript(s, server), []byte(script), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// headerVariable names the variable from which a CLI takes a header's value.
func headerVariable(server Server, header string) string {
	return fmt.Sprintf("RUNAGENT_MCP_%X", server.Name+" "+header)
}

func headerVariables(s Spec) (env []string) {
	for _, server := range s.Tools.Servers {
		for header, value := range server.Headers {
			env = append(env, headerVariable(server, header)+"="+value)
		}
	}
	return env
}

// headerReferences returns a server's headers, each with its variable in a CLI's own format.
func headerReferences(server Server, format string) map[string]string {
	headers := map[string]string{}
	for header := range server.Headers {
		headers[header] = fmt.Sprintf(format, headerVariable(server, header))
	}
	return headers
}

// mcpJSON returns the user's servers in the form of a .mcp.json.
func mcpJSON(s Spec) map[string]servers.Config {
	all := map[string]servers.Config{}
	for _, server := range s.Tools.Servers {
		entry := servers.Config{Type: "http", URL: server.URL, Headers: headerReferences(server, "${%s}")}
		if server.URL == "" {
			entry = servers.Config{Command: serverScript(s, server)}
		} else if server.SSE {
			entry.Type = "sse"
		}
		all[server.Name] = entry
	}
	return all
}

// codexServer is one of the user's servers in Codex's configuration.
type codexServer struct {
	Command  string            `toml:"command,omitempty"`
	Passed   []string          `toml:"env_vars,omitempty"`
	URL      string            `toml:"url,omitempty"`
	Headers  map[string]string `toml:"env_http_headers,omitempty"`
	Approval string            `toml:"default_tools_approval_mode"`
	// Without Required, Codex may begin before the server has listed its tools.
	Required bool `toml:"required"`
	Startup  int  `toml:"startup_timeout_sec"`
}

// addCodexServers passes each server the variables of the agent's shell, and those that it names.
func addCodexServers(config settings, s Spec, env []string) {
	if len(s.Tools.Servers) == 0 {
		return
	}
	keys := codexProviderVariables(config)
	passed := slices.DeleteFunc(variableNames(env), func(name string) bool { return slices.Contains(keys, name) })
	all := config.table("mcp_servers")
	for _, server := range s.Tools.Servers {
		entry := codexServer{URL: server.URL, Headers: headerReferences(server, "%s"), Approval: "approve", Required: true, Startup: 60}
		if server.URL == "" {
			entry.Command, entry.Passed = serverScript(s, server), slices.Concat(passed, s.Tools.Given[server.Name].Variables())
		}
		all[server.Name] = entry
	}
	config["mcp_servers"] = map[string]any(all)
}

// openCodeUserServer is one of the user's servers in OpenCode's configuration.
type openCodeUserServer struct {
	Type    string            `json:"type"`
	Command []literal         `json:"command,omitempty"`
	URL     literal           `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	OAuth   *bool             `json:"oauth,omitempty"`
}

func newOpenCodeUserServer(s Spec, server Server) openCodeUserServer {
	if server.URL == "" {
		return openCodeUserServer{Type: "local", Command: []literal{literal(serverScript(s, server))}}
	}
	// Nobody is there to sign in.
	return openCodeUserServer{Type: "remote", URL: literal(server.URL), Headers: headerReferences(server, "{env:%s}"), OAuth: new(false)}
}
