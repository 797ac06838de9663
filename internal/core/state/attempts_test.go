package state

import (
	"testing"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

var (
	lead   = Caller{Person: "Lead <lead@example.invalid>"}
	driver = Caller{Person: lead.Person, Automatic: true}
	usual  = config.Config{MaxAttempts: 3, Roles: map[string]config.Role{"worker": {Kind: roles.Worker}, "other": {Kind: roles.Worker}}}
	noon   = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
)

// worked returns an accepted contract after automatic runs of its worker with these results.
func worked(results ...RunResult) *State {
	s := &State{ID: "c"}
	take := func(e Record) { Apply(s, ledger.Record{Time: noon}, e) }
	take(AcceptedRecord{By: lead, Branches: map[string]string{}})
	for i, result := range results {
		id := Serial("c", "r", i+1)
		take(RunStart{ID: id, By: driver, Role: "worker", Kind: roles.Worker, Scope: roles.Write})
		take(RunEndedRecord{Run: id, RunResult: result})
	}
	return s
}

func TestBoundaryAdmitsOnlyThePlannedStep(t *testing.T) {
	failed := RunResult{Outcome: Failed, Changed: true}
	for name, test := range map[string]struct {
		by     Caller
		s      *State
		role   string
		action Action
		want   bool
	}{
		"the planned step":       {driver, worked(failed, failed), "worker", ToWork, true},
		"another role":           {driver, worked(), "other", ToWork, false},
		"another action":         {driver, worked(), "worker", ToReview, false},
		"no contract":            {driver, &State{}, "worker", ToWork, false},
		"past the attempts":      {driver, worked(failed, failed, failed), "worker", ToWork, false},
		"a person past them":     {lead, worked(failed, failed, failed), "other", ToWork, true},
		"after a person's stop":  {driver, worked(RunResult{Outcome: Incomplete, Stopped: true}), "worker", ToWork, false},
		"after an interruption":  {driver, worked(failed, failed, RunResult{Outcome: Incomplete, Interrupted: true}), "worker", ToWork, true},
		"after a refused login ": {driver, worked(failed, failed, RunResult{Outcome: Failed, Unauthorized: true}), "worker", ToWork, true},
	} {
		reasons := schema.Reasons(AdmitAutomatic(usual, test.by, test.s, test.role, noon, test.action))
		if got := len(reasons) == 0; got != test.want || !got && reasons[0].Code != schema.ManualStartRequired {
			t.Errorf("%s: %v", name, reasons)
		}
	}
}

func TestRateLimitBacksOffThenGivesUp(t *testing.T) {
	var results []RunResult
	waits := map[int]time.Duration{1: 5 * time.Second, 2: 10 * time.Second, 9: 1280 * time.Second, 10: 30 * time.Minute, 19: 30 * time.Minute}
	for n := 1; n <= maxTurnedAway; n++ {
		results = append(results, RunResult{Outcome: Failed, RateLimited: true})
		s := worked(results...)
		if role, until := s.Parked(); role != "worker" || waits[n] != 0 && until.Sub(noon) != waits[n] {
			t.Errorf("after %d: %q waits %s", n, role, until.Sub(noon))
		}
		if step := s.Next(usual, nil, noon); step.Automatic != (n < maxTurnedAway) {
			t.Errorf("after %d: %+v", n, step)
		}
	}
}
