package launch

import (
	"testing"

	"github.com/runagent/runagent/campaign"
)

func TestEarlierCostIsNotThatOfAnOlderSessionWithTheSameID(t *testing.T) {
	run := func(resumes string, usd float64) *campaign.Run {
		return &campaign.Run{
			RunStart:  campaign.RunStart{Role: "worker", Resumes: resumes},
			RunResult: campaign.RunResult{SessionID: new("s"), CostUSD: &usd},
		}
	}
	l := &launcher{Request: Request{Role: "worker"}, session: "s", s: &campaign.State{Runs: []*campaign.Run{run("", 4), run("", 2), run("c.r2", 1)}}}
	if got := l.earlier().CostUSD; got == nil {
		t.Error("the session's cost is unknown")
	} else if *got != 3 {
		t.Errorf("the session has cost $%g, want $3", *got)
	}
}
