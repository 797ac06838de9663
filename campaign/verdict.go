package campaign

import (
	"context"
	"maps"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Judge records a verdict on the source as it is now. The gate decides later whether a run's
// approval counts; a person's that cannot count is refused at once.
func (c *Campaign) Judge(ctx context.Context, by Caller, id string, judgement Judgement, reason string, integrated bool) (*Verdict, error) {
	if judgement != Approve && judgement != Reject && judgement != Escalate {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent verdict --help", "%q is no verdict: say approve, reject or escalate", judgement))
	}
	if err := remedy.All(by.May(roles.Judge), checkText("--reason", reason, "verdict")); err != nil {
		return nil, err
	}
	if by.Run == "" {
		if _, err := c.Settle(ctx, id); err != nil {
			return nil, err
		}
	}
	s, snap, ref, err := c.look(ctx, by, id, integrated)
	if err != nil {
		return nil, err
	}
	verdict := Verdict{By: by, Verdict: judgement, Reason: reason, ContractDigest: s.Digest, Source: ref, Integrated: snap.Integrated}
	return &verdict, c.site.Update(ctx, id, func(now *State) (state.Record, error) {
		if err := state.AdmitCall(now, by); err != nil {
			return nil, err
		}
		if !maps.Equal(now.Baselines, s.Baselines) { // It was rebased while its files were being read.
			return nil, schema.Refuse(now.Busy())
		}
		if by.Run == "" && judgement == Approve {
			return verdict, schema.Refuse(state.AdmitPersonsApproval(now, c.Config, by, snap.Subject)...)
		}
		return verdict, nil
	})
}
