package state

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

var team = config.Config{HandoffMaxAge: config.Duration(time.Hour), MaxAttempts: 3, Roles: map[string]config.Role{
	"worker": {Kind: roles.Worker}, "reviewer": {Kind: roles.Reviewer},
}}

// Records to add to provedHistory.
const (
	onWork        = `"contract_digest":"d","source":{"binding":"b"}}` + "\n"
	personApprove = `verdict {"by":{"person":"P"},"verdict":"approve",` + onWork
	personReject  = `verdict {"by":{"person":"P"},"verdict":"reject",` + onWork
	rebased       = `pinned {"baselines":{"r":{"branch":"main","commit":"e","manifest":"m"}},"identity":{"source":{"binding":"b"}}}` + "\n"
	halfLanded    = "landing {}\n"
)

func review(role, outcome, session string) string {
	return `run-started {"id":"a.3","role":"` + role + `","kind":"reviewer","from":{"binding":"b"}}` + "\n" +
		`verdict {"by":{"run":"a.3","role":"` + role + `"},"verdict":"approve",` + onWork +
		`run-ended {"run":"a.3","outcome":"` + outcome + `","session_id":"` + session + `"}` + "\n"
}

func handoff(more string) string {
	return `checkpoint {"by":{"person":"P"},"source":{"binding":"b"},` + more + "}\n"
}

// looked returns the facts about a history whose disk is as recorded, with nothing found there.
func looked(t *testing.T, history string) Facts {
	t.Helper()
	_, s, err := foldHistory(history)
	if err != nil {
		t.Fatal(err)
	}
	facts := Facts{State: s, Config: team, Now: foldTime, Disk: &Snapshot{Subject: s.Recorded()}, Found: map[Name][]schema.Reason{}}
	for _, name := range []Name{DependenciesLanded, SourceRecorded, OnBaseline, WithinScope, InputsUnchanged, RecordsIntact, TargetsClear} {
		facts.Found[name] = nil
	}
	return facts
}

func gateCodes(e *Evaluation) string {
	var codes []string
	for _, reason := range schema.Reasons(e.Gate()) {
		codes = append(codes, string(reason.Code))
	}
	return strings.Join(codes, ",")
}

func TestWhichVerdictsCount(t *testing.T) {
	overwrites := func(files ...evidence.Path) func(*State) {
		return func(s *State) { SetOverwritten(s, ToCompare(s)[0], files) }
	}
	for name, test := range map[string]struct {
		more string
		then func(*State)
		// why has a part of each verdict's reason not to count, or "" for one that counts.
		why  []string
		gate string
		step Action
	}{
		"as approved":                {"", nil, []string{""}, "", ToPromote},
		"a second review":            {review("reviewer", "complete", "z"), nil, []string{"a new review", ""}, "", ToPromote},
		"a review that failed":       {review("reviewer", "failed", "z"), nil, []string{"a new review", "did not complete"}, "verdict-missing", ToReview},
		"the author's role":          {review("worker", "complete", "z"), nil, []string{"a new review", "its role changed"}, "not-independent,verdict-missing", ToReview},
		"the author's session":       {review("reviewer", "complete", "x"), nil, []string{"a new review", "shares a session"}, "not-independent,verdict-missing", ToReview},
		"a rejection":                {personReject, nil, []string{"", ""}, "verdict-rejected", ToWork},
		"a role cannot overrule it":  {personReject + review("reviewer", "complete", "z"), nil, []string{"a new review", "", ""}, "verdict-rejected", ToWork},
		"a person can":               {personReject + personApprove, nil, []string{"", "P overruled", ""}, "", ToPromote},
		"an escalation":              {`verdict {"verdict":"escalate",` + onWork, nil, []string{"", ""}, "verdict-rejected", ToDecide},
		"a rejection of other files": {`verdict {"verdict":"reject","contract_digest":"d","source":{"binding":"a"}}`, nil, []string{"", "files have changed"}, "", ToPromote},
		"an amendment": {`amended {"contract":{"id":"a"},"contract_digest":"e"}`, nil,
			[]string{"amended"}, "verdict-missing", ToWork},
		"a rejection under an amendment that was taken back": {`amended {"contract":{"id":"a"},"contract_digest":"e"}
verdict {"by":{"person":"P"},"verdict":"reject","contract_digest":"e","source":{"binding":"b"}}
amended {"contract":{"id":"a"},"contract_digest":"d"}`, nil,
			[]string{"has said reject of the same files", "amended"}, "verdict-missing", ToWork},
		"other inputs": {handoff(`"inputs":[{"path":"i"}],"identity":{"source":{"binding":"b"}}`), nil,
			[]string{"inputs have changed"}, "evidence-missing,verdict-missing", ToCheck},
		"a further artifact": {handoff(`"identity":{"source":{"binding":"b"},"artifacts":[{"path":"f"}]}`), nil,
			[]string{""}, "", ToPromote},
		"a replaced artifact": {handoff(`"identity":{"source":{"binding":"b"},"artifacts":[{"path":"f"}]}`) + handoff(`"identity":{"source":{"binding":"b"}}`), nil,
			[]string{"artifact was replaced"}, "verdict-missing", ToReview},
		"a person's own edit": {handoff(`"identity":{"source":{"binding":"b"},"by_hand":[{"file":"r/x","by":{"person":"P"}}]}`) + personApprove, nil,
			[]string{"", "by hand"}, "", ToPromote},
		"rebased, and not compared":    {rebased, nil, []string{"rebased since"}, "verdict-missing", ToReview},
		"rebased over a changed file":  {rebased, overwrites("r/x"), []string{"would now overwrite"}, "verdict-missing", ToReview},
		"rebased over the same change": {rebased, overwrites(), []string{""}, "", ToPromote},
		"approved after the rebase":    {rebased + personApprove, nil, []string{"rebased since", ""}, "", ToPromote},
		"half landed":                  {halfLanded, nil, []string{""}, "", ToPromote},
		"half landed, and rejected":    {halfLanded + personReject, nil, []string{"", ""}, "verdict-rejected", ToDecide},
	} {
		facts := looked(t, provedHistory+test.more)
		if test.then != nil {
			test.then(facts.State)
		}
		e := Evaluate(facts)
		if got := gateCodes(e); got != test.gate || e.Step.Action != test.step {
			t.Errorf("%s: the gate says %q, and the step is %+v", name, got, e.Step)
		}
		if !slices.EqualFunc(e.Verdicts, test.why, func(w WeighedVerdict, why string) bool {
			return w.Counts == (why == "") && strings.Contains(w.Why, why)
		}) {
			t.Errorf("%s: %+v", name, e.Verdicts)
		}
	}
}

