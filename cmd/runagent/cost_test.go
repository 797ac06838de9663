package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/runagent/runagent/internal/mockmodel"
)

func TestLiveCosts(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	runScripts(t, "testdata/cost")
}

func TestRealOpenCodeDoesNotSleepThroughALimit(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newRealLead(t, openCode)
	if l == nil {
		return
	}
	l.idle("fix")
	model := l.addRole("real", "worker",
		mockmodel.Step{Status: 529, Headers: map[string]string{"Retry-After": "1"}}, l.checkpoint(),
		mockmodel.Step{Status: 429, Headers: map[string]string{"Retry-After": "7200"}})
	l.Sh(`echo 'prices: {m1: {input: 1000, output: 5000}}' >> campaign/campaign.yaml`)
	before := time.Now()
	run := l.Try("launch", "--role", "real", "--contract", "fix").Get("run")
	if !run.Get("rate_limited").Bool() || run.Get("unavailable").Bool() || run.Get("retry_at").Time().Before(before.Add(2*time.Hour)) ||
		run.Get("reasons.0.code").String() != "agent-error" || run.Get("cost_usd").Float() != 0.2 || len(model.Requests()) != 3 {
		t.Errorf("after %d requests, run = %s", len(model.Requests()), run)
	}
}

func TestRealOpenCodeParksWithoutTheGateway(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	d := openCode
	d.role = func(s *mockmodel.Server) string {
		return strings.Replace(openCode.role(s), "env: [", "env: [HTTPS_PROXY, ", 1)
	}
	l := newRealLead(t, d)
	if l == nil {
		return
	}
	l.idle("fix")
	model := l.addRole("real", "worker",
		mockmodel.Step{Status: 529, Headers: map[string]string{"Retry-After": "1"}}, l.shell("true"),
		mockmodel.Step{Status: 429, Message: "Rate limit reached.", Headers: map[string]string{"Retry-After": "7200"}})
	l.Env = append(l.Env, "HTTPS_PROXY="+model.URL) // It rules the gateway out, and the mock's address is no https.
	run := l.Try("launch", "--role", "real", "--contract", "fix").Get("run")
	if !run.Get("rate_limited").Bool() || run.Get("retry_at").Exists() || !strings.Contains(run.Get("reasons.0.message").String(), "Rate limit reached") {
		t.Errorf("after %d requests, run = %s", len(model.Requests()), run)
	}
}

func TestRealClaudeShowsItsCostAsItGoes(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newRealLead(t, claude)
	if l == nil {
		return
	}
	l.idle("fix")
	overloaded := l.addRole("down", "worker", mockmodel.Step{Status: 529, Message: "Overloaded"})
	model := l.addRole("real", "worker", l.shell("true"), l.spendingStep())
	l.Sh(`echo 'budget_usd: 5' >> campaign/campaign.yaml`)
	said := l.Try("launch", "--role", "down", "--contract", "fix").Get("run.reasons.0.message").String()
	if !strings.Contains(said, strings.TrimPrefix(overloaded.URL, "http://")) {
		t.Errorf("the error does not name the provider at %s: %s", overloaded.URL, said)
	}
	l.Sh(`runagent launch --role real --contract fix >/dev/null 2>&1 &
		until test -e campaign/runtime/cost/fix.r2; do kill -0 $! || exit 1; sleep 0.1; done
		kill -KILL $!; wait $! || true`)
	run := l.Run("status", "fix").Get("contract.runs.1")
	const oneAnswer = (3*mockmodel.TokensIn + 15*mockmodel.TokensOut) / 1e6
	if run.Get("reasons.0.code").String() != "abandoned" || math.Abs(run.Get("cost_usd").Float()-oneAnswer) > 1e-9 || run.Get("cost_estimated").Bool() {
		t.Errorf("run = %s", run)
	}
	// One answer is spent. The transcript is an answer behind, so it shows six of the eight that follow.
	l.spendTogether(model, 6.5*oneAnswer)
}

// spendingStep takes a run through four answers, and then gives the others time to catch up. On the contract "fix" it only waits.
func (l *realLead) spendingStep() mockmodel.Step {
	return l.shell(fmt.Sprintf(`f=%s/out/$RUNAGENT_RUN; echo >> $f; test $RUNAGENT_CONTRACT != fix -a $(wc -l < $f) -lt 4 || sleep 60`, l.Work))
}

// spendTogether launches the role "real" on two contracts at once. The budget leaves each of them enough
// for four answers, but not both. They may take one more, which was in flight.
func (l *realLead) spendTogether(model *mockmodel.Server, budget float64) {
	l.Sh(`sed -i "s/^budget_usd: .*/budget_usd: $1/" campaign/campaign.yaml`, fmt.Sprintf("%.6f", budget))
	l.idle("a")
	l.idle("b")
	before := len(model.Requests())
	l.Sh(`for id in a b; do runagent launch --role real --contract $id >/dev/null 2>&1 & done; wait`)
	answers := len(slices.DeleteFunc(model.Requests()[before:], func(r mockmodel.Request) bool { return r.Step < 0 }))
	a, b := l.is("a", "runs.0.reasons.0.code", "budget-spent"), l.is("b", "runs.0.reasons.0.code", "budget-spent")
	l.Holds(a.Get("runs").Raw+b.Get("runs").Raw, "the runs together passed the campaign's budget_usd")
	if answers > 9 {
		l.Errorf("the two runs took %d answers", answers)
	}
}

func TestRealCodexKeepsToABudgetByPrices(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newRealLead(t, codex)
	if l == nil {
		return
	}
	l.idle("fix")
	model := l.addRole("real", "worker", l.shell("true"), l.shell("true"), l.spendingStep())
	l.Sh(`printf '%s\n' 'budget_usd: 0.5' 'prices: {mock/m1: {input: 1000, output: 5000}}' >> campaign/campaign.yaml`)
	run := l.Try("launch", "--role", "real", "--contract", "fix").Get("run")
	if run.Get("reasons.0.code").String() != "budget-spent" || math.Abs(run.Get("cost_usd").Float()-0.6) > 1e-9 ||
		!run.Get("cost_estimated").Bool() || run.Get("tokens.output").Int() != 3*mockmodel.TokensOut || run.Get("observed_model").String() != "m1" {
		t.Errorf("run = %s", run)
	}
	if status := l.Sh("runagent status fix"); !strings.Contains(status, "$0.6000 (estimated)") {
		t.Errorf("status shows no estimate:\n%s", status)
	}
	l.spendTogether(model, 0.6+7.5*0.2)
}

func TestBudgetWarnsOfIntegratedWork(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := newLead(t)
	l.acceptFix()
	l.Holds(l.Run("budget", "40").Get("notes").Raw, "campaign/campaign.yaml", "!integrated")
	l.Sh("echo half even > ../engine/src/round.txt; runagent checkpoint fix --integrated --summary Done.")
	l.Holds(l.Run("budget", "50").Get("notes").Raw, "fix is integrated work")
}
