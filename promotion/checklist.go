package promotion

import (
	"context"
	"errors"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

// Condition is one thing that a promotion needs. One that is not met and has no reasons was not
// tested, because the gate stopped before it.
type Condition struct {
	Text    string
	Met     bool
	Reasons []schema.Reason
}

// conditions only sort the gate's reasons under headings; they decide nothing.
var conditions = []struct {
	text  string
	codes []schema.Code
	// early is set where the gate tests it before it reads the source.
	early bool
}{
	{"The contract is accepted", []schema.Code{schema.NotAccepted}, true},
	{"No surprise or landing is open", []schema.Code{schema.Blocked}, true},
	{"No run is live", []schema.Code{schema.RunActive}, true},
	{"Its dependencies are promoted", []schema.Code{schema.DependencyPending}, true},
	{"The source is as last recorded", []schema.Code{schema.SourceChanged, schema.BindingsDisagree}, false},
	{"It stands on its baseline, with no conflict", []schema.Code{schema.BaselineMoved, schema.Conflict}, false},
	{"Every change is in scope", []schema.Code{schema.ScopeViolation}, false},
	{"Inputs and artifacts are unchanged", []schema.Code{schema.ArtifactChanged, schema.ArtifactForbidden}, false},
	{"Records and logs are intact", []schema.Code{schema.LedgerCorrupt}, false},
	{"Every check passed on these bytes", []schema.Code{schema.EvidenceMissing, schema.CheckFailed}, false},
	{"An independent approval stands", []schema.Code{schema.VerdictMissing, schema.VerdictRejected, schema.NotIndependent}, false},
	{"The handoff is fresh", []schema.Code{schema.HandoffStale}, false},
}

// Checklist puts an open contract through the gate as it is now, and compares it with the tips.
// It takes no lock, writes nothing and runs no check.
func Checklist(ctx context.Context, c *campaign.Campaign, req Request) ([]Condition, error) {
	s, err := c.State(req.Contract)
	if err != nil {
		return nil, err
	}
	var found schema.Findings
	snap, err := gate(ctx, c, s, req.Integrated)
	found.Take(err)
	found.Add(s.WhileLanding()...)
	if snap != nil && !req.Integrated && s.Landing == nil {
		_, err := (&promoter{Request: req, c: c, s: s, snap: snap}).targets(ctx, true)
		found.Take(err)
	}
	left, refused := errors.AsType[schema.Refusal](found.Err())
	if !refused && found.Err() != nil {
		return nil, found.Err()
	}
	var list []Condition
	for _, known := range conditions {
		condition := Condition{Text: known.text}
		left = slices.DeleteFunc(left, func(r schema.Reason) bool {
			if slices.Contains(known.codes, r.Code) {
				condition.Reasons = append(condition.Reasons, r)
				return true
			}
			return false
		})
		condition.Met = condition.Reasons == nil && (snap != nil || known.early && s.WhileAccepted() == nil)
		list = append(list, condition)
	}
	if len(left) > 0 {
		list = append(list, Condition{Text: "Nothing else is in the way", Reasons: left})
	}
	return list, nil
}
