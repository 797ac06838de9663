package cluster

import (
	"os"
	"testing"

	"github.com/runagent/runagent/cmd/runagent/internal/browsertest"
)

func TestBoardShowsWorkOnAMachine(t *testing.T) {
	if os.Getenv("CI") == "" {
		t.Skip("it runs with the variable CI set")
	}
	t.Parallel()
	w := newWorld(t, 0)
	b := browsertest.New(t)
	w.Write("out/worker.sh", `echo "working on $MACHINE"; until [ -e "$OUT/end-run" ]; do sleep 0.1; done
		echo new > new.txt; runagent checkpoint --summary Done.`)
	w.Write("far.yaml", `{id: far, goal: Work elsewhere., write: {engine: [new.txt]}, criteria: [{id: made, text: It is made., repo: engine,
  run: 'test -e new.txt || exit 1; echo "found $(cat new.txt)"; until [ -e `+w.Work+`/out/end-check ]; do sleep 0.1; done; echo ended'}]}`)
	w.Run("contract", "submit", w.Work+"/far.yaml")
	w.Run("contract", "accept", "far")
	w.startTemporal()
	url, _ := w.Board("127.0.0.1:0")
	b.Go(url)
	drive := w.drive()
	b.Shows("#needs", "far", "no machine has joined", "runagent cluster invite")
	b.Photograph("no-machine", 1280, 900)

	w.join(1, "m1")
	b.Shows("#graph .node.working", "worker is working")
	b.Shows("#needs", "Nothing needs a person")
	b.Shows("#timeline rect.running", "far.r1 (worker on m1)")
	b.Open("far")
	b.Shows(`#detail [data-key="far.r1"]`, "running on m1", "working on m1")
	b.Photograph("machine-run", 1280, 900)

	w.Write("out/end-run", "")
	b.Shows("#detail > header", "checking")
	b.Shows(`#detail [data-key="far.c1"]`, "checking", "found new")
	b.Photograph("machine-check", 1280, 900)

	w.Write("out/end-check", "")
	w.exits(drive, 0)
	b.Shows("#summary h1", "1 of 1 promoted")
	b.Shows(`#detail [data-key="far.c1"]`, "passed on m1")
	if log := w.Sh("cat campaign/runtime/logs/far.c1.log"); log != "found new\nended" {
		t.Errorf("the log is %q", log)
	}
	b.KeptTo(url)
}
