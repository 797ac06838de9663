package call

import (
	"cmp"
	"context"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// Work is what a person needs to see of a contract before they let it land.
type Work struct {
	Contract string `json:"contract"`
	Worker   string `json:"worker"`
	// Ready says that only its landing is left. Otherwise Obstacle says what else is.
	Ready    bool   `json:"ready"`
	Obstacle string `json:"obstacle,omitempty"`
	// Binding is that of the files that all the rest is about.
	Binding string `json:"binding,omitempty"`
	// Revision also names the baselines that Diff compares them with.
	Revision string `json:"-"`
	// Summary is that of the handoff.
	Summary string               `json:"summary,omitempty"`
	Stats   []promotion.FileStat `json:"stats"`
	// Checks are the results on these files, and Unchecked the criteria whose commands have not run on them.
	Checks    []campaign.CheckResult `json:"checks"`
	Unchecked []string               `json:"unchecked,omitempty"`
	// Output is the end of what each check that failed has printed, by criterion.
	Output map[string]string `json:"output,omitempty"`
	// Verdicts are those that count.
	Verdicts []campaign.Verdict `json:"verdicts"`
	Runs     int                `json:"runs"`
	// Seconds and Spend are those of all its runs.
	Seconds float64        `json:"seconds"`
	Spend   campaign.Spend `json:"spend"`
	// Diff is never nil.
	Diff *promotion.Difference `json:"-"`
}

// WorkOn sums a contract up, and returns its status too.
func (s Session) WorkOn(ctx context.Context, id string) (work Work, status *campaign.Status, err error) {
	c := s.Campaign
	stored, err := c.Settle(ctx, id)
	if err != nil {
		return work, nil, err
	}
	if status, err = c.StatusOf(ctx, stored); err != nil {
		return work, nil, err
	}
	e := state.Evaluate(state.Facts{State: stored, Config: c.Config, Now: time.Now()})
	work = Work{
		Contract: id, Worker: stored.Worker(c.Config), Binding: e.Subject.Binding, Obstacle: "it is " + string(status.State),
		Checks: []campaign.CheckResult{}, Verdicts: []campaign.Verdict{}, Runs: len(stored.Runs), Spend: status.Spend,
		Output: map[string]string{}, Revision: state.Revision(stored, e.Subject),
	}
	if step := status.Step; step != nil {
		work.Ready, work.Obstacle = step.Action == campaign.ToPromote || step.Action == campaign.ToOffer, step.Reason.Message
	}
	if work.Diff, err = promotion.Diff(ctx, c, promotion.Request{Contract: id, Integrated: e.Subject.Integrated}); err != nil {
		work.Diff, work.Ready, work.Obstacle = &promotion.Difference{}, false, schema.Reasons(err)[0].Message
	}
	if work.Stats = work.Diff.Stats; work.Ready {
		work.Obstacle = ""
	}
	if handoff := stored.Handoff(e.Subject); handoff != nil {
		work.Summary = handoff.Summary
	}
	for _, check := range e.Checks {
		if check.Result == nil {
			work.Unchecked = append(work.Unchecked, check.Criterion.ID)
			continue
		}
		work.Checks = append(work.Checks, state.CheckResults(stored, []campaign.Evidence{*check.Result})...)
		if !check.Result.Passed {
			work.Output[check.Criterion.ID] = site.Of(c).FailureOutput(*check.Result)
		}
	}
	for _, weighed := range e.Verdicts {
		if weighed.Counts {
			work.Verdicts = append(work.Verdicts, weighed.Verdict)
		}
	}
	for _, run := range stored.Runs {
		work.Seconds += cmp.Or(run.Ended, time.Now()).Sub(run.Started).Seconds()
	}
	return work, status, nil
}
