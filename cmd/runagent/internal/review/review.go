// Package review is the approver. It keeps one invariant: no approval of ours stands over
// a head or a base that it did not review, or over a later refusal, and never more than one.
//
// The ledger decides which approvals are void (state.go, recheck.go), a sweep dismisses those
// (sweep.go), and a review adds at most one (engine.go, conclude.go). The ledger also decides each
// head's commit status (status.go), which follows it (publish.go). No lock is held while the forge
// is asked, so a request that hangs delays no retraction.
package review

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/schema"
)

// Result is how a review ended. The set may grow; only [Approved] means yes.
type Result string

// The results, and Running for a review that has none yet.
const (
	Running    Result = "running"
	Approved   Result = "approved"
	Refused    Result = "refused"
	Escalated  Result = "escalated"
	Wait       Result = "wait"
	Skipped    Result = "skipped"
	Superseded Result = "superseded"
	Error      Result = "error"
)

// Outcome is what a review decided, and why.
type Outcome struct {
	Result Result `json:"result"`
	// DecidedBy names the rule that decided, if one did.
	DecidedBy string        `json:"decided_by,omitempty"`
	Reason    string        `json:"reason"`
	Rules     []policy.Rule `json:"gates"`
	// Paths are the files that the deciding rule is about.
	Paths []string `json:"paths,omitempty"`
	// Policy is the commit of the default branch that the policy was read from.
	Policy string `json:"policy,omitempty"`
	// MergeBase is the commit that the head was compared with.
	MergeBase string `json:"merge_base,omitempty"`
	// Contract is set if the pull request was taken for the campaign's own.
	Contract string `json:"contract,omitempty"`
	// Run is the judge's run, if there was one.
	Run string `json:"run,omitempty"`
	// Interrupted marks an error that was runagent's own end, and so costs no attempt.
	Interrupted bool `json:"interrupted,omitempty"`

	// tips are those that the rules saw. They are not stored.
	tips tips
}

// Review is one look at one head and base.
type Review struct {
	ID string `json:"id"`
	// Pull is OWNER/REPO#N, and is absent for a local branch.
	Pull  string `json:"pull,omitempty"`
	Title string `json:"title,omitempty"`
	URL   string `json:"url,omitempty"`
	Head  string `json:"head"`
	Base  string `json:"base"`
	Outcome
	// Approval is the forge's id for the approval that it posted or adopted.
	Approval int64     `json:"approval,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Ended    time.Time `json:"ended,omitzero"`

	// skips marks one that was never going to judge.
	skips bool
	// posted is when it asked the forge to approve, if it did.
	posted   time.Time
	reported bool
	// unpublished is why its commit status could not be written, if it has just ended so.
	unpublished error
}

// Unpublished returns why the commit status of a review that has just ended is not on the forge, or nil.
func (r *Review) Unpublished() error { return r.unpublished }

// Err is nil for an approval, and otherwise says why there is none. next is the command to offer.
func (r *Review) Err(next string) error {
	code := schema.ReviewRefused
	switch r.Result {
	case Approved:
		return nil
	case Refused, Escalated:
	case Error:
		return schema.Refuse(schema.Because(schema.ReviewFailed, next, "%s", r.Reason).About(r.Paths...))
	default:
		code = schema.VerdictMissing
	}
	return schema.Refuse(schema.Because(code, next, "%s: %s", r.Result, r.Reason).About(r.Paths...))
}

func because(result Result, format string, args ...any) Outcome {
	return Outcome{Result: result, Reason: fmt.Sprintf(format, args...), Rules: []policy.Rule{}}
}

// failed keeps one short line of an error, since a forge's answer may hold anything.
func (o Outcome) failed(err error, scrub func(string) string) Outcome {
	o.Result, o.DecidedBy, o.Paths = Error, "", nil
	o.Reason, o.Interrupted = post.Line(scrub(schema.Reasons(err)[0].Message)), errors.Is(err, context.Canceled)
	return o
}
