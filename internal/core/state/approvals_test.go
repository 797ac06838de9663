package state

import (
	"cmp"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/roles"
)

// checkedHistory is provedHistory before its review.
var checkedHistory, _, _ = strings.Cut(provedHistory, `run-started {"id":"a.2"`)

// reviews writes records from words. ROLE:VERDICT[:SESSION[:RESUMED RUN]] is a run that drive started, whose
// id is a.rN for the Nth word, and whose verdict "none" gives none. Other words are in the table below.
func reviews(words string) string {
	var history strings.Builder
	for i, word := range strings.Fields(words) {
		if record, found := map[string]string{
			"person":   personApprove,
			"mcp":      `verdict {"by":{"person":"P","role":"one","kind":"reviewer"},"verdict":"approve",` + onWork,
			"edit":     handoff(`"identity":{"source":{"binding":"b"},"by_hand":[{"file":"r/x","by":{"person":"P"}}]}`),
			"archedit": `run-started {"id":"a.e","role":"arch"}` + "\n" + `run-ended {"run":"a.e","outcome":"complete","changed":true}` + "\n",
			"doubt": `evidence {"criterion":"t","contract_digest":"d","inputs_digest":"NONE","source":{"binding":"b"},"passed":true,` +
				`"comparison":{"doubt":"the baseline gave no report"}}` + "\n",
		}[word]; found {
			history.WriteString(record)
			continue
		}
		id := fmt.Sprint("a.r", i+1)
		parts := append(strings.Split(word, ":"), "", "")
		role, verdict, kind, scope := parts[0], parts[1], roles.Reviewer, roles.ReadDecide
		if role == "arch" {
			kind, scope = roles.Architect, roles.Write
		}
		fmt.Fprintf(&history, `run-started {"id":%q,"by":{"automatic":true},"role":%q,"kind":%q,"scope":%q,"resumes":%q,"from":{"binding":"b"}}`+"\n",
			id, role, kind, scope, parts[3])
		if verdict != "none" {
			fmt.Fprintf(&history, `verdict {"by":{"run":%q,"role":%q,"kind":%q},"verdict":%q,`+onWork, id, role, kind, verdict)
		}
		fmt.Fprintf(&history, `run-ended {"run":%q,"outcome":"complete","binding":"b","session_id":%q}`+"\n", id, cmp.Or(parts[2], id))
	}
	return history.String()
}

var panel = config.Config{HandoffMaxAge: team.HandoffMaxAge, MaxAttempts: 2, Roles: map[string]config.Role{
	"worker": {Kind: roles.Worker}, "arch": {Kind: roles.Architect},
	"one": {Kind: roles.Reviewer}, "two": {Kind: roles.Reviewer}, "reviewer": {Kind: roles.Reviewer},
}}

var guardedFolder = map[string][]string{"r": {"db/**"}}

func changing(path evidence.Path) evidence.Source {
	return evidence.Source{Repos: []evidence.Tree{{Name: "r", Base: "m", Changes: []evidence.Change{{Path: path}}}}}
}

