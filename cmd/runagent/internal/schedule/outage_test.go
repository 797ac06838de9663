package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// Three contracts wait for a worker whose every run is turned away, on a clock that moves by the minute.
func TestANightOfTrouble(t *testing.T) {
	for _, test := range []struct {
		name   string
		result campaign.RunResult
		hours  time.Duration
		// runs are those of each contract, and asking the most that need a person at once.
		runs   string
		asking int
	}{
		{"an outage", campaign.RunResult{Unavailable: true}, 10, "[10 10 9]", 0},
		{"one of over 12 hours", campaign.RunResult{Unavailable: true}, 13, "[12 12 11]", 1},
		{"an empty account", campaign.RunResult{Exhausted: true}, 1, "[15 1 1]", 1},
	} {
		dusk := time.Unix(1e9, 0)
		d := &driver{Options: Options{Follow: true}, configured: dusk.Add(-time.Second)}
		cfg := campaign.Config{MaxAttempts: 1, Roles: map[string]campaign.Role{"worker": {Kind: "worker"}}}
		open := map[string]*follow.Contract{}
		f := facts{config: cfg, jobs: 3}
		for id := range strings.FieldsSeq("a b c") {
			open[id] = &follow.Contract{ID: id, State: &campaign.State{ID: id, Branches: map[string]string{}}}
			f.open = append(f.open, open[id])
		}
		var all []*campaign.Run
		asking := 0
		for f.now = dusk; f.now.Sub(dusk) < test.hours*time.Hour; f.now = f.now.Add(time.Minute) {
			for _, contract := range f.open {
				contract.Step = contract.State.Next(cfg, nil, f.now)
			}
			d.pauseRoles(&f, state.Outages(cfg, all))
			next, persons := plan(f), 0
			if len(all) > 0 && len(next.start) > 1 {
				t.Fatalf("%s: %v start at once", test.name, next.start)
			}
			for _, task := range next.start {
				s, run := open[task.Contract].State, expected(task)
				run.ID, run.RunResult = state.Serial(s.ID, "r", len(s.Runs)+1), test.result
				run.Outcome, run.Started, run.Ended = campaign.Failed, f.now, f.now.Add(time.Second)
				s.Runs, all = append(s.Runs, run), append(all, run)
			}
			for _, still := range next.still {
				if still.person {
					persons++
				}
			}
			asking = max(asking, persons)
		}
		runs := fmt.Sprint([]int{len(open["a"].State.Runs), len(open["b"].State.Runs), len(open["c"].State.Runs)})
		if runs != test.runs || asking != test.asking {
			t.Errorf("%s: the runs are %s, and %d ask for a person", test.name, runs, asking)
		}
	}
}

func TestNewDriveTriesASilentAddressAtOnce(t *testing.T) {
	ended := time.Unix(1e9, 0)
	for _, test := range []struct {
		problem    string
		configured time.Duration // after the run's end
		paused     bool
	}{
		{"nothing answers at llm.example: no such host", time.Second, false},
		{"nothing answers at llm.example: no such host", -time.Second, true},
		{"status 529: Overloaded", time.Second, true},
	} {
		run := &campaign.Run{Ended: ended, RunResult: campaign.RunResult{
			Outcome: campaign.Failed, Unavailable: true, Reasons: []schema.Reason{{Message: "the provider is unavailable (" + test.problem + ")"}},
		}}
		d := &driver{configured: ended.Add(test.configured)}
		if _, paused := d.pauseFor(state.Outage{First: run, Last: run, Until: ended.Add(time.Hour)}, ended.Add(time.Minute)); paused != test.paused {
			t.Errorf("%+v: paused is %t", test, paused)
		}
	}
}

// warnings is a watcher that only keeps those.
type warnings struct {
	Watcher
	said []string
}

func (w *warnings) Warn(err error) { w.said = append(w.said, err.Error()) }

func TestOnlyAFallbackThatIsUpIsAnnounced(t *testing.T) {
	cfg := campaign.Config{Roles: map[string]campaign.Role{"first": {Fallback: "second"}, "second": {Fallback: "third"}, "third": {}}}
	for down, want := range map[string]string{"first": "second", "first second": "third", "first second third": ""} {
		f := facts{config: cfg, outages: map[string]state.Outage{}, roles: map[string]pause{
			"first": {passing: true, reasons: []schema.Reason{{Code: schema.AgentError, Message: "Parked"}}},
		}}
		for role := range strings.FieldsSeq(down) {
			f.outages[role] = state.Outage{Last: &campaign.Run{}}
		}
		heard := &warnings{}
		(&driver{Options: Options{Watcher: heard}, toldOfRole: map[string]bool{}}).tellOfOutages(f)
		if want != "" {
			want = "Parked. Meanwhile its fallback " + want + " takes over where it may"
		}
		if got := strings.Join(heard.said, "\n"); got != want {
			t.Errorf("with %s down, drive says %q", down, got)
		}
	}
}

func TestTableShowsTroubleUntilTheProviderAnswers(t *testing.T) {
	var row Row
	for _, step := range [][2]string{{"status 529", "its provider is failing: status 529"}, {"", ""}} {
		if new(driver).progress(&row, launch.Event{Event: campaign.Event{Kind: "trouble", Text: step[0]}}); row.Doing != step[1] {
			t.Errorf("after %q the row says %q", step[0], row.Doing)
		}
	}
}
