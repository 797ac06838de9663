package state

import (
	"testing"
	"time"
)

func TestWhatARebaseCarries(t *testing.T) {
	rebase := func(from, clean string) string {
		return `rebasing {"by":{"person":"P"},"identity":{"source":{"binding":"` + from + `"}}}` + "\n" +
			`pinned {"baselines":{"r":{"commit":"e","manifest":"m"}},"identity":{"source":{"binding":"moved"}},"clean":` + clean + "}\n"
	}
	const hookRefused = `evidence {"criterion":"r:pre-commit","hook":true,"exit":1,"source":{"binding":"b"}}` + "\n"
	for name, test := range map[string]struct {
		more string
		step Action
	}{
		"clean":                         {rebase("b", "true"), ToCheck},
		"not clean":                     {rebase("b", "false"), ToWork},
		"of files nobody handed off":    {rebase("edited", "true"), ToWork},
		"of rejected work":              {personReject + rebase("b", "true"), ToWork},
		"of work that a hook refused":   {hookRefused + rebase("b", "true"), ToWork},
		"after an amendment":            {`amended {"contract":{"id":"a"},"contract_digest":"e"}` + "\n" + rebase("b", "true"), ToWork},
		"of work that was then allowed": {personReject + personApprove + rebase("b", "true"), ToCheck},
	} {
		facts := looked(t, provedHistory+test.more)
		if e := Evaluate(facts); e.Step.Action != test.step {
			t.Errorf("%s: the step is %+v", name, e.Step)
		}
	}
}

func TestACarriedHandoffKeepsItsAge(t *testing.T) {
	s := looked(t, provedHistory).State
	before, after := s.Identity.Source, SourceRef{Binding: "moved"}
	handedOff := s.Handoff(s.Recorded()).Time
	RebasingRecord{Identity: Identity{Source: before}}.apply(s, handedOff.Add(time.Hour))
	PinnedRecord{Identity: Identity{Source: after}, Clean: true}.apply(s, handedOff.Add(time.Hour))
	if carried := s.Handoff(s.Recorded()); carried == nil || carried.Source != after || !carried.Time.Equal(handedOff) {
		t.Errorf("the handoff of %v became %+v", handedOff, carried)
	}
}
