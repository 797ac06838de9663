package state

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

var endings = map[string]RunResult{
	"ok":          {Outcome: Complete},
	"live":        {Outcome: Running},
	"failed":      {Outcome: Failed, Changed: true},
	"interrupted": {Outcome: Incomplete, Interrupted: true},
	"limited":     {Outcome: Failed, RateLimited: true},
	"down":        {Outcome: Failed, Unavailable: true},
	"cut":         {Outcome: Failed, Unavailable: true, CostUSD: new(0.5)},
	"broke":       {Outcome: Failed, Exhausted: true},
	"drained":     {Outcome: Failed, Exhausted: true, Changed: true},
	"locked":      {Outcome: Failed, Unauthorized: true},
	"recovered":   {Outcome: Complete, Unavailable: true},
}

// Each run is ENDING START END [RETRY_AT], in seconds after noon.
func TestOutages(t *testing.T) {
	at := func(seconds int) time.Time { return noon.Add(time.Duration(seconds) * time.Second) }
	for _, test := range []struct{ name, runs, want string }{
		{"the first pause", "down 0 1", "until 6"},
		{"it doubles, across contracts", "down 0 1, limited 6 7, down 17 18", "until 38"},
		{"runs side by side are one try", "down 0 1, down 0 2, down 0 3", "until 8"},
		{"the provider's time", "down 0 1 7200", "until 7200"},
		{"outlasts a later run's pause", "down 0 1 7200, down 0 2", "until 7200"},
		{"a short one is taken once", "down 0 1 2", "until 2"},
		{"and not all night", "down 0 1 2, down 2 3 4", "until 13"},
		{"one in the past is none", "down 5 6 1", "until 11"},
		{"a top-up may come before it", "broke 0 1 7200", "until 6"},
		{"a stopped role's longest pause", strings.Repeat("broke 0 0, ", 9) + "broke 0 0", "until 300"},
		{"a refused key", "locked 0 1", "until 301"},
		{"a later run is served", "down 0 1 7200, ok 2 3", "none"},
		{"even if it fails by itself", "down 0 1, failed 6 7", "none"},
		{"an earlier one proves nothing", "ok 0 9, down 1 2", "until 7"},
		{"nor does an interruption", "down 0 1, interrupted 6 7", "until 6"},
		{"a run that got over it", "recovered 0 1", "none"},
		{"the next outage starts afresh", "down 0 1, down 6 7, ok 20 21, down 22 23", "until 28"},
		{"as does one after a quiet time", "down 0 1, down 6 7, down 9000 9001", "until 9006"},
		{"a probe", "down 0 1, live 6 0", "until 6, probing"},
		{"an older run is none", "live 0 0, down 1 2", "until 7"},
	} {
		var runs []*Run
		for text := range strings.SplitSeq(test.runs, ", ") {
			var ending string
			var start, end, retry int
			n, _ := fmt.Sscan(text, &ending, &start, &end, &retry)
			run := &Run{RunStart: RunStart{Role: "worker"}, RunResult: endings[ending], Started: at(start), Ended: at(end)}
			if n == 4 {
				run.RetryAt = new(at(retry))
			}
			runs = append(runs, run)
		}
		slices.Reverse(runs)
		got := "none"
		if outage, found := Outages(usual, runs)["worker"]; found {
			if got = fmt.Sprint("until ", outage.Until.Sub(noon).Seconds()); outage.Probe != nil {
				got += ", probing"
			}
		}
		if got != test.want {
			t.Errorf("%s: %s, want %s", test.name, got, test.want)
		}
		if other := (config.Config{Roles: map[string]config.Role{"worker": {Model: "new"}}}); len(Outages(other, runs)) > 0 {
			t.Errorf("%s: it holds for another model", test.name)
		}
	}
}

func TestProvidersTroubleSpendsNoAttempt(t *testing.T) {
	for _, test := range []struct {
		ending string
		times  int
		goesOn bool
	}{
		{"down", 100, true}, {"broke", 100, true}, {"cut", 19, true}, {"cut", 20, false}, {"limited", 20, false}, {"failed", 3, false},
		{"drained", 19, true}, {"drained", 20, false},
	} {
		s := worked(slices.Repeat([]RunResult{endings[test.ending]}, test.times)...)
		if step, pilot := s.Next(usual, nil, noon), PilotSpent(usual, s.Runs); step.Automatic != test.goesOn || (pilot == "") != test.goesOn {
			t.Errorf("%+v: the step is %+v, and of a pilot it says %q", test, step, pilot)
		}
	}
}

func TestWorkBeforeAnOutageCountsAgainstTheBudget(t *testing.T) {
	cfg := config.Config{Roles: map[string]config.Role{"worker": {BudgetUSD: 2}}}
	for changed, want := range map[bool]float64{false: 5, true: 3} {
		run := &Run{RunStart: RunStart{Role: "worker"}, RunResult: RunResult{Outcome: Failed, Unavailable: true, Changed: changed}}
		if left, err := (Budget{USD: 5, Runs: []*Run{run}}).Allowance(cfg, "worker"); left != want || err != nil {
			t.Errorf("changed is %t: $%g are left (%v), want $%g", changed, left, err, want)
		}
	}
}

