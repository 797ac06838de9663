package probe

import (
	"testing"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/state"
)

func TestAFailedProbeLetsOthersGoFirst(t *testing.T) {
	ended := time.Unix(1e9, 0)
	down := &campaign.Run{RunResult: campaign.RunResult{Unavailable: true}, Ended: ended}
	broke := &campaign.Run{RunResult: campaign.RunResult{Exhausted: true}, Ended: ended}
	for _, test := range []struct {
		name        string
		first, last *campaign.Run
		same        bool
		pause, want time.Duration
	}{
		{"the first failure", down, down, true, time.Minute, time.Minute},
		{"a failed probe", broke, down, true, time.Minute, 2 * time.Minute},
		{"after a long pause", broke, down, true, time.Hour, 70 * time.Minute},
		{"another job", broke, down, false, time.Minute, time.Minute},
		{"an empty account is no job's fault", down, broke, true, time.Minute, time.Minute},
	} {
		outage := state.Outage{First: test.first, Last: test.last, Until: ended.Add(test.pause)}
		if got := due(outage, func(*campaign.Run) bool { return test.same }).Sub(ended); got != test.want {
			t.Errorf("%s: %s, want %s", test.name, got, test.want)
		}
	}
}
