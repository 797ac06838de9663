package campaign

import (
	"context"

	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Judge records a verdict on the source as it is now. The gate decides later whether a run's
// approval counts; a person's that cannot count is refused at once.
func (c *Campaign) Judge(ctx context.Context, by Caller, id string, judgement Judgement, reason string, integrated bool) (*Verdict, error) {
	if judgement != Approve && judgement != Reject && judgement != Escalate {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent verdict --help", "%q is no verdict: say approve, reject or escalate", judgement))
	}
	if err := allReasons(by.May(roles.Judge), checkText("--reason", reason, "verdict")); err != nil {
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
	return &verdict, c.update(ctx, id, func(s *State) (entry, error) {
		if err := s.admitCall(by); err != nil {
			return nil, err
		}
		if by.Run == "" && judgement == Approve {
			return verdict, schema.Refuse(s.admitPersonsApproval(c.Config, by, snap.Subject)...)
		}
		return verdict, nil
	})
}

func (s *State) admitPersonsApproval(cfg Config, by Caller, of Subject) []schema.Reason {
	if reasons := s.whileIdle(by); reasons != nil {
		return reasons
	}
	if _, recorded := s.editors[of.Binding]; !recorded || of.Integrated && s.Handoff(of) == nil {
		return []schema.Reason{schema.Because(schema.NotIndependent, s.CheckpointCommand(of),
			"these bytes were put there by hand: their author must checkpoint them, and someone else approve them")}
	}
	why := s.dependence(by, of.Binding)
	if why == "" {
		return nil
	}
	next, advice := s.reviewCommand(cfg, of), "Ask a reviewer role or another person"
	if len(s.objections(of.Binding)) > 0 { // No reviewer role can lift these.
		next, advice = s.WorkCommand(cfg), "Change the work, or ask another person to overrule the objection"
		if of.Integrated {
			next = of.Command("diff", s.ID)
		}
	}
	return []schema.Reason{schema.Because(schema.NotIndependent, next, "%s cannot approve: %s. %s", by, why, advice)}
}