func TestWhoseApprovalIsNeeded(t *testing.T) {
	for _, test := range []struct {
		name, reviewers string
		// changed is the file that the work deletes. With "", there is no `manual_approval`; with "?", nobody looked.
		changed evidence.Path
		history string
		// step is the action, the role, and "!" if it waits for a person. says is a part of its reason.
		step, says string
	}{
		{"nobody yet", "one two", "db/x", "", "review one", "of the reviewer one is missing; after that, it needs the approval of two, then a person"},
		{"the first", "one two", "", "one:approve", "review two", "two is missing"},
		{"both", "one two", "", "one:approve two:approve", "promote !", ""},
		{"in any order", "one two", "", "two:approve one:approve", "promote !", ""},
		{"one of them twice", "one two", "", "one:approve one:approve", "review two", ""},
		{"another role", "one two", "", "one:approve reviewer:approve", "review two", ""},
		{"a person is no reviewer", "one two", "", "one:approve person", "review two", ""},
		{"nor is MCP", "one", "", "mcp", "review one", "comes from no run"},
		{"a review voids its own", "one two", "", "one:approve two:approve one:none", "review one !", "run a.r3 gave no verdict"},
		{"and no other's", "one two", "", "one:approve two:approve reviewer:none", "promote !", ""},
		{"but a lone reviewer's", "one", "", "one:approve two:none", "review one", "a new review"},
		{"an architect's too", "one arch", "", "arch:approve one:approve arch:none", "review arch !", "a new review"},
		{"one session", "one two", "", "one:approve:s two:approve:s", "review two", "shares a session with the approval by one"},
		{"resumed under a new id", "one two", "", "one:approve:s two:none:s two:approve:t:a.r2", "review two !", "shares a session"},
		{"then a new session", "one two", "", "one:approve:s two:approve:s two:approve:t", "promote !", ""},
		{"the worker's session", "one two", "", "one:approve two:approve:x", "review two", "which changed this candidate"},
		{"attempts are each role's", "one two", "", "one:none one:approve two:none", "review two", "run a.r3 gave no verdict"},
		{"a rejection ends the round", "one two", "db/x", "one:reject", "work worker", "said reject"},
		{"overruled, the round goes on", "one two", "", "one:reject person", "review two", ""},
		{"and ends", "one two", "db/x", "one:reject person two:approve", "promote !", ""},
		{"an escalation", "one", "", "one:escalate", "decide !", ""},
		{"overruled", "one", "", "one:escalate person", "promote !", ""},
		{"MCP overrules nothing", "one", "", "one:escalate mcp", "decide !", ""},
		{"an earlier approval overrules nothing", "one", "db/x", "person one:reject", "work worker", ""},
		{"overruled, and asked again", "one two", "", "one:reject person two:approve one:none", "review one", ""},
		{"overruled by its editor", "one", "", "edit one:reject person", "review one", ""},
		{"a reviewer that wrote", "one arch", "", "archedit", "decide !", "it changed this candidate, in run a.e"},
		{"a reviewer that is gone", "one gone", "", "", "decide !", "no longer has such a role"},

		{"other files", "", "src/x", "reviewer:approve", "promote !", ""},
		{"a reviewer goes first", "", "db/x", "", "review reviewer", "after that, it needs the approval of a person"},
		{"then the person", "", "db/x", "reviewer:approve", "review !", "it changes r/db/x, under `manual_approval`"},
		{"who may be alone", "", "db/x", "person", "promote !", ""},
		{"but not in place of a named reviewer", "one", "db/x", "person", "review one", ""},
		{"whose review leaves the approval", "one", "db/x", "person one:approve", "promote !", ""},
		{"MCP is no person", "", "db/x", "mcp", "review !", "MCP is not a person's"},
		{"their own edit", "", "db/x", "edit reviewer:approve person", "review !", "someone other than P"},
		{"nobody looked", "", "?", "reviewer:approve", "review !", "could not be compared"},
		{"a doubt", "", "", "doubt reviewer:approve", "review !", "for criterion t, the baseline gave no report"},
		{"a doubt, settled", "one", "", "doubt person one:approve", "promote !", ""},
	} {
		facts := looked(t, checkedHistory+reviews(test.history))
		facts.Config = panel
		s := facts.State
		s.Contract.Reviewers = strings.Fields(test.reviewers)
		if test.changed != "" {
			s.Contract.ManualApproval = guardedFolder
		}
		if test.changed != "?" {
			SetSource(s, s.Recorded(), changing(test.changed))
		}
		e := Evaluate(facts)
		step := strings.TrimSpace(string(e.Step.Action) + " " + e.Step.Role)
		if e.Step.NeedsPerson {
			step += " !"
		}
		said := e.Step.Reason.Message + fmt.Sprint(e.Against(IsApproved))
		if step != test.step || !strings.Contains(said, test.says) || (e.Gate() == nil) != (e.Step.Action == ToPromote) {
			t.Errorf("%s: the step is %q, as %s. The gate says: %v", test.name, step, e.Step.Reason.Message, e.Gate())
		}
		if e.Step.Role != "" && !strings.Contains(e.Step.Reason.Next, "--role "+e.Step.Role) {
			t.Errorf("%s: the step is for %s, and its command is %s", test.name, e.Step.Role, e.Step.Reason.Next)
		}
	}
}

func TestTheDiskDecidesWhichFilesChanged(t *testing.T) {
	facts := looked(t, provedHistory)
	s := facts.State
	s.Contract.ManualApproval = guardedFolder
	SetSource(s, s.Recorded(), changing("src/x"))
	facts.Disk.Source = changing("db/x")
	if got := Evaluate(facts).Against(IsApproved); len(got) != 1 || fmt.Sprint(got[0].Paths) != "[r/db/x]" {
		t.Errorf("with a guarded file changed: %+v", got)
	}
	facts.Disk.Source = changing("src/x")
	facts.Disk.Source.Repos[0].Base = ""
	if Evaluate(facts).Gate() == nil {
		t.Error("with no baseline, a deletion cannot be seen, and yet no person is needed")
	}
}

