package state

import (
	"fmt"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/state/old"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

func codes(reasons ...schema.Reason) (text string) {
	for _, reason := range reasons {
		text += string(reason.Code) + " -> " + reason.Next + "; "
	}
	return text
}

// TestOldAndNewDecisionsAgree allows only the differences that are meant, and counts them.
func TestOldAndNewDecisionsAgree(t *testing.T) {
	cfg := config.Config{HandoffMaxAge: config.Duration(time.Hour), MaxAttempts: 3, Roles: map[string]config.Role{
		"worker": {Kind: roles.Worker}, "reviewer": {Kind: roles.Reviewer}, "resolver": {Kind: roles.Resolver},
	}}
	count := map[string]int{}
	for seed := range uint64(5000) {
		history := generatedHistory(seed, seed%2 == 0)
		records, s, err := foldHistory(history)
		was, oldErr := old.Fold("a", "a.jsonl", records)
		if err != nil || oldErr != nil {
			t.Fatal(err, oldErr)
		}
		now := foldTime.Add(time.Duration(seed%7/6) * 2 * time.Hour)
		e := Evaluate(Facts{State: s, Config: cfg, Now: now})
		of, step := was.Recorded(), was.Next(cfg, nil, now)
		before := fmt.Sprintln(step.Action, step.Role, step.Automatic, step.NeedsPerson, codes(step.Reason), codes(was.LackOfEvidence(of)...), codes(was.LackOfHandoff(of, cfg.HandoffMaxAge, now)...))
		after := fmt.Sprintln(e.Step.Action, e.Step.Role, e.Step.Automatic, e.Step.NeedsPerson, codes(e.Step.Reason), codes(e.Against(ChecksPassed)...), codes(e.Against(HandedOff)...))
		if s.Pull == nil {
			before += codes(was.LackOfApproval(cfg, of)...)
			after += codes(e.Against(IsApproved)...)
		}
		if v := old.PullVerdict(was); v != nil {
			before += fmt.Sprint(v.By, v.Verdict)
		}
		if v := e.PullVerdict(); v != nil {
			after += fmt.Sprint(v.By, v.Verdict)
		}
		count["step "+string(e.Step.Action)]++
		if s.Pull == nil && e.Conditions[IsApproved].Met && was.LackOfApproval(cfg, of) != nil {
			t.Fatalf("seed %d: a new yes\n%s", seed, history)
		}
		rebased, stricter := false, false
		for _, w := range e.Verdicts {
			rebased = rebased || w.Why == "the work was rebased since"
			stricter = stricter || w.dependent || w.Answered
		}
		switch {
		case before == after:
			count["same"]++
		case rebased:
			count["an approval on another baseline"]++
		case s.Landing != nil:
			count["half landed"]++
		case s.Pull != nil && stricter:
			count["a review contract's verdict is weighed as any other"]++
		case s.Pull != nil && e.Subject.Integrated:
			count["impossible: an integrated review contract"]++
		default:
			t.Fatalf("seed %d:\n%s\nold: %s\nnew: %s", seed, history, before, after)
		}
	}
	t.Log(count)
}
