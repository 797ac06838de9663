package main

import (
	"fmt"
	"strings"
	"testing"
)

func TestDriveThroughAnOutage(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	runScripts(t, "testdata/outage")
}

// turnedAway is an agent's script that meets its provider's trouble.
func turnedAway(fields string) string {
	return fmt.Sprintf(`echo '{"type":"error","message":"Not now.",%s}'; exit 1`, fields)
}

const downForGood = `"unavailable":true,"retry_at":"2999-01-01T00:00:00Z"`

func TestParkedJudgeIsNotAskedAgain(t *testing.T) {
	onlyInCI(t)
	onGitHubWithClone(t, func(g *gate) {
		first, second := g.open(nil), g.open(nil)
		g.Write("out/judge.sh", turnedAway(downForGood))
		g.review(first, "wait by judge")
		for range 4 {
			g.Holds(g.Try("review", "sync").Get("reviews.#.reason").Raw, "provider is unavailable")
		}
		g.wantPilots(1)
		g.stands(first)
		g.stands(second)

		// A person's own command is never held back, and one that is served ends the outage.
		g.Write("out/judge.sh", turnedAway(`"exhausted":true`))
		g.Holds(g.review(first, "wait by judge").Raw, "tops its account up", "!Not now.")
		g.Write("out/judge.sh", "runagent verdict approve --reason Fine.")
		g.review(first, approved)
		g.Run("review", "sync")
		g.stands(second, second.head)
	})
}

func TestWatchWaitsForAParkedRole(t *testing.T) {
	onlyInCI(t)
	onGitHubWithClone(t, func(g *gate) {
		g.Write("out/reviewer.sh", turnedAway(downForGood))
		ids := []string{g.watched(g.open(nil).Ref), g.watched(g.open(nil).Ref)}
		g.refuses("watch --once", "Not now.")
		status := g.Run("watch", "--once")
		if runs := status.Get("contracts.#.runs|@flatten|#.id").Raw; strings.Count(runs, ".r") != 1 {
			g.Errorf("the runs are %s", runs)
		}
		g.Write("out/reviewer.sh", approving)
		g.Run("launch", "--role", "reviewer", "--contract", ids[0])
		g.Run("watch", "--once")
		g.is(ids[1], "verdict.verdict", "approve")

		g.watchLabel()
		g.edit("1a max_attempts: 1")
		g.withRole("pilot", turnedAway(downForGood))
		issue := g.labelledIssue("dev", "One", "")
		g.labelledIssue("dev", "Two", "")
		g.refuses("watch --once", "Not now.")
		g.Holds(g.Run("watch", "--once").Raw, "!issue-engine")
		g.wantPilots(1)
		g.Write("out/pilot.sh", proposing)
		g.Run("contract", "from-issue", issue.String())
		g.Run("watch", "--once")
		g.is("by-r3", "state", "proposed")
	})
}
