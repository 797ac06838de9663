package board

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/schedule"
	"github.com/runagent/runagent/schema"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
)

// A contract's diff gets contractRoom bytes, and its logs as many.
const contractRoom = 512 << 10

type criterion struct {
	campaign.Criterion
	// Result is nil unless the command ran on the bytes last recorded.
	Result  *campaign.Evidence
	Remarks []campaign.Remark
}

// detail is all that the page says of one contract. Its lists have the newest first.
type detail struct {
	*contract
	*examination
	Before, After []*contract
	// RevertedBy is the contract that has undone it, if any.
	RevertedBy  *contract
	Criteria    []criterion
	Verdicts    []state.WeighedVerdict
	Checkpoints []campaign.Checkpoint
	Activities  []activity
	Diff        diff
	// Tries are all the tries at its request, itself among them, if there are several.
	Tries []try
	// Shown names what the page shows. Its revision is that of the diff, or "" if there is none.
	Shown call.Shown
	// Recorded is the binding of the bytes last recorded, and Handoff what the worker said of them.
	Recorded, Handoff string

	// The rest is for a live page. Age is that of the examination, if it has one worth telling.
	Age time.Duration
	// Since, if set, has its changes in SinceDiff.
	Since     *since
	SinceDiff diff
	// Choices is nil unless the board has actions.
	Choices *choices
}

// Ongoing are the activities whose logs are growing.
func (d detail) Ongoing() []activity {
	return slices.DeleteFunc(slices.Clone(d.Activities), func(a activity) bool { return !a.Live() })
}

// Ended are the others.
func (d detail) Ended() []activity {
	return slices.DeleteFunc(slices.Clone(d.Activities), activity.Live)
}

// Obstacle is the gate's first reason against work that the records call ready, as after an edit by hand. Otherwise it is nil.
func (d detail) Obstacle() *schema.Reason {
	for _, condition := range d.Gate {
		if schedule.Lands(d.Action) && d.Phase != working && len(condition.Reasons) > 0 {
			return &condition.Reasons[0]
		}
	}
	return nil
}

// isBeingWritten reports whether a live run may change the files.
func (d detail) isBeingWritten() bool {
	return slices.ContainsFunc(d.State.Live(), func(run *campaign.Run) bool { return run.Scope == roles.Write })
}

// HidesCommits reports whether the diff is against HEAD, for want of a baseline.
func (d detail) HidesCommits() bool {
	return d.Open() && d.State.Recorded().Integrated && !d.State.Pinned()
}

// Terms are all that an acceptance or a verdict is under, as `runagent contract show --json` has them.
func (d detail) Terms() (string, error) {
	var terms strings.Builder
	encoder := json.NewEncoder(&terms)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(d.State.Contract)
	return terms.String(), err
}

// ShownBinding is that of the files in the diff, or "".
func (d detail) ShownBinding() string { return state.BindingIn(d.Shown.Revision) }

// Commentable reports whether the diff's lines take comments.
func (d detail) Commentable() bool { return d.Choices != nil && d.Choices.Judge }

// recordsOf is a detail with only what the records say.
func recordsOf(s *snapshot, k *contract) detail {
	evaluation := state.Evaluate(state.Facts{State: k.State, Config: s.c.Config, Now: s.Now})
	d := detail{contract: k, Recorded: evaluation.Subject.Binding, Verdicts: reversed(evaluation.Verdicts), Checkpoints: reversed(k.State.Checkpoints)}
	if handoff := k.State.Handoff(evaluation.Subject); handoff != nil {
		d.Handoff = handoff.Summary
	}
	results := map[string]*campaign.Evidence{}
	for _, check := range evaluation.Checks {
		results[check.Criterion.ID] = check.Result
	}
	for _, c := range k.State.Contract.Criteria {
		d.Criteria = append(d.Criteria, criterion{c, results[c.ID], state.Remarks(k.State, results[c.ID])})
	}
	return d
}

// detailOf takes the examinations of the contract and of its rivals from examined, and shares logRoom bytes among the logs.
func detailOf(s *snapshot, k *contract, examined func(*contract) *examination, terms diffTerms, logRoom int) detail {
	d := recordsOf(s, k)
	d.examination = examined(k)
	for _, other := range s.Contracts {
		if slices.Contains(k.DependsOn(), other.ID) {
			d.Before = append(d.Before, other)
		} else if slices.Contains(other.DependsOn(), k.ID) {
			d.After = append(d.After, other)
		}
	}
	d.RevertedBy = revertOf(s, k)
	d.Diff = d.diffOf(d.files, terms)
	d.Tries = triesAt(s, d, examined, terms.room)
	d.Activities = activitiesOf(s, k, logRoom)
	return d
}

// revertOf returns the promoted revert of a contract that no further revert has undone, or nil.
func revertOf(s *snapshot, k *contract) *contract {
	if k.Phase != promoted {
		return nil
	}
	for _, other := range s.Contracts {
		if request, _ := state.RequestOf(other.State); request.Reverts == k.ID && other.Phase == promoted && revertOf(s, other) == nil {
			return other
		}
	}
	return nil
}

// diffOf puts the contract's findings beside their lines.
func (d detail) diffOf(files changedFiles, terms diffTerms) diff {
	terms.findings = d.findings
	terms.command = campaign.Command("runagent", "diff", d.ID)
	return diffOf(files, terms)
}

// try is one of the contracts that compete for a request.
type try struct {
	detail
	Worker string
	// Current marks the one whose page this is.
	Current bool
}

// triesAt shares room among the diffs of the tries at a contract's request.
func triesAt(s *snapshot, own detail, examined func(*contract) *examination, room int) (tries []try) {
	request, _ := state.RequestOf(own.State)
	if len(request.Rivals) == 0 {
		return nil
	}
	for _, k := range s.Contracts {
		t := try{Worker: k.State.Contract.Roles.Worker, Current: k == own.contract}
		if t.Current {
			t.detail = own
		} else if slices.Contains(request.Rivals, k.ID) {
			t.detail = recordsOf(s, k)
			t.examination = examined(k)
		} else {
			continue
		}
		t.Diff = t.diffOf(t.files, diffTerms{room: room / (len(request.Rivals) + 1)})
		tries = append(tries, t)
	}
	return tries
}

func reversed[T any](list []T) []T {
	list = slices.Clone(list)
	slices.Reverse(list)
	return list
}
