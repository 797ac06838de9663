package main

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/runagent/runagent/internal/mockmodel"
)

func TestOpenCodeWorkerIsPromoted(t *testing.T) {
	cli := mockmodel.CLI(t, "opencode")
	if !mockmodel.Offline(t) {
		return
	}
	l := newLead(t)
	l.run("contract", "submit", "../fix.yaml")
	l.run("contract", "accept", "fix")
	worktrees := l.run("rebase", "fix").Get("contract.worktrees")
	engine, research := worktrees.Get("engine").String(), worktrees.Get("research").String()
	model := mockmodel.Start(t,
		mockmodel.Step{Tool: "read", Args: map[string]string{"filePath": engine + "/design/plan.md"}},
		mockmodel.Step{Tool: "read", Args: map[string]string{"filePath": research + "/verify/corpus.csv"}},
		mockmodel.Step{Tool: "write", Args: map[string]string{"filePath": engine + "/src/round.txt", "content": "half even\n"}},
		mockmodel.Step{Tool: "bash", Args: map[string]string{"command": "runagent checkpoint --summary Even.", "description": "checkpoint"}},
		mockmodel.Step{Text: "Done."})
	l.sh(`printf '%s\n' "$1" >> campaign/campaign.yaml`,
		fmt.Sprintf("  real: {kind: worker, runner: opencode, command: [%q], model: %s, settings: %s}", cli, mockmodel.OpenCodeModel, model.OpenCodeSettings()))

	run := l.run("launch", "--role", "real", "--contract", "fix").Get("run")
	if run.Get("denied").Exists() || run.Get("session_id").String() == "" || run.Get("observed_model").Raw != "null" || run.Get("cost_usd").Raw != "null" {
		t.Errorf("run = %s", run)
	}
	for _, read := range []string{"The plan.", "25,2"} {
		if !slices.ContainsFunc(model.Requests(), func(r mockmodel.Request) bool { return bytes.Contains(r.Body, []byte(read)) }) {
			t.Errorf("the model never saw %q", read)
		}
	}
	l.run("check", "fix")
	l.run("launch", "--role", "reviewer", "--contract", "fix")
	l.run("promote", "fix")
	if got := l.sh("git -C ../engine show main:src/round.txt"); got != "half even" {
		t.Errorf("landed %q", got)
	}
}
