package campaign

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/landed"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// Status is one contract as `runagent status` reports it.
type Status struct {
	ID     string `json:"id"`
	State  Stage  `json:"state"`
	Goal   string `json:"goal"`
	Digest string `json:"contract_digest"`
	// Title, Write and Criteria are the contract's.
	Title    string              `json:"title,omitempty"`
	Write    map[string][]string `json:"write"`
	Criteria []Criterion         `json:"criteria"`
	// Baselines (commits) and Worktrees (folders) are keyed by repository. A closed contract lists
	// only the worktrees that are still there.
	Baselines map[string]string `json:"baselines"`
	Worktrees map[string]string `json:"worktrees"`
	// Binding is the candidate's as last recorded.
	Binding    string          `json:"binding,omitempty"`
	DependsOn  []string        `json:"depends_on,omitempty"`
	Surprises  []Surprise      `json:"surprises"`
	Runs       []*Run          `json:"runs"`
	Spend      Spend           `json:"spend"`
	Checkpoint *Checkpoint     `json:"checkpoint,omitempty"`
	Conflicts  []evidence.Path `json:"conflicts,omitempty"`
	HalfLanded bool            `json:"half_landed,omitempty"`
	Promotion  *Promotion      `json:"promotion,omitempty"`
	// ClosedAt is when it was promoted, cancelled or closed.
	ClosedAt time.Time `json:"closed_at,omitzero"`
	// BudgetUSD is what its runs may cost together now; 0 is no cap.
	BudgetUSD float64 `json:"budget_usd,omitempty"`
	// Directions are what its worker has been told, oldest first.
	Directions []Direction `json:"directions,omitempty"`
	// Rivals are the other tries at the same request, and Reverts is the contract that it undoes.
	Rivals  []string `json:"rivals,omitempty"`
	Reverts string   `json:"reverts,omitempty"`
	// Undone says where a promoted contract's work is not on its branch now, as after a reset or a revert.
	Undone []schema.Reason `json:"undone,omitempty"`
	// Pull, StartToken and Verdict are for a review contract. The verdict is about the present head.
	Pull       *Pull    `json:"pull,omitempty"`
	StartToken bool     `json:"start_token,omitempty"`
	Verdict    *Verdict `json:"verdict,omitempty"`
	Offer      *Offer   `json:"offer,omitempty"`
	// Issue is the issue that the contract comes from.
	Issue *Issue `json:"issue,omitempty"`
	// Merges are those of its pull requests, and MergeNotes what they leave unproved or unlanded.
	Merges     []PullMerge `json:"merges,omitempty"`
	MergeNotes []string    `json:"merge_notes,omitempty"`
	// WithFindings are the verdicts that have findings, oldest first, whether or not they still count.
	WithFindings []Verdict `json:"verdicts_with_findings,omitempty"`
	// Checking says that its checks are running now.
	Checking bool `json:"checking,omitempty"`
	// QueuePosition is its place, from 1, in the queue of the drive that is at work. [Campaign.StatusOf] leaves it 0.
	QueuePosition int `json:"queue_position,omitempty"`
	// Evidence holds every result on the work, oldest first, and BaselineResults those on the baseline.
	// CurrentLogs are the logs of the evidence that counts now. Only [Campaign.Status] fills these in.
	Evidence        []CheckResult    `json:"evidence,omitempty"`
	BaselineResults []BaselineResult `json:"baseline_results,omitempty"`
	CurrentLogs     []string         `json:"current_logs,omitempty"`
	// Step is nil once the contract is closed.
	Step *Step `json:"step,omitempty"`
}

// Status reports on one contract, after closing any run whose launcher died.
func (c *Campaign) Status(ctx context.Context, id string) (*Status, error) {
	s, err := c.Settle(ctx, id)
	if err != nil {
		return nil, err
	}
	status, err := c.StatusOf(ctx, s)
	if err != nil {
		return status, err
	}
	if c.queued(s, status) {
		status.QueuePosition = c.queuePosition(id)
	}
	status.Evidence = state.CheckResults(s, s.Evidence)
	status.BaselineResults = s.BaselineResults
	for _, check := range state.Evaluate(state.Facts{State: s, Config: c.Config}).Checks {
		if check.Result != nil {
			status.CurrentLogs = append(status.CurrentLogs, check.Result.Log)
		}
	}
	return status, nil
}

// StatusOf reports on a state that is already read. It writes nothing.
func (c *Campaign) StatusOf(ctx context.Context, s *State) (*Status, error) {
	status, err := c.recordedStatus(ctx, s)
	if err != nil {
		return nil, err
	}
	return status, c.findUndone(ctx, status)
}

