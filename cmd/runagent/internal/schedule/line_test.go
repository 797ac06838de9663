package schedule

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/ledger"
)

// Each word of a queue is a contract, in the order of joining, with its traits after its id.
func TestWhichPromotionsStart(t *testing.T) {
	for _, test := range []struct{ name, queue, want string }{
		{"all that is ready goes at once", "a b c", "a b c"},
		{"and behind what runs", "a,running b", "b"},
		{"serial checks go one at a time", "a,serial b", "a"},
		{"what is half landed goes first", "a b,half", "b a"},
		{"a requeued one waits for those ahead", "a b,requeued", "a"},
		{"and none passes it", "a,running b,requeued c", ""},
		{"it is tried alone", "a,requeued b", "a"},
		{"to its end", "a,requeued,running b", ""},
		{"nothing lands during a turn", "a b,requeued c,turn,review", "c"},
		{"or while its review runs", "a c,turn,review,running", ""},
		{"its promotion leads the others", "a c,turn", "c a"},
		{"a turn that needs a person holds up nobody", "a,requeued c,turn,review,refused", "a"},
		{"a short rate limit keeps it", "a c,turn,review,minute", ""},
		{"a long one lets work land", "a c,turn,review,hour", "a"},
		{"no turn begins while its reviewer cannot", "a,requeued,no-reviewer b", "b"},
		{"or with its budget spent", "a,requeued,spent b", "b"},
	} {
		now := time.Unix(1e9, 0)
		f := facts{now: now, jobs: 8, running: map[string]Task{}, contracts: map[string]pause{}}
		for i, word := range strings.Fields(test.queue) {
			id, traits, _ := strings.Cut(word, ",")
			k := &follow.Contract{ID: id, State: &campaign.State{ID: id}, Step: &campaign.Step{Action: campaign.ToPromote, Automatic: true}}
			record := func(data state.Record) { state.Apply(k.State, ledger.Record{Time: now.Add(time.Duration(i))}, data) }
			pinned := state.PinnedRecord{Baselines: map[string]state.Baseline{}}
			record(pinned)
			record(state.Verdict{})
			for trait := range strings.SplitSeq(traits, ",") {
				switch trait {
				case "running":
					f.running[id] = taskOf(k)
				case "serial":
					f.config.Repos = map[string]campaign.Repo{"engine": {SerialChecks: true}}
				case "half":
					record(state.LandingRecord{})
				case "requeued":
					record(state.RequeuedRecord{})
				case "turn":
					record(state.RebasingRecord{By: campaign.Caller{Automatic: true}})
					record(pinned)
				case "review":
					k.Step.Action = campaign.ToReview
				case "no-reviewer":
					k.State.Contract.Roles.Reviewer = "reviewer"
					f.roles = map[string]pause{"reviewer": {}}
				case "spent":
					k.State.Contract.BudgetUSD = 1
					k.State.Runs = []*campaign.Run{{RunResult: campaign.RunResult{Outcome: campaign.Complete, CostUSD: new(2.0)}}}
				case "refused":
					f.contracts[id] = pause{}
				case "minute":
					f.contracts[id] = pause{passing: true, until: now.Add(time.Minute)}
				case "hour":
					f.contracts[id] = pause{passing: true, until: now.Add(time.Hour)}
				}
			}
			f.open = append(f.open, k)
		}
		var started []string
		for _, task := range plan(f).start {
			started = append(started, task.Contract)
		}
		if got := fmt.Sprint(started); got != "["+test.want+"]" {
			t.Errorf("%s: of %s, %s start; want %s", test.name, test.queue, got, test.want)
		}
	}
}
