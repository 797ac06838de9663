package campaign

import (
	"context"
	"maps"

	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/core/findings"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Opinion is what the author of a verdict supplies.
type Opinion struct {
	Verdict Judgement
	Reason  string
	// Findings are spelled PATH:LINE:TEXT. PATH is REPO/PATH, or absolute, or relative to Dir or to the top of a repository.
	Findings []string
	// Dir is the author's working folder.
	Dir        string
	Integrated bool
}

// Judge is [Campaign.JudgeWith] for a verdict with no findings.
func (c *Campaign) Judge(ctx context.Context, by Caller, id string, judgement Judgement, reason string, integrated bool) (*Verdict, error) {
	return c.JudgeWith(ctx, by, id, Opinion{Verdict: judgement, Reason: reason, Integrated: integrated})
}

// JudgeWith records a verdict on the source as it is now. The gate decides later whether a run's
// approval counts; a person's that cannot count is refused at once.
func (c *Campaign) JudgeWith(ctx context.Context, by Caller, id string, opinion Opinion) (*Verdict, error) {
	judgement := opinion.Verdict
	if judgement != Approve && judgement != Reject && judgement != Escalate {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent verdict --help", "%q is no verdict: say approve, reject or escalate", judgement))
	}
	parsed, err := findings.Parse(opinion.Findings)
	if err := remedy.All(by.May(roles.Judge), checkText("--reason", opinion.Reason, "verdict"), err); err != nil {
		return nil, err
	}
	if by.Run == "" {
		if _, err := c.Settle(ctx, id); err != nil {
			return nil, err
		}
	}
	s, snap, ref, err := c.look(ctx, by, id, opinion.Integrated)
	if err != nil {
		return nil, err
	}
	verdict := Verdict{By: by, Verdict: judgement, Reason: opinion.Reason, ContractDigest: s.Digest, Source: ref, Integrated: snap.Integrated}
	if snap.Dirs == nil { // The judge of a pull request has no candidate, and only its reason is posted.
		for _, finding := range parsed {
			verdict.Reason += "\n" + finding.String()
		}
	} else if verdict.Findings, err = findings.Anchor(ctx, edits.Work{Site: c.site, State: s, Snap: snap}, opinion.Dir, parsed); err != nil {
		return nil, err
	}
	return &verdict, c.site.Update(ctx, id, func(now *State) (state.Record, error) {
		if err := state.AdmitCall(now, by); err != nil {
			return nil, err
		}
		if run := now.Run(by.Run); run != nil && run.Interactive {
			return nil, schema.Refuse(schema.Because(schema.NotIndependent, Command("runagent", "status", id),
				"a person leads run %s, so its verdict would not be the role's own: give yours once the run has ended", run.ID))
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