var understudied = config.Config{HandoffMaxAge: team.HandoffMaxAge, MaxAttempts: 3, Roles: map[string]config.Role{
	"worker": {Kind: roles.Worker, Fallback: "second"}, "second": {Kind: roles.Worker, Fallback: "third"}, "third": {Kind: roles.Worker, Fallback: "second"},
	"reviewer": {Kind: roles.Reviewer, Fallback: "one"}, "one": {Kind: roles.Reviewer, Fallback: "two"}, "two": {Kind: roles.Reviewer, Fallback: "one"},
	"planner": {Kind: roles.Architect, Fallback: "arch"}, "arch": {Kind: roles.Architect},
}}

func TestWhoMayTakeOver(t *testing.T) {
	wrote := []*Run{{RunStart: RunStart{Role: "one"}, RunResult: RunResult{Changed: true}}}
	for _, test := range []struct {
		name       string
		s          State
		action     Action
		role, want string
	}{
		{"a chain, up to its cycle", State{}, ToWork, "worker", "second third"},
		{"a pair", State{}, ToWork, "third", "second"},
		{"a try", State{request: &Request{Rivals: []string{"b"}}}, ToWork, "worker", ""},
		{"a single try", State{request: &Request{}, Contract: Contract{Roles: Cast{Worker: "worker"}}}, ToWork, "worker", ""},
		{"a try's review", State{request: &Request{Rivals: []string{"b"}}}, ToReview, "reviewer", "one two"},
		{"a plain request", State{request: &Request{}}, ToWork, "worker", "second third"},
		{"a required reviewer does no work", State{Contract: Contract{Reviewers: []string{"arch"}}}, ToWork, "planner", ""},
		{"nor does the contract's", State{Contract: Contract{Roles: Cast{Reviewer: "arch"}}}, ToWork, "planner", ""},
		{"the worker does not review", State{Contract: Contract{Roles: Cast{Worker: "arch"}}}, ToReview, "planner", ""},
		{"nor does a role that wrote", State{Runs: wrote}, ToReview, "reviewer", "two"},
		{"a required reviewer has none", State{Contract: Contract{Reviewers: []string{"one"}}}, ToReview, "one", ""},
		{"nor one that the campaign requires", State{campaignRequires: Requirement{Reviewers: []string{"one"}}}, ToReview, "one", ""},
		{"a resolver's", State{}, ToResolve, "planner", "arch"},
		{"but not for its own surprise", State{Surprises: []Surprise{{By: Caller{Role: "arch"}}}}, ToResolve, "planner", ""},
	} {
		if got := strings.Join(Fallbacks(&test.s, understudied, test.action, test.role), " "); got != test.want {
			t.Errorf("%s: %q, want %q", test.name, got, test.want)
		}
	}
}

func TestFallbacksShareTheAttempts(t *testing.T) {
	s := worked(endings["failed"], endings["down"])
	for _, role := range []string{"second", "third"} {
		if err := AdmitAutomatic(understudied, driver, s, role, noon, ToWork); err != nil {
			t.Fatalf("%s: %v", role, err)
		}
		Apply(s, ledger.Record{Time: noon}, RunStart{ID: "c." + role, By: driver, Role: role, Scope: roles.Write})
		Apply(s, ledger.Record{Time: noon}, RunEndedRecord{Run: "c." + role, RunResult: endings["failed"]})
	}
	for _, role := range []string{"worker", "second", "third"} {
		if err := AdmitAutomatic(understudied, driver, s, role, noon, ToWork); !strings.Contains(fmt.Sprint(err), "its fallback have used 3 of 3") {
			t.Errorf("%s: %v", role, err)
		}
	}
}

func TestFallbackFillsNoRequiredPlace(t *testing.T) {
	for _, test := range []struct {
		reviewers, history string
		admitted, lands    bool
	}{
		{"", "", true, false},
		{"", "two:approve", false, true},
		{"", "two:approve:x", true, false}, // That is the worker's session.
		{"", "reviewer:reject two:approve", false, false},
		{"", "reviewer:none one:none two:none", false, false},
		{"one", "two:approve", false, false},
		{"one two", "two:approve two:approve", false, false},
	} {
		facts := looked(t, checkedHistory+reviews(test.history))
		facts.Config, facts.State.Contract.Reviewers = understudied, strings.Fields(test.reviewers)
		refusal := AdmitAutomatic(understudied, driver, facts.State, "two", facts.Now, ToReview)
		if gate := Evaluate(facts).Gate(); (refusal == nil) != test.admitted || (gate == nil) != test.lands {
			t.Errorf("%+v: the boundary says %v, and the gate %v", test, refusal, gate)
		}
	}
}

func TestStoppedRoleSaysItsCauseOnce(t *testing.T) {
	for _, test := range []struct{ ending, said, want string }{
		{"broke", "the agent reported an error: No credit", "is used up (No credit). No"},
		{"broke", "the account's credit, quota or spend cap is used up (status 402: Pay (now)); the run was stopped rather than left to wait",
			"as its account's credit, quota or spend cap is used up (status 402: Pay (now)). No"},
		{"locked", "the provider rejected the key in KEY: 401: Invalid", "as the provider rejected the key in KEY (401: Invalid). No"},
		{"locked", "the agent reported an error: Sign in", "as its key or login is refused (Sign in). No"},
	} {
		run := &Run{RunResult: endings[test.ending]}
		run.Reasons = []schema.Reason{{Code: schema.AgentError, Message: test.said}}
		if got := (Outage{First: run, Last: run}).Reason().Message; !strings.Contains(got, test.want) {
			t.Errorf("%q gives %q", test.said, got)
		}
	}
}