// findUndone compares the promoted contracts with their branches, all in one look.
func (c *Campaign) findUndone(ctx context.Context, all ...*Status) error {
	promotions := map[string]*Promotion{}
	for _, status := range all {
		if status.Promotion != nil {
			promotions[status.ID] = status.Promotion
		}
	}
	losses, err := landed.Losses(ctx, c.site, promotions)
	for _, status := range all {
		for _, loss := range losses[status.ID] {
			status.Undone = append(status.Undone, loss.Reason)
		}
	}
	return err
}

// recordedStatus is [Campaign.StatusOf] but for Undone.
func (c *Campaign) recordedStatus(ctx context.Context, s *State) (*Status, error) {
	facts := state.Facts{State: s, Config: c.Config, Now: time.Now()}
	if !s.Closed() {
		err := c.DependenciesPending(ctx, s)
		pending, refused := errors.AsType[schema.Refusal](err)
		if err != nil && !refused {
			return nil, err
		}
		facts.Found = map[state.Name][]schema.Reason{state.DependenciesLanded: pending}
	}
	evaluation := state.Evaluate(facts)
	request, _ := state.RequestOf(s)
	status := &Status{
		ID: s.ID, State: s.Stage(), Goal: s.Contract.Goal, Digest: s.Digest, Binding: s.Identity.Source.Binding,
		Write: s.Contract.Write, Criteria: s.Contract.Criteria,
		Baselines: map[string]string{}, Worktrees: s.Worktrees(), DependsOn: s.Contract.DependsOn,
		Surprises: append([]Surprise{}, s.Surprises...), Runs: append([]*Run{}, s.Runs...),
		Conflicts: s.Identity.Conflicts, HalfLanded: s.Landing != nil, Promotion: s.Promotion, Spend: state.SpendOf(s.Runs),
		Pull: s.Pull, StartToken: s.StartToken() && !s.Closed(), Verdict: evaluation.PullVerdict(), Offer: s.Offer,
		Issue: s.Issue, Title: s.Contract.Title, ClosedAt: state.ClosedAt(s), BudgetUSD: s.Budget().USD,
		Directions: state.Directions(s), Rivals: request.Rivals, Reverts: request.Reverts,
		Merges: state.Merges(s), MergeNotes: state.MergeNotes(s), Step: evaluation.Step,
	}
	for name, baseline := range s.Baselines {
		status.Baselines[name] = baseline.Commit
	}
	if s.Pull != nil && s.Pull.Head != "" {
		status.Baselines[s.Pull.Repo] = s.Pull.Head
	}
	for _, verdict := range s.Verdicts {
		if len(verdict.Findings) > 0 {
			status.WithFindings = append(status.WithFindings, verdict)
		}
	}
	if n := len(s.Checkpoints); n > 0 {
		status.Checkpoint = new(s.Checkpoints[n-1])
	}
	if s.Closed() {
		maps.DeleteFunc(status.Worktrees, func(_, dir string) bool { return disk.Gone(dir) })
		return status, nil
	}
	status.Checking = c.site.Checking(s.ID)
	if live := s.Live(); len(live) > 0 && status.Step.Action == ToWait {
		if trouble := c.site.ReportedTrouble(live[0].ID); trouble != "" {
			status.Step.Reason.Message += " (its provider is failing: " + trouble + ")"
		}
	}
	if step := status.Step; step.NeedsPerson && step.Automatic && state.Held(s) == nil && c.Driven() {
		step.NeedsPerson = false
	} else if step.Automatic && state.Held(s) != nil && !c.Driven() { // A person may have mended it since, which leaves no record.
		step.Reason.Message += " (as of drive's last try; if that is mended, run `runagent drive` again)"
	}
	return status, nil
}

// Statuses reports on every contract that can be read, and refuses for those that cannot.
// Its steps allow for the budgets, and for roles that are parked or stopped.
func (c *Campaign) Statuses(ctx context.Context) ([]*Status, error) {
	ids, err := c.Contracts()
	if err != nil {
		return nil, err
	}
	all := []*Status{}
	var found schema.Findings
	var queue []*State
	var planned []state.Planned
	var runs []*Run
	for _, id := range ids {
		var status *Status
		s, err := c.Settle(ctx, id)
		if err == nil {
			status, err = c.recordedStatus(ctx, s)
		}
		if err == nil {
			all, runs = append(all, status), append(runs, s.Runs...)
			if status.Step != nil {
				planned = append(planned, state.Planned{State: s, Step: status.Step})
			}
			if c.queued(s, status) {
				queue = append(queue, s)
			}
		} else if c.site.Exists(id) { // A submission that died before its first record left nothing.
			found.Take(err)
		}
	}
	if loose, err := c.Settle(ctx, ""); err == nil { // Whoever asks for those runs hears of their damage.
		runs = append(runs, loose.Runs...)
	}
	state.Halt(c.Config, runs, time.Now(), planned...)
	positions := positionsIn(queue)
	for _, status := range all {
		status.QueuePosition = positions[status.ID]
	}
	found.Take(c.findUndone(ctx, all...))
	return all, found.Err()
}
