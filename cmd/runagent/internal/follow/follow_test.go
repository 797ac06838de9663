package follow

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/clitest"
	"github.com/runagent/runagent/schema"
)

const config = "version: 1\nrepos: {home: .}\nroles: {worker: {kind: worker, runner: command, command: [sh]}}\n"

var person = campaign.Caller{Person: "Lead <lead@example.invalid>"}

// follower follows a new campaign whose configuration is not committed.
func follower(t *testing.T) (*Follower, *clitest.Lead) {
	work := t.TempDir()
	lead := &clitest.Lead{TB: t, Work: work, Dir: work, Env: clitest.CleanEnv(work, t.TempDir())}
	for _, variable := range lead.Env {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	lead.Sh("git init -q; git -c user.name=Lead -c user.email=lead@example.invalid commit -q --allow-empty -m Start")
	lead.Write("campaign/campaign.yaml", config)
	opened, err := campaign.Open(work)
	lead.Check(err)
	return &Follower{Campaign: opened}, lead
}

func TestReopenReportsEachChangeOnce(t *testing.T) {
	f, lead := follower(t)
	file := filepath.Join(lead.Work, "campaign", "campaign.yaml")
	write := func(text string) func() { return func() { lead.Write("campaign/campaign.yaml", text) } }
	for _, step := range []struct {
		name     string
		change   func()
		broken   bool
		attempts int
	}{
		{"the first look", func() {}, false, 3},
		{"an edit", write(config + "max_attempts: 5\n"), false, 5},
		{"a slip keeps the last sound configuration", write(config + "no_such_key: 6\n"), true, 5},
		{"no configuration anywhere", func() { lead.Check(os.Remove(file)) }, true, 5},
		{"two configurations", func() { write(config)(); lead.Write("campaign/campaign.yml", config) }, true, 5},
		{"mended with the same bytes in the file", func() { lead.Sh("rm campaign/campaign.yml") }, false, 3},
	} {
		step.change()
		if first, second := f.Reopen(), f.Reopen(); !first || second {
			t.Errorf("%s: changed was %v and then %v, want true and then false", step.name, first, second)
		}
		if attempts := f.Campaign.Config.MaxAttempts; (f.Broken != nil) != step.broken || attempts != step.attempts {
			t.Errorf("%s: broken is %v, and max_attempts %d", step.name, f.Broken, attempts)
		}
	}
}

func TestScanPlansOnlyWhatCanHaveChanged(t *testing.T) {
	f, lead := follower(t)
	for _, start := range []string{"id: base", "id: next, depends_on: [base]"} {
		text := "{" + start + ", goal: Work., write: {}, criteria: [{id: ok, text: It holds.}]}"
		contract, err := f.Campaign.ReadContract(t.Context(), "contract.yaml", strings.NewReader(text))
		lead.Check(err)
		lead.Check(f.Campaign.Submit(t.Context(), person, contract))
		lead.Check(f.Campaign.Accept(t.Context(), person, contract.ID))
	}
	waiting, planned := true, ""
	f.Plan = func(_ context.Context, c *campaign.Campaign, state *campaign.State) (*campaign.Step, error) {
		planned += state.ID + " "
		if state.ID == "next" && waiting {
			return &campaign.Step{Action: campaign.ToWait, Reason: schema.Reason{Code: schema.DependencyPending}}, nil
		}
		return state.Next(c.Config, nil, time.Now()), nil
	}
	scan := func(when, want string) {
		t.Helper()
		planned = ""
		f.Reopen()
		if lead.Check(f.Scan(t.Context(), nil)); strings.TrimSpace(planned) != want {
			t.Errorf("%s: planned %q, want %q", when, planned, want)
		}
	}
	scan("at first", "base next")
	next := f.Contract("next")
	scan("while the dependency is open", "")

	lead.Check(f.Campaign.Cancel(t.Context(), person, "base"))
	lead.Check(f.Scan(t.Context(), nil))
	scan("while it waits for a closed dependency", "next")
	if f.Contract("next") != next {
		t.Error("a contract that stands as before was replaced")
	}
	waiting = false
	scan("when the wait ends with no record", "next")
	if action := f.Contract("next").Step.Action; action != campaign.ToWork {
		t.Errorf("the step is %s", action)
	}
	scan("afterwards", "")
	lead.Write("campaign/campaign.yaml", config+"max_attempts: 5\n")
	scan("with a new configuration", "next")
}
