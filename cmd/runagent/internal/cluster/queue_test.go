package cluster

import (
	"fmt"
	"testing"
)

// Three contracts are checked at once, on machines. The second fails on the first, and alone pays for it.
func TestMachinesCheckAhead(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 0)
	w.Write("out/worker.sh", `if [ $C = b ] && [ -e src/a ]; then echo mended; else echo new; fi > src/$C; runagent checkpoint --summary Done.`)
	w.Write("out/check.sh", fmt.Sprintf(`OUT=%s/out; [ -e $OUT/queued ] || exit 0
		: > "$OUT/sees-$(ls src | tr -d '\n')"; until [ -e $OUT/go ]; do sleep 0.1; done
		[ "$(cat src/a src/b | grep -c new)" != 2 ]`, w.Work))
	w.Write("lead/engine/src/0", "")
	w.Sh(`git -C ../engine add -A; git -C ../engine commit -qm Source
		for id in a b c; do
			echo "{id: $id, goal: Add., write: {engine: [src]}, criteria: [{id: c, text: It works., repo: engine, run: sh $1/out/check.sh}]}" > ../$id.yaml
			runagent contract submit ../$id.yaml; runagent contract accept $id
			runagent launch --role worker --contract $id; runagent check $id; runagent launch --role reviewer --contract $id
		done
		git -C ../engine mv src/0 src/1; git -C ../engine commit -qm Move; : > $1/out/queued`, w.Work)
	w.startTemporal()
	w.join(2, "m1", "m2")
	drive := w.drive("--jobs", "4")
	w.Eventually("all three are checked at once", func() bool { return w.exists("out/sees-1a") && w.exists("out/sees-1ab") && w.exists("out/sees-1abc") })
	w.Write("out/go", "")
	w.exits(drive, 0)
	if got := w.Sh(`git -C ../engine log -3 --reverse --format=%s | cut -c1 | xargs`); got != "a c b" || !w.exists("out/sees-1ac") {
		t.Errorf("they landed in the order %s", got)
	}
	if got := w.Run("status").Get("contracts.#.runs.#").Raw; got != "[2,4,2]" {
		t.Errorf("the contracts took %s runs", got)
	}
	w.Run("verify-evidence")
}
