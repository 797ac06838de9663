package board

import (
	"context"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// examination is the costly part of a contract's page, for which its source is read.
type examination struct {
	Gate                       []promotion.Condition
	Diff                       diff
	GateProblems, DiffProblems []schema.Reason
}

// examine keeps at most room bytes of the diff.
func examine(ctx context.Context, c *campaign.Campaign, k *contract, room int) (e examination) {
	if k.Damaged || k.Loose() {
		return e
	}
	session := call.Session{Campaign: c}
	integrated := k.State.Recorded().Integrated
	if k.Open() {
		var err error
		e.Gate, err = session.Checklist(ctx, k.ID, integrated)
		e.GateProblems = schema.Reasons(err)
	}
	reply := session.Do(ctx, call.Request{Op: call.Diff, Contract: k.ID, Integrated: integrated})
	if e.DiffProblems = reply.Reasons; reply.OK {
		e.Diff = parseDiff(reply.Diff, room)
	}
	return e
}

type criterion struct {
	campaign.Criterion
	// Result is nil unless the command ran on the bytes last recorded.
	Result  *campaign.Evidence
	Remarks []campaign.Remark
}

// activity is a run, or a check on the work or on the baseline, with the end of its log.
type activity struct {
	ID       string
	At       time.Time
	Run      *run
	Check    *campaign.CheckResult
	Baseline *campaign.BaselineResult
	Log      log
}

// detail is all that the page says of one contract. Its lists have the newest first.
type detail struct {
	*contract
	examination
	Before, After []*contract
	Criteria      []criterion
	Verdicts      []state.WeighedVerdict
	Checkpoints   []campaign.Checkpoint
	Activities    []activity
	// Binding is that of the bytes last recorded.
	Binding string
}

// shownLogs bounds the runs and checks whose logs are shown.
const shownLogs = 16

// detailOf shares room bytes among the logs.
func detailOf(s *snapshot, k *contract, e examination, room int) detail {
	evaluation := state.Evaluate(state.Facts{State: k.State, Config: s.c.Config, Now: s.Now})
	d := detail{contract: k, examination: e, Binding: evaluation.Subject.Binding,
		Verdicts: reversed(evaluation.Verdicts), Checkpoints: reversed(k.State.Checkpoints)}
	for _, other := range s.Contracts {
		if slices.Contains(k.DependsOn(), other.ID) {
			d.Before = append(d.Before, other)
		} else if slices.Contains(other.DependsOn(), k.ID) {
			d.After = append(d.After, other)
		}
	}
	results := map[string]*campaign.Evidence{}
	for _, check := range evaluation.Checks {
		results[check.Criterion.ID] = check.Result
	}
	for _, c := range k.State.Contract.Criteria {
		d.Criteria = append(d.Criteria, criterion{c, results[c.ID], state.Remarks(k.State, results[c.ID])})
	}
	for _, r := range k.runs(s.Now) {
		d.Activities = append(d.Activities, activity{ID: r.ID, At: r.Started, Run: &r})
	}
	for _, check := range state.CheckResults(k.State, k.State.Evidence) {
		d.Activities = append(d.Activities, activity{ID: check.Log, At: check.Time, Check: &check})
	}
	for _, before := range k.State.BaselineResults {
		d.Activities = append(d.Activities, activity{ID: before.Log, At: before.Time, Baseline: &before})
	}
	slices.SortStableFunc(d.Activities, func(a, b activity) int { return b.At.Compare(a.At) })
	logs := min(len(d.Activities), shownLogs)
	for i, a := range d.Activities {
		if d.Activities[i].Log.Cut = true; i < logs {
			d.Activities[i].Log = readLog(s.c, a, room/logs)
		}
	}
	return d
}

func reversed[T any](list []T) []T {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}