func TestWhatTheDiskAndTheClockAdd(t *testing.T) {
	found := func(name Name, reason schema.Reason) func(*Facts) {
		return func(facts *Facts) { facts.Found[name] = []schema.Reason{reason} }
	}
	edited := schema.Because(schema.SourceChanged, "next", "edited")
	for name, test := range map[string]struct {
		change func(*Facts)
		gate   string
		step   Action
	}{
		"a condition that nobody looked at": {func(f *Facts) { delete(f.Found, RecordsIntact) }, "fault", ToPromote},
		"an old handoff":                    {func(f *Facts) { f.Now = f.Now.Add(time.Hour) }, "handoff-stale", ToDecide},
		"a result that is not checked":      {func(f *Facts) { f.Landing = "z" }, "evidence-missing", ToCheck},
		"another env":                       {func(f *Facts) { SetEnv(f.State, []string{"A=1"}) }, "evidence-missing", ToCheck},
		"damage":                            {found(RecordsIntact, schema.Because(schema.LedgerCorrupt, "next", "m")), "ledger-corrupt", ToDecide},
		"a dependency at work":              {found(DependenciesLanded, remedy.Wait("x").Because(schema.DependencyPending, "m")), "dependency-pending", ToWait},
		"the same words with no remedy":     {found(DependenciesLanded, schema.Because(schema.DependencyPending, "runagent status x", "m")), "dependency-pending", ToDecide},
		"files put back as handed off":      {found(SourceRecorded, edited), "", ToPromote},
		"files that nobody recorded": {func(f *Facts) {
			f.Disk.Binding = "z"
			found(SourceRecorded, edited)(f)
		}, "source-changed,evidence-missing,verdict-missing,handoff-stale", ToWork},
		"files that cannot be read": {func(f *Facts) {
			f.Disk = nil
			found(SourceRecorded, schema.Because(schema.BaselineMoved, "next", "gone"))(f)
		}, "baseline-moved", ToDecide},
	} {
		facts := looked(t, provedHistory)
		test.change(&facts)
		if e := Evaluate(facts); gateCodes(e) != test.gate || e.Step.Action != test.step {
			t.Errorf("%s: the gate says %q, and the step is %+v", name, gateCodes(e), e.Step)
		}
	}
}

// The step never says that work can land when the gate would refuse it, and an offer lists exactly
// the approvals that the gate counts.
func TestEveryReaderAgreesOnGeneratedHistories(t *testing.T) {
	ready := 0
	for seed := range uint64(2000) {
		history := generatedHistory(seed)
		facts := looked(t, history)
		e, s := Evaluate(facts), facts.State
		if s.Next(team, nil, foldTime).Action == ToPromote {
			if ready++; e.Gate() != nil {
				t.Fatalf("seed %d is ready to land, but: %v\n%s", seed, e.Gate(), history)
			}
		}
		if e.Subject.Integrated {
			continue
		}
		s.Offer = &Offer{Promotion: Promotion{Reviewed: s.Identity.Source, Landed: s.Identity.Source}}
		if listed := strings.Count(strings.Join(s.Provenance(), "\n"), "Approved ("); listed != len(e.Approvals()) {
			t.Fatalf("seed %d: an offer lists %d approvals, and %d count\n%s", seed, listed, len(e.Approvals()), history)
		}
	}
	if ready < 10 {
		t.Errorf("only %d histories were ready to land", ready)
	}
}
