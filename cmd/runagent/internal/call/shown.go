package call

import (
	"context"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Shown is what a person had before them when they decided on a contract.
type Shown struct {
	// Revision is the [state.Revision] of the diff, and Terms the contract's digest.
	Revision string `json:"revision"`
	Terms    string `json:"terms"`
	// Objections counts the rejections and escalations of others, which the person's approval would overrule.
	Objections int `json:"objections"`
}

// PlainApproval is the reason of an approval on a page, where the person gives none.
const PlainApproval = "Read and approved on the board."

// ShownTo returns what a person sees of a contract's records now. The revision is for whoever reads the files to set.
func ShownTo(by campaign.Caller, s *campaign.State) Shown {
	shown := Shown{Terms: s.Digest}
	for _, verdict := range s.Verdicts {
		if verdict.Verdict != campaign.Approve && verdict.By != by {
			shown.Objections++
		}
	}
	return shown
}

// AsShown returns a context for a request that comes from a page, which may be out of date and may be sent twice.
// An acceptance or a verdict is refused unless it is about what was shown, and a repeat records nothing.
func AsShown(ctx context.Context, cfg campaign.Config, contract string, shown Shown) context.Context {
	return site.Expecting(ctx, contract, func(now *state.State, record state.Record) error {
		if repeats(cfg, now, record) {
			return site.ErrUnchanged
		}
		return schema.Refuse(shown.outdated(now, record)...)
	})
}

// asShown returns a context under which nothing lands, or is offered, but the diff that the person has said yes to.
func (req Promotion) asShown(ctx context.Context) context.Context {
	return site.Expecting(ctx, req.Contract, func(now *state.State, record state.Record) error {
		landing, lands := record.(state.LandingRecord)
		if !lands || req.Revision == "" {
			return nil
		}
		subject := state.Subject{Binding: landing.Reviewed.Binding, Integrated: landing.Integrated}
		return schema.Refuse(otherDiff(now, subject, req.Revision)...)
	})
}

// Amended refuses if a contract's terms are no longer those that were shown.
func (shown Shown) Amended(now *campaign.State) []schema.Reason {
	if now.Digest == shown.Terms {
		return nil
	}
	return []schema.Reason{schema.Because(schema.SourceChanged, campaign.Command("runagent", "contract", "show", now.ID),
		"the contract %s was amended since it was shown", now.ID)}
}

// outdated gives the reasons why a decision is not about what was shown.
func (shown Shown) outdated(now *state.State, record state.Record) (reasons []schema.Reason) {
	verdict, judges := record.(state.Verdict)
	_, accepts := record.(state.AcceptedRecord)
	if judges || accepts {
		reasons = shown.Amended(now)
	}
	if judges {
		reasons = append(reasons, otherDiff(now, subjectOf(verdict), shown.Revision)...)
	}
	if judges && verdict.Verdict == campaign.Approve && ShownTo(verdict.By, now).Objections != shown.Objections {
		reasons = append(reasons, schema.Because(schema.VerdictRejected, campaign.Command("runagent", "status", now.ID),
			"someone has objected to %s since it was shown: read that before you overrule it", now.ID))
	}
	return reasons
}

// otherDiff refuses unless a subject's revision is the one that was shown.
func otherDiff(now *state.State, subject state.Subject, shown string) []schema.Reason {
	next := subject.Command("diff", now.ID)
	switch {
	case state.Revision(now, subject) == shown:
		return nil
	case subject.Binding == state.BindingIn(shown):
		return []schema.Reason{schema.Because(schema.SourceChanged, next,
			"%s was rebased since it was shown, and the same files now make another diff", now.ID)}
	}
	return []schema.Reason{schema.Because(schema.SourceChanged, next, "the files of %s have changed since they were shown", now.ID)}
}

func subjectOf(v state.Verdict) state.Subject {
	return state.Subject{Binding: v.Source.Binding, Integrated: v.Integrated}
}

// repeats reports whether a record says only what the last of its kind has said, and what still stands.
func repeats(cfg campaign.Config, now *state.State, record state.Record) bool {
	switch record := record.(type) {
	case state.BudgetedRecord:
		return record.BudgetUSD == now.Budget().USD
	case state.Direction:
		told := state.Directions(now)
		// Once a worker has finished with it, the same words ask for something new.
		return len(told) > 0 && told[len(told)-1].Text == record.Text && !slices.ContainsFunc(now.Runs, func(run *state.Run) bool {
			return run.Directions == len(told) && run.Outcome != campaign.Running
		})
	case state.Verdict:
		weighed := state.Evaluate(state.Facts{State: now, Config: cfg, Disk: &state.Snapshot{Subject: subjectOf(record)}}).Verdicts
		if len(weighed) == 0 {
			return false
		}
		last := weighed[len(weighed)-1]
		sameWords := last.Reason == record.Reason && slices.Equal(last.Findings, record.Findings)
		onlyApproves := record.Reason == PlainApproval && len(record.Findings) == 0
		return last.Counts && last.By == record.By && last.Verdict.Verdict == record.Verdict && (sameWords || onlyApproves)
	}
	return false
}
