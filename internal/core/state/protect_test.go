package state

import (
	"slices"
	"strings"
	"testing"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

func TestWhatIsProtected(t *testing.T) {
	cfg := config.Config{
		Repos:   map[string]config.Repo{"r": {}},
		Protect: map[string][]string{"r": {".github/workflows/*.yml", "./ci/", "Makefile", "pkg/*/golden/*.txt"}},
	}
	s := &State{Contract: Contract{
		Write:   map[string][]string{"r": {"**", "Makefile", "verify", "./verify/open.sh", `data/\[1\].csv`, "open-link", "tools/named.sh"}, "other": {"**"}},
		Protect: map[string][]string{"r": {"**/conftest.py", "ci"}},
		Inputs:  []string{"./verify//run.sh", "verify/open.sh", "data/[1].csv", "data/[2].csv", "link", "open-link", "named-link"},
	}}
	SetInputRoutes(s, map[string][]evidence.Path{
		"link": {"r/link", "r/tools/real.sh"}, "open-link": {"r/open-link", "r/tools/open.sh"}, "named-link": {"r/named-link", "r/tools/named.sh"},
	})
	for want, files := range map[Protection][]evidence.Path{
		ProtectedByCampaign: {
			"r/.github/workflows/new.yml", "r/.GitHub/Workflows/a.YML", "r/.github/workflows", "r/.github",
			"r/ci", "r/ci/deep/x", "r/CI/x", "r/Makefile", "r/makefile", "r/pkg/a/golden",
		},
		ProtectedByContract: {"r/conftest.py", "r/a/b/ConfTest.py"},
		ProtectedAsInput: {
			"r/verify/run.sh", "r/Verify/RUN.sh", "r/verify/run.sh/x", "r/data", "r/data/[2].csv", "r/link", "r/tools/real.sh", "r/named-link",
		},
		Unprotected: {
			"r/.github/README.md", "r/circle", "r/src/Makefile", "r/pkg/README", "r/a", "other/ci/x", "other/verify/run.sh",
			"r/verify/run.sh.txt", "r/verify/open.sh", "r/data/[1].csv", "r/data/2.csv", "r/open-link", "r/tools/open.sh", "r/tools/named.sh",
		},
	} {
		for _, file := range files {
			if got := ProtectionOf(cfg, s, file); got != want {
				t.Errorf("%s has protection %d, want %d", file, got, want)
			}
			for _, kind := range []roles.Kind{roles.Worker, roles.Architect, roles.Lead} {
				if got := MayWrite(cfg, s, kind, file); got != (want == Unprotected) {
					t.Errorf("whether a %s may write %s: %t", kind, file, got)
				}
			}
		}
	}
	listed := ProtectedIn(cfg, s, "r")
	if !slices.Contains(listed, "tools/real.sh") || slices.Contains(listed, "tools/named.sh") || slices.Contains(listed, "verify/open.sh") {
		t.Errorf("the list of what is protected is %q", listed)
	}
}

func TestWorkThatChangedNothing(t *testing.T) {
	changed := evidence.Source{Repos: []evidence.Tree{{Name: "r", Changes: []evidence.Change{{Path: "x"}}}}}
	unapproved := func(f *Facts) { f.State.Verdicts = nil }
	for name, test := range map[string]struct {
		then func(*Facts)
		step Action
		// says is part of the message of no-change, if that is the reason.
		says string
	}{
		"approved":           {func(*Facts) {}, ToDecide, "promote it yourself"},
		"not reviewed":       {unapproved, ToDecide, "have it approved"},
		"not checked":        {func(f *Facts) { f.State.Evidence = nil }, ToCheck, ""},
		"a failed check":     {func(f *Facts) { f.State.Evidence[0].Passed = false }, ToWork, ""},
		"without the key":    {func(f *Facts) { f.Config.RequireChange = false }, ToPromote, ""},
		"nothing to write":   {func(f *Facts) { f.State.Contract.Write = map[string][]string{"r": {}} }, ToPromote, ""},
		"an artifact":        {func(f *Facts) { f.State.Identity.Artifacts = []evidence.File{{Path: "f"}} }, ToPromote, ""},
		"a change":           {func(f *Facts) { SetSource(f.State, f.State.Recorded(), changed) }, ToPromote, ""},
		"half landed":        {func(f *Facts) { f.State.Landing = &Promotion{} }, ToPromote, ""},
		"merged and gone on": {func(f *Facts) { f.State.merging = merging{merges: []PullMerge{{}}, takenUp: 1} }, ToPromote, ""},
		"emptied by a rebase": {func(f *Facts) {
			f.State.savedWork = map[string]*RebasingRecord{"a": {}}
			f.State.Runs[0].Changed = true
		}, ToDecide, "since its rebase"},
	} {
		t.Run(name, func(t *testing.T) {
			facts := looked(t, provedHistory)
			facts.Config.RequireChange = true
			facts.State.Contract.Write = map[string][]string{"r": {"**"}}
			SetSource(facts.State, facts.State.Recorded(), evidence.Source{})
			test.then(&facts)
			e := Evaluate(facts)
			step := e.Step
			if step.Action != test.step || (step.Reason.Code == schema.NoChange) != (test.says != "") || !strings.Contains(step.Reason.Message, test.says) {
				t.Errorf("the step is %+v", step)
			}
			if test.says != "" && (step.Automatic || !step.NeedsPerson || strings.Contains(gateCodes(e), string(schema.NoChange))) {
				t.Errorf("it is not left to a person: %+v, and the gate says %q", step, gateCodes(e))
			}
		})
	}
}
