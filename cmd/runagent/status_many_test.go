package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestStatusOfOneAmongMany(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l := historyLead(t, 60)
	l.acceptTrivial("new")
	l.acceptTrivial("other")
	next := func() string { return l.Run("status", "new").Get("contract.step.reason.next").String() }
	l.Holds(next(), "runagent launch")
	saved := filepath.Join(l.Work, "research/campaign/runtime/runs.v1.json")
	_, err := os.Stat(saved)
	l.Check(err)

	// What was saved hides no later run, and a file that is damaged hides nothing.
	l.Write("broke.sh", `echo '{"type":"error","message":"No credit.","exhausted":true}'; exit 1`)
	l.Sh(`sed -i "/^  worker:/s|command: \[[^]]*\]|command: [sh, $1]|" campaign/campaign.yaml`, l.Work+"/broke.sh")
	l.Holds(l.Try("launch", "--role", "worker", "--contract", "other").Raw, "No credit.")
	l.Holds(next(), "runagent logs other.r1")
	l.Check(os.Truncate(saved, 100))
	l.Holds(next(), "runagent logs other.r1")
	l.Holds(l.Run("status", "new").Raw, "No credit.") // This is from the file that has replaced it.
}
