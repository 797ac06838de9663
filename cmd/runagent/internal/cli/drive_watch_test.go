package cli

import (
	"strings"
	"testing"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
)

func TestDriveMarksAnEstimatedCost(t *testing.T) {
	for estimated, want := range map[bool]string{true: "$0.8000 (estimated))", false: "$0.8000)"} {
		var run campaign.Run
		run.Outcome, run.CostUSD, run.CostEstimated = campaign.Complete, new(0.8), estimated
		var out strings.Builder
		(&driveWatcher{p: &printer{w: &out}}).Ended(schedule.Ended{Run: &run})
		if !strings.Contains(out.String(), want) {
			t.Errorf("%q lacks %q", out.String(), want)
		}
	}
}

func TestTheLiveTableMarksAnEstimatedCost(t *testing.T) {
	var out strings.Builder
	rows := []schedule.Row{{CostUSD: new(0.8), CostEstimated: true}, {CostUSD: new(0.3)}}
	(&driveWatcher{p: &printer{w: &out}, table: &schedule.Table{Rows: rows}}).draw()
	if table := out.String(); !strings.Contains(table, "$0.80 (estimated)") || strings.Count(table, "estimated") != 1 {
		t.Errorf("the table is %q", table)
	}
}
