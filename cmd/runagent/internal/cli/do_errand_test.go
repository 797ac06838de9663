package cli

import (
	"testing"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

func TestWhatStopsAnErrandOutsideTheWork(t *testing.T) {
	var failed, noCredit campaign.Run
	noCredit.Exhausted = true
	for _, c := range []struct {
		name string
		code schema.Code
		runs []*campaign.Run
		want bool
	}{
		{"a spent budget", schema.BudgetSpent, nil, true},
		{"low credit", schema.AgentError, []*campaign.Run{&failed, &noCredit}, true},
		{"the agent's error after low credit", schema.AgentError, []*campaign.Run{&noCredit, &failed}, false},
		{"no run", schema.InvalidInput, nil, false},
	} {
		var status campaign.Status
		status.Runs = c.runs
		stuck := schema.Refuse(schema.Because(c.code, "runagent status", "it has stopped"))
		if got := outsideTheWork(&status, stuck); got != c.want {
			t.Errorf("%s: got %t, want %t", c.name, got, c.want)
		}
	}
}
