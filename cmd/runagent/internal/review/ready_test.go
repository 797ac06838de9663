package review

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/monitor"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

func TestJudgeOnALostMachineIsTriedAgain(t *testing.T) {
	for code, want := range map[schema.Code]Result{schema.Abandoned: Error, schema.Timeout: Error, schema.AgentUnfinished: Escalated} {
		run := &campaign.Run{RunResult: campaign.RunResult{Outcome: campaign.Incomplete, Reasons: []schema.Reason{{Code: code}}}}
		if result, _ := ruling(run, nil); result != want || (outage(run, nil) != nil) != (want == Error) {
			t.Errorf("%s gives %s, and the outage %v", code, result, outage(run, nil))
		}
	}
}

func TestFailedLookKeepsTheServerFromBeingReady(t *testing.T) {
	e, m := &Engine{assessor: &assessor{}}, monitor.New("test", strings.TrimSpace)
	e.account.Scrub = strings.TrimSpace
	r, ref, failure := newReadiness(e, m), forge.Ref{Repo: "team/app", Number: 1}, errors.New("cannot dismiss")
	look := func(err error) func() { return func() { r.looked(ref, err) } }
	sync := func() { r.synced(1, nil) }
	for i, step := range []struct {
		do    func()
		ready bool
	}{
		{func() {}, false}, {sync, true}, {look(forge.ErrNotFound), true},
		{look(failure), false}, {sync, false}, {look(nil), true},
		{look(failure), false}, {sync, false}, {sync, true},
	} {
		step.do()
		answer := httptest.NewRecorder()
		m.Routes().ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/ready", nil))
		if (answer.Code == http.StatusOK) != step.ready {
			t.Errorf("after step %d: %d %s", i, answer.Code, answer.Body)
		}
	}
}
