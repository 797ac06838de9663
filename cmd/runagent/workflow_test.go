package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/internal/forge/forgetest"
)

// TestSampleWorkflow runs the sample's scripts as they are written, given a forge and a judge.
func TestSampleWorkflow(t *testing.T) {
	actionlint, err := exec.LookPath(filepath.Join(os.Getenv("RUNAGENT_TEST_TOOLS"), "actionlint"))
	if err != nil {
		t.Skip("actionlint is not installed")
	}
	needPrograms(t, "curl", "jq", "bash")
	const sample = "../../samples/github/review.yml"
	if out, err := exec.Command(actionlint, sample, "../../samples/github/review-events.yml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
	hub := forgetest.GitHub(t)
	g := newGate(t, hub, nil)
	data, err := os.ReadFile(sample)
	g.Check(err)
	text := string(data)
	g.Holds(text, "!pull_request_target:", "!actions/checkout", "!pull_request.head", "!pull_request.title", "!pull_request.body")

	// The token has the sample's permissions, and no other.
	for _, name := range []string{"actions", "checks", "contents", "issues", "pull-requests", "statuses"} {
		level := "none"
		if _, rest, listed := strings.Cut(text, "\n  "+name+": "); listed {
			level = strings.Fields(rest)[0]
		}
		hub.SetTokenPermission(forgetest.JobLogin, strings.ReplaceAll(name, "-", "_"), level)
	}
	scripts := strings.Split(text, "run: |\n")
	find, _, _ := strings.Cut(scripts[1], "\n\n")
	g.Write("find.sh", find)
	g.Write("review.sh", strings.Replace(scripts[len(scripts)-1], "--runner claude", "--runner command --command 'sh "+g.Work+"/judge.sh'", 1))
	p := g.open(nil)
	g.Env = append(g.Env, "GITHUB_TOKEN="+hub.Token(forgetest.JobLogin), "GITHUB_SERVER_URL="+hub.URL(), "GITHUB_API_URL="+hub.URL()+"/api/v3",
		"GITHUB_REPOSITORY="+g.repo, "GITHUB_OUTPUT="+g.Work+"/output", "RUNNER_TEMP="+g.Work, fmt.Sprint("NUMBER=", p.Number), "WAIT=0s", "ACTOR=owner")
	finds := func(title, commit, want string) {
		t.Helper()
		const step = `: >"$GITHUB_OUTPUT"; TITLE=$1 COMMIT=$2 bash -e ../find.sh >/dev/null || echo failed; cat "$GITHUB_OUTPUT"`
		if got := g.Sh(step, title, commit); got != want {
			t.Errorf("for the title %q it found %q, want %q", title, got, want)
		}
	}
	reviews := func(want string, status forge.CheckState) {
		t.Helper()
		const step = `bash -e ../review.sh >/dev/null 2>&1 && job=green || job=red; echo "$job $(jq -r .review.result ../review.json)"`
		got := g.Sh(step)
		if state, _ := hub.Status(g.repo, hub.Head(p.Ref), forge.ReviewStatus); got != want || state != status {
			t.Errorf("got %q and the status %q, want %q and %q:\n%s", got, state, want, status, g.Sh("cat ../review.json"))
		}
	}
	finds("1 opened", p.head, "number=1")
	finds("1 opened", strings.Repeat("1", 40), "")
	finds("Fix the rounding", p.head, "failed")
	reviews("green approved", forge.CheckPassed)
	finds("1 submitted", p.head, "")
	finds("1 dismissed", p.head, "number=1")

	head := hub.Push(p.Ref, map[string]string{"src/round.go": "package round\n"})
	g.judges("reject", "No.")
	reviews("green refused", forge.CheckFailed)
	hub.Review(p.Ref, "owner", forge.Approved, "")
	finds("1 submitted", head, "number=1")
	g.Env = append(g.Env, "ACTOR=outsider")
	finds("1 submitted", head, "")
	reviews("green refused", forge.CheckPassed)

	hub.Push(p.Ref, map[string]string{"src/round.go": "package rounding\n"})
	hub.Commit(g.repo, "main", "", map[string]string{".runagent/review.yaml": "reviewing_bots: [rabbit]\n"})
	hub.React(p.Ref, "rabbit", "eyes")
	reviews("red wait", forge.CheckPending)
}
