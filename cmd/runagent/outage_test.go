package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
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
		g.edit("1a notify: cat >> ../out/notices")
		g.review(first, "wait by judge")
		for range 4 {
			g.Holds(g.Try("review", "sync").Get("reviews.#.reason").Raw, "provider is unavailable")
		}
		g.wantPilots(1)
		g.stands(first)
		g.stands(second)
		g.Holds(g.Sh("cat ../out/notices"), `"contract":""`, "the role judge found its provider unavailable", `"next":"runagent logs r1"`)

		// A person's own command is never held back, and one that is served ends the outage.
		g.Write("out/judge.sh", turnedAway(`"exhausted":true`))
		g.Holds(g.review(first, "wait by judge").Raw, "tops its account up", "!Not now.")
		g.Write("out/judge.sh", "runagent verdict approve --reason Fine.")
		g.review(first, approved)
		g.Run("review", "sync")
		g.stands(second, second.head)

		// The next outage is told of once more, by the program that meets it.
		g.Write("out/judge.sh", turnedAway(`"exhausted":true`))
		g.open(nil)
		g.Try("review", "sync")
		g.Try("review", "sync")
		if told := g.Sh(`grep -o 'the role judge [a-z]* [a-z]*' ../out/notices`); told != "the role judge found its\nthe role judge is stopped" {
			g.Errorf("notify heard of %q", told)
		}
	})
}

func TestWatchWaitsForAParkedRole(t *testing.T) {
	onlyInCI(t)
	onGitHubWithClone(t, func(g *gate) {
		g.Write("out/reviewer.sh", turnedAway(downForGood))
		g.edit("1a notify: cat >> ../out/notices")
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
		if told := g.Sh(`grep -o 'the role [a-z]*' ../out/notices`); told != "the role reviewer\nthe role pilot" {
			g.Errorf("notify heard of %q", told)
		}
		g.Write("out/pilot.sh", proposing)
		g.Run("contract", "from-issue", issue.String())
		g.Run("watch", "--once")
		g.is("by-r3", "state", "proposed")
	})
}

// plainACP is an agent that we do not know, with one id for all its sessions. It takes the steps in
// out/ROLE.steps, where ask makes a model call, and then ends its turn whatever came of them.
const plainACP = `
answer() { read -r _; n=$((n+1)); echo "{\"jsonrpc\":\"2.0\",\"id\":$n,\"result\":$1}"; }
ask() {
	local host=${OPENAI_BASE_URL#http://} body='{"model":"m1","messages":[],"tools":[{"type":"function"}]}'
	host=${host%/v1}
	exec 3<>/dev/tcp/${host/://}
	printf 'POST /v1/chat/completions HTTP/1.0\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s' "$OPENAI_API_KEY" ${#body} "$body" >&3
	cat <&3
}
answer '{"protocolVersion":1}'
answer '{"sessionId":"always"}'
read -r _
. "$(dirname "$0")/$RUNAGENT_ROLE.steps" >&2 </dev/null
echo '{"jsonrpc":"2.0","method":"session/update","params":{"update":{"sessionUpdate":"agent_message_chunk","content":{"text":"So much for that."}}}}'
echo '{"jsonrpc":"2.0","id":3,"result":{"stopReason":"end_turn"}}'
`

func TestUnknownACPAgentIsJudgedByFacts(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	var status atomic.Int32
	status.Store(http.StatusForbidden)
	snag := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "Snag.", int(status.Load())) })
	provider, corrected := httptest.NewServer(snag), httptest.NewServer(snag)
	defer provider.Close()
	defer corrected.Close()
	l.Env = append(l.Env, "OPENAI_API_KEY=made-up-key-7f3a9c", "OPENAI_BASE_URL="+provider.URL+"/v1")
	l.Write("out/acp.sh", plainACP)
	for role, kind := range map[string]string{"maker": "worker", "critic": "reviewer", "lost": "worker"} {
		l.Sh(`echo "  $1: {kind: $2, runner: acp, command: [bash, $(cd ../out; pwd)/acp.sh], env: [OPENAI_API_KEY, OPENAI_BASE_URL]}" >> campaign/campaign.yaml`, role, kind)
	}
	l.accept(`{"id": "fix", "goal": "Work.", "write": {"engine": ["src/**"]}, "criteria": [{"id": "c", "text": "It is."}]}`)
	engine := l.Run("rebase", "fix").Get("contract.worktrees.engine").String()
	launch := func(role, steps string) string {
		l.Write("out/"+role+".steps", steps)
		return l.Try("launch", "--role", role, "--contract", "fix").Get("run").Raw
	}
	const checkpoint = "runagent checkpoint --summary Done.\n"
	l.Holds(launch("maker", "touch "+engine+"/src/new\n"+checkpoint+"ask"), `"failed"`, "status 403: Snag.", "!unavailable", "!reported an error")
	l.Holds(launch("maker", "ask\n"+checkpoint), `"complete"`)
	l.Holds(launch("critic", "runagent verdict approve --reason Fine.\n"+checkpoint), `"complete"`)
	l.Holds(l.Run("status", "fix").Get("contract.step.action").String(), "promote")

	// status shows a provider's trouble while the run lasts, and then says each cause once.
	for id, role := range map[string]string{"old": "maker", "new": "lost"} {
		l.accept(fmt.Sprintf(`{"id": %q, "goal": "Work.", "roles": {"worker": %q}, "write": {"engine": ["src/**"]}, "criteria": [{"id": "c", "text": "It is."}]}`, id, role))
	}
	step := func(id string) string { return l.Run("status", id).Get("contract.step.reason.message").String() }
	status.Store(http.StatusPaymentRequired)
	launch("maker", "ask")
	l.Holds(step("old"), "the role maker is stopped, as its account's credit, quota or spend cap is used up (status 402: Snag.). No attempt")
	launch("maker", checkpoint)
	status.Store(529)
	l.Write("out/maker.steps", "ask\nsleep 600")
	l.Holds(l.Sh(`runagent launch --role maker --contract fix >/dev/null 2>&1 &
		until runagent status | grep failing; do kill -0 $! || exit 1; sleep 0.1; done
		runagent stop fix >/dev/null; wait`), "is working (its provider is failing: status 529: Snag.)")
	launch("maker", checkpoint)

	// An address that has served the role is down, or so it seems at first. One that never has is for a person to look at.
	provider.Close()
	address := provider.Listener.Addr().String()
	l.Holds(launch("maker", "ask"), `"unavailable"`, "!unreachable", "nothing answers at "+address+": connection refused")
	for range 6 { // The pause grows to minutes.
		launch("maker", "ask")
	}
	l.Holds(step("old"), "the role maker still gets no answer at "+address+" (if that address is wrong, correct it and start `runagent drive` again)")
	l.Holds(launch("lost", "ask"), `"unreachable"`)
	l.Holds(step("new"), "the role lost is stopped, as nothing has ever answered at "+address+". No attempt")

	// The advice works: a new drive does not wait out the pause.
	l.Run("contract", "cancel", "fix")
	l.Run("contract", "cancel", "new")
	status.Store(http.StatusPaymentRequired)
	l.Holds(l.Sh(`OPENAI_BASE_URL=$1 timeout 60 runagent drive 2>&1 || true`, corrected.URL+"/v1"), "old.r1 failed", "status 402")
}
