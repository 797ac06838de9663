package config

import "testing"

func TestWithoutServersTakesThemOutOfSettings(t *testing.T) {
	for runner, settings := range map[string]string{
		"codex":    `{"mcp_servers":{"db":{}},"other":1}`,
		"opencode": `{"mcp":{"db":{}},"other":1}`,
		"acp":      `{"mcpServers":{"db":{}},"mcp":{"serverCommand":"db"},"other":1}`,
	} {
		if got := string(WithoutServers(Role{Runner: runner, Settings: []byte(settings)}).Settings); got != `{"other":1}` {
			t.Errorf("%s keeps %s", runner, got)
		}
	}
}
