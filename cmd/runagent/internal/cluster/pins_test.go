package cluster

import "testing"

// The first run moves a pin, which cannot come back, so it fails. The second does the work.
func TestPinsOnAMachine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, 1)
	w.Sh(`cd ../engine; git init -q src/full; echo lib > src/full/lib.txt; git -C src/full add .; git -C src/full commit -qm Lib
		mkdir src/bare; git rev-parse HEAD > bare.id; git update-index --add --cacheinfo 160000,$(cat bare.id),src/bare
		git add .; git commit -qm Submodules`)
	w.Write("out/worker.sh", `echo new > src/c00.txt
		[ $RUNAGENT_RUN != c00.r1 ] || git -C src/bare init -q
		[ $RUNAGENT_RUN != c00.r1 ] || git -C src/bare -c user.name=A -c user.email=a@example.invalid commit -qm A --allow-empty
		runagent checkpoint --summary Done.`)
	w.Write("amended.yaml", `{id: c00, goal: Add a file., write: {engine: [src]},
  criteria: [{id: c, text: It holds., run: 'git rev-parse HEAD:src/bare | cmp - bare.id && cat src/full/lib.txt'}]}`)
	w.Run("contract", "amend", w.Work+"/amended.yaml")
	w.startTemporal()
	w.join(1, "m1")
	w.exits(w.drive(), 0)
	w.Holds(w.Try("status", "c00").Get("contract.runs.0").Raw, `"outcome":"failed"`, "engine/src/bare")
	w.Holds(w.Sh("git -C ../engine diff --name-only main~1 main"), "src/c00.txt", "!src/bare")
}