func TestWhatIsRequired(t *testing.T) {
	campaign := panel
	campaign.Reviewers = []string{"two"}
	for name, test := range map[string]struct {
		state State
		want  string
	}{
		"the campaign's first":    {State{Contract: Contract{Reviewers: []string{"one", "two"}}}, "two one"},
		"and roles.reviewer":      {State{Contract: Contract{Roles: Cast{Reviewer: "arch"}}}, "two arch"},
		"promoted before":         {State{Contract: Contract{Roles: Cast{Reviewer: "arch"}}, Promotion: &Promotion{}}, ""},
		"promoted under another":  {State{Promotion: &Promotion{Reviewers: []string{"one"}}}, "one"},
		"a promotion cannot omit": {State{Contract: Contract{Reviewers: []string{"one"}}, Promotion: &Promotion{}}, "one"},
		"a review contract":       {State{Contract: Contract{Reviewers: []string{"one"}}, Pull: &Pull{}}, ""},
	} {
		SetRequirement(&test.state, campaign)
		if got := strings.Join(Required(&test.state).Reviewers, " "); got != test.want {
			t.Errorf("%s: %q, want %q", name, got, test.want)
		}
	}
}

func TestAContractOnlyAddsToTheCampaign(t *testing.T) {
	plain := Contract{ID: "a"}
	if got := WithCampaignGuards(config.Config{Protect: map[string][]string{"r": {}}}, plain); DigestOf(got) != DigestOf(plain) {
		t.Errorf("a contract with no guards became %+v", got)
	}
	campaign := config.Config{Reviewers: []string{"one"}, ManualApproval: guardedFolder, Protect: map[string][]string{"r": {"ci"}}}
	got := WithCampaignGuards(campaign, Contract{Reviewers: []string{"two"}, Protect: map[string][]string{"r": {"x"}, "s": {"y"}}})
	want := Contract{Reviewers: []string{"one", "two"}, ManualApproval: guardedFolder, Protect: map[string][]string{"r": {"ci", "x"}, "s": {"y"}}}
	if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(WithCampaignGuards(campaign, got), want) {
		t.Errorf("got %+v", got)
	}
	for by, refusals := range map[Caller]int{
		{Person: "P"}: 0,
		{Run: "a.r1", Role: "lead", Kind: roles.Lead}: 4,
		{Person: "P", Role: "lead", Kind: roles.Lead}: 4,
	} {
		s := &State{Contract: want}
		if reasons := AdmitAmendment(s, by, plain); len(reasons) != refusals || AdmitAmendment(s, by, want) != nil {
			t.Errorf("%+v takes all guards out: %v", by, reasons)
		}
	}
}

func TestAnOfferLacksWhatTheCampaignAdds(t *testing.T) {
	for name, test := range map[string]struct {
		campaign      config.Config
		history, want string
	}{
		"a reviewer":         {config.Config{Reviewers: []string{"reviewer", "two"}}, "", "approval of two,"},
		"who has approved":   {config.Config{Reviewers: []string{"reviewer", "two"}}, "two:approve", ""},
		"a glob":             {config.Config{ManualApproval: guardedFolder}, "", "approval of a person"},
		"which they approve": {config.Config{ManualApproval: guardedFolder}, "person", ""},
		"another glob":       {config.Config{ManualApproval: map[string][]string{"r": {"x"}}}, "", ""},
	} {
		s := looked(t, provedHistory+reviews(test.history)).State
		s.Offer = &Offer{Promotion: Promotion{ContractDigest: s.Digest, Reviewed: s.Identity.Source}}
		SetRequirement(s, test.campaign)
		SetSource(s, s.Recorded(), changing("db/x"))
		if got := Withdrawn(s, panel); (got == "") != (test.want == "") || !strings.Contains(got, test.want) {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestWhichSessionsTwoACPRolesShare(t *testing.T) {
	for id, shared := range map[string]bool{
		"1": false, "session-1": false, "00000000-0000-4000-8000-000000000000": false,
		"3f2b8c1e-9d4a-4e6f-b1c7-52a8d90e6f13": true, "ses_4c1f9a7e2ffeXq8LmN3bTz5RkW": true,
	} {
		for _, runner := range []string{"acp", "command"} {
			s := &State{Runs: []*Run{
				{RunStart: RunStart{ID: "a.r1", Role: "worker", Runner: runner}, RunResult: RunResult{SessionID: &id, Changed: true}},
				{RunStart: RunStart{ID: "a.r2", Role: "reviewer", Runner: "acp"}, RunResult: RunResult{SessionID: &id}},
			}}
			if why := s.dependence(Caller{Role: "reviewer", Run: "a.r2"}, ""); (why != "") != shared {
				t.Errorf("the session %s, after a worker of runner %s: dependence = %q", id, runner, why)
			}
		}
	}
}
