package promotion

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// survey gathers the facts about one contract from the disk. It decides nothing.
type survey struct {
	state.Facts
	c *campaign.Campaign
	// fault is the first failure of the machine. It leaves its condition untested.
	fault error
}

func newSurvey(c *campaign.Campaign, s *campaign.State) *survey {
	return &survey{c: c, Facts: state.Facts{State: s, Config: c.Config, Found: map[state.Name][]schema.Reason{}}}
}

// note keeps what one look at the disk found against a condition.
func (v *survey) note(name state.Name, err error) {
	refusal, refused := errors.AsType[schema.Refusal](err)
	if err == nil || refused {
		v.Found[name] = refusal
	} else if v.fault == nil {
		v.fault = fmt.Errorf("test the condition %q: %w", name, err)
	}
}

// readSource reads every byte of the candidate or, when integrated, of the canonical checkouts,
// and of the inputs and artifacts. Disk stays nil if the source cannot be read.
func (v *survey) readSource(ctx context.Context, integrated bool) {
	s := v.State
	snap, err := v.c.Observe(ctx, s, integrated)
	if err != nil {
		v.note(state.SourceRecorded, err)
		return
	}
	v.Disk = snap
	last, recorded := s.LastSource(integrated)
	for _, run := range s.Live() {
		if checkpoint := s.LastCheckpoint(run.ID); checkpoint != nil {
			last = checkpoint.Source
		}
	}
	if recorded {
		err = candidate.SourceChanged(site.Of(v.c), s, last, snap)
	}
	v.note(state.SourceRecorded, err)
	v.note(state.InputsUnchanged, v.c.FilesChanged(ctx, s, snap.Subject))
}

func (v *survey) evaluate() (*state.Evaluation, error) {
	v.Now = time.Now()
	return state.Evaluate(v.Facts), v.fault
}

// surveyForGate looks at all that a promotion rests on, but for the target branches, which the
// caller notes. It reads nothing for a contract that cannot land at all.
func surveyForGate(ctx context.Context, c *campaign.Campaign, s *campaign.State, integrated bool) *survey {
	v := newSurvey(c, s)
	if !state.Evaluate(v.Facts).Conditions[state.IsAccepted].Met {
		return v
	}
	v.note(state.DependenciesLanded, c.DependenciesPending(ctx, s))
	if v.readSource(ctx, integrated); v.Disk == nil {
		return v
	}
	if integrated { // The work is in the checkouts already, wherever they stand.
		v.note(state.OnBaseline, nil)
		v.note(state.TargetsClear, nil)
	} else {
		v.note(state.OnBaseline, candidate.HeadsMoved(ctx, site.Of(c), s, true))
	}
	v.note(state.WithinScope, candidate.Unlandable(ctx, site.Of(c), s, v.Disk))
	v.note(state.RecordsIntact, c.Audit(s))
	return v
}

// gate gives every reason against a promotion. Nothing overrides it.
func (v *survey) gate() error {
	evaluation, err := v.evaluate()
	if err != nil {
		return err
	}
	return evaluation.Gate()
}
