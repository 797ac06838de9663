package campaign

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/servers"
)

// offeredServers returns the lines by which init offers the servers of the .mcp.json that is committed
// in a repository, or nil if there are none. Each is a comment, to be indented as a key of a role:
// nothing runs until the user takes "# " from the start of those after the first. A secret that the
// file writes out is replaced by the name of a variable.
func offeredServers(ctx context.Context, dir string) (lines []string) {
	text, _ := git.Repo{Dir: dir}.FirstFile(ctx, "HEAD", ".mcp.json") // Without a commit there is nothing to offer.
	var file struct {
		Servers map[string]json.RawMessage `json:"mcpServers"`
	}
	if json.Unmarshal([]byte(strings.TrimPrefix(text, "\uFEFF")), &file) != nil {
		return nil
	}
	delete(file.Servers, "runagent")
	var faults []string
	for _, name := range slices.Sorted(maps.Keys(file.Servers)) {
		var server servers.Config
		if json.Unmarshal(file.Servers[name], &server) != nil {
			faults = append(faults, fmt.Sprintf("# # %+q of .mcp.json is left out: it cannot be read", name))
			continue
		}
		nameSecrets(server.Env, "")
		nameSecrets(server.Headers, name+"_")
		if err := server.Check(name); err != nil {
			faults = append(faults, fmt.Sprintf("# # %+q of .mcp.json is left out: %v", name, err))
			continue
		}
		lines = append(lines, fmt.Sprintf("#   %q: %s", name, oneLine(server)))
	}
	if lines != nil {
		lines = append([]string{"# The servers of .mcp.json. To let this role start them, uncomment these lines:", "# mcp_servers:"}, lines...)
	}
	return append(lines, faults...)
}

// nameSecrets puts a variable in the place of each value that looks like a secret.
func nameSecrets(values map[string]string, prefix string) {
	for name, value := range values {
		if !servers.IsSecret(name, value) {
			continue
		}
		values[name] = "${" + strings.ToUpper(strings.ReplaceAll(prefix+name, "-", "_")) + "}"
		if strings.HasPrefix(value, "Bearer ") {
			values[name] = "Bearer " + values[name]
		}
	}
}

// oneLine writes a server as JSON, which is also YAML, with no character that could end a comment.
func oneLine(server servers.Config) string {
	data, _ := json.Marshal(server) // It was read from JSON.
	var line strings.Builder
	for _, r := range string(data) {
		if unicode.IsPrint(r) {
			line.WriteRune(r)
		} else {
			fmt.Fprintf(&line, `\U%08x`, r)
		}
	}
	return line.String()
}
