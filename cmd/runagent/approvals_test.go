package main

import (
	"testing"
)

func TestRequiredApprovals(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	runScripts(t, "testdata/approvals")
}

func TestAVerdictThroughMCPIsNeitherAPersonsNorARuns(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.accept(`{id: fix, goal: G., write: {engine: [src]}, criteria: [{id: c, text: T.}],
		reviewers: [reviewer], manual_approval: {engine: [src]}}`)
	l.Run("launch", "--role", "worker", "--contract", "fix")
	const approval = `{"contract": "fix", "verdict": "approve", "reason": "Fine."}`
	if got := l.callTool(l.connect("--role", "reviewer"), "verdict", approval); !got.Get("ok").Bool() {
		t.Fatal(got)
	}
	l.Holds(l.Try("promote", "fix").Get("reasons").Raw, "comes from no run", "through MCP is not a person's")
	const unguarded = `{"action": "amend", "contract": {"id": "fix", "goal": "G.", "write": {}, "criteria": [{"id": "c", "text": "T."}]}}`
	l.Holds(l.callTool(l.connect("--role", "lead"), "contract", unguarded).Get("reasons").Raw, "only a person may take")

	l.Run("verdict", "approve", "--contract", "fix", "--reason", "Read.")
	l.Run("drive")
	l.is("fix", "state", "promoted", "runs.#.role", `["worker","reviewer"]`)
}

func TestAnOfferWaitsForEveryApproval(t *testing.T) {
	fakeInCI.run(t, nil, func(g *gate) {
		g.edit("s/^manual_promotion: true/land: pull-request/")
		g.Write("out/judge.sh", approving)
		g.accept(`{id: fix, goal: G., write: {engine: [src]}, criteria: [{id: c, text: T.}],
			reviewers: [reviewer], manual_approval: {engine: [src]}}`)
		g.refuses("drive", "a person must approve")
		g.is("fix", "offer", "")
		g.Run("verdict", "approve", "--contract", "fix", "--reason", "Read.")
		g.drives(0, "waits for a merge")

		g.Sh(`echo "reviewers: [judge]" >> campaign/campaign.yaml`)
		g.mergedCommit(g.drives(1, "waits for a merge"), true)
		g.Run("review", "sync")
		g.is("fix", "state", "promoted", "runs.#.role", `["worker","reviewer","judge"]`)
		g.Holds(g.bundled(""), "by the reviewer reviewer, and by a person")
		g.recorded("record", "contracts/fix")
	})
}
