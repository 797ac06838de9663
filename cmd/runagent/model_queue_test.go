package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// Each contract changes a file of its own in both repositories, and a line of a shared one. q1 and
// q2 pass alone and fail together; q3 and q4 want the same line. A worker mends what it finds.
const (
	queueModelEdit = `mkdir -p ../research/notes; echo $N > ../research/notes/q$N
		if [ $N -le 2 ] && [ ! -e src/q$((3 - N)) ]; then echo clash; else echo fine; fi > src/q$N
		sed -i -E '/^(<<<<<<<|=======|>>>>>>>)/d' src/shared.txt
		sed -i "s/^line $((N == 4 ? 3 : N))0$/work $N/" src/shared.txt`
	queueModelCheck = `. "$OUT/../agents/witness.sh"; cd ..; saw=$(look); sleep 0.1
		[ "$(cat engine/src/q* | grep -c clash)" -lt 2 ]; testify passed`
)

// TestQueueLandsOnlyCheckedTrees kills drive, commits on the target and promotes by hand at seeded
// moments. It then holds every commit to what the checks and reviewers wrote down themselves.
func TestQueueLandsOnlyCheckedTrees(t *testing.T) {
	t.Parallel()
	for seed := range sized(1, 6) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			n, merge := sized(4, 8), []string{"lines", "files"}[seed%2]
			w := &world{lead: queueOf(t, n, "merge: "+merge, queueModelEdit, queueModelCheck)}
			w.Write("agents/witness.sh", fmt.Sprintf("OUT='%s/out'\n%s", w.Work, witnessScript))
			w.Write("agents/reviewer.sh", `. "$WORK/agents/witness.sh"; cd ..; saw=$(look); testify approved
				runagent verdict approve --reason Good.; `+checkpointLine)
			commits := w.driveDisturbed(rand.New(rand.NewPCG(uint64(seed), 15)), n)
			w.auditQueue(n, merge)
			if kept := w.Sh("git -C ../engine log --format=%s | grep -c ^Person || true"); kept != fmt.Sprint(commits) {
				t.Errorf("%s of the person's %d commits are on the branch", kept, commits)
			}
			w.Run("verify-evidence")
		})
	}
}

// driveDisturbed drives until all has landed, and returns how many commits the person made. The
// pauses grow, so that a slow machine gets there too.
func (w *world) driveDisturbed(random *rand.Rand, n int) (commits int) {
	for round := 0; ; round++ {
		drive := w.Command("runagent", "drive", "--jobs", "8")
		var output strings.Builder
		drive.Stderr = &output
		w.Check(drive.Start())
		ended := make(chan error, 1)
		go func() { ended <- drive.Wait() }()
		for killed := false; !killed; round++ {
			select {
			case err := <-ended:
				if err != nil {
					w.Fatalf("drive: %v\n%s", err, &output)
				}
				w.Logf("%d disturbances, of which %d were commits", round, commits)
				return commits
			case <-time.After(time.Duration(100+random.IntN(600+150*round)) * time.Millisecond):
			}
			switch random.IntN(4) {
			case 0: // git itself lets a commit and a merge in one checkout spoil each other, so this waits for a landing to end.
				commits++
				w.Sh(`echo $1 >> ../engine/README.md
					until flock campaign/runtime/lock git -C ../engine commit -qm "Person $1" README.md; do sleep 0.1; done`, fmt.Sprint(commits))
			case 1:
				w.Try("promote", fmt.Sprint("q", 1+random.IntN(n)))
			default:
				killed = true
				_ = drive.Process.Kill() // It may have ended by itself.
				w.Logf("killed: %v", <-ended)
			}
		}
	}
}

// auditQueue wants each contract landed once in each repository, on a tree that a check passed, with
// files that a reviewer saw. Only the shared file may differ from those, and only under `merge: lines`.
func (w *world) auditQueue(n int, merge string) {
	passed, approved := w.testimony("passed"), w.testimony("approved")
	for _, repo := range modelRepos {
		filesOf := func(commit string) tree {
			files := tree{}
			for line := range strings.Lines(w.Sh(`git -C "../$1" ls-tree -r "$2"`, repo, commit)) {
				files[repo+"/"+strings.Fields(line)[3]] = strings.Fields(line)[2]
			}
			return files
		}
		commits := strings.Fields(w.Sh(`git -C "../$1" log --format=%H --grep ^Runagent-Contract:`, repo))
		if len(commits) != n {
			w.Errorf("%d contracts made %d commits in %s", n, len(commits), repo)
		}
		for _, commit := range commits {
			files := filesOf(commit)
			if !slices.ContainsFunc(passed, func(saw tree) bool { return saw.in(repo).equal(files) }) {
				w.Errorf("no check passed the tree of %s in %s", commit, repo)
			}
			for file, hash := range files.since(filesOf(commit + "^")) {
				seen := slices.ContainsFunc(approved, func(saw tree) bool { return saw[file] == hash })
				if !seen && (merge != "lines" || file != "engine/src/shared.txt") {
					w.Errorf("nobody approved %s of %s", file, commit)
				}
			}
		}
	}
	if got := w.Sh(`cd ../engine; cat src/q* | grep -c clash; grep -c ^work src/shared.txt; git status --porcelain`); got != fmt.Sprint("1\n", n) {
		w.Errorf("want one of the two that clash, and every contract's line: %q", got)
	}
	for _, contract := range w.Run("status").Get("contracts").Array()[4:] {
		if workers := contract.Get(`runs.#(outcome=="complete")#|#(role=="worker")#|#`).Int(); workers != 1 {
			w.Errorf("%s, which meets no other, took %d workers", contract.Get("id"), workers)
		}
	}
}
