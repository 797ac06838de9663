package launch

import (
	"testing"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/config"
)

func TestDoctorNamesAnACPAgent(t *testing.T) {
	for runner, want := range map[string]string{"acp": "acp qwen 1.2 m1", "claude": "claude 1.2 m1"} {
		if got := agentName(campaign.Role{Runner: runner, Command: []string{"/bin/qwen"}, Model: "m1"}, "1.2"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDoctorWarnsOfABudgetThatCannotBind(t *testing.T) {
	for _, c := range []struct {
		runner, model, priced string
		roleUSD, campaignUSD  float64
		warns                 bool
	}{
		{"acp", "m1", "m2", 0, 0, false},
		{"acp", "m1", "m2", 1, 0, true},
		{"codex", "m1", "m2", 0, 1, true},
		{"claude", "m1", "m2", 1, 1, false},
		{"acp", "m1", "m1", 1, 1, false},
		{"codex", "m1", "maker/m1", 1, 0, false},
		{"acp", "maker/m1", "m1", 1, 0, false},
		{"acp", "m1", "big-m1", 1, 0, true},
	} {
		cfg := config.Config{BudgetUSD: c.campaignUSD, Prices: map[string]config.Price{c.priced: {}}}
		if got := budgetWarning(cfg, campaign.Role{Runner: c.runner, Model: c.model, BudgetUSD: c.roleUSD}); (got != "") != c.warns {
			t.Errorf("%+v: %q", c, got)
		}
	}
}
