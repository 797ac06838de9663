package doctor

import (
	"slices"
	"strings"
	"testing"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/launch"
)

func TestAddressThatIsNoURL(t *testing.T) {
	var c campaign.Campaign
	c.Config.Roles = map[string]campaign.Role{"worker": {Env: []string{"OPENAI_BASE_URL"}}, "reviewer": {}}
	t.Setenv("ANTHROPIC_BASE_URL", "no role is passed this")
	for value, wrong := range map[string]bool{
		"": false, "https://llm.example/v1": false, "http://127.0.0.1:8080": false,
		"127.0.0.1:8080/v1": true, "llm.example/v1": true, "htps://llm.example": true, "https:/llm.example": true,
	} {
		t.Setenv("OPENAI_BASE_URL", value)
		var said string
		e := exam{report: func(finding launch.Finding) { said += finding.Detail }}
		e.addresses(&c)
		if wrong && !strings.HasPrefix(said, "OPENAI_BASE_URL, which is passed to worker, is not") || !wrong && said != "" {
			t.Errorf("of %q, doctor says %q", value, said)
		}
	}
}

func TestAgentsThatReadTheProjectsServers(t *testing.T) {
	for program, want := range map[string]bool{"qwen": true, "copilot": true, "gemini": false, "unknown": false} {
		places := placesOf(campaign.Role{Runner: "acp", Command: []string{program}})
		if got := slices.Contains(places.settings, ".mcp.json"); got != want {
			t.Errorf("%s reads .mcp.json: got %t, want %t", program, got, want)
		}
	}
}
