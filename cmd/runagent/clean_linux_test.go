//go:build amd64 || arm64

package main

import (
	"path/filepath"
	"strings"
	"testing"
)

// TestCleanCrashes kills clean, and fills its disk, at each step. Unless CI is set, it kills at every
// third step of the saving and at each one of the removal.
func TestCleanCrashes(t *testing.T) {
	onlyInCI(t)
	t.Parallel()
	l, snapshot := newLead(t), filepath.Join(t.TempDir(), "snapshot")
	l.Env = append(l.Env, "TMPDIR="+filepath.Join(l.Work, "out"))
	l.wrapGit()
	folder := l.cancelledFolder()
	l.Sh(`cd "$1/candidate"; git -C engine commit -qam 'By hand'; echo new > engine/src/new.txt; echo why > research/why.md
		cp -a "$2" "$3"`, folder, l.Work, snapshot)
	const outcome = `for r in . ../engine; do
		git -C $r for-each-ref --format='%(refname) %(tree)' refs/runagent; git -C $r log --format=%s refs/runagent/cleaned/fix
		git -C $r worktree list | wc -l; ls $r/.git; done; test ! -e "$1"`
	var whole interception
	l.intercept(&whole, "clean")
	want := l.Sh(outcome, folder)
	if whole.exit != 0 || len(whole.steps) < 20 || !strings.Contains(want, "By hand") {
		t.Fatalf("exit %d after %q, leaving\n%s", whole.exit, whole.steps, want)
	}
	removing, cases := false, 0
	for i, step := range whole.steps {
		removing = removing || strings.HasPrefix(step, "rename "+folder)
		for _, mishap := range []mishap{killed, fullOnce} {
			cases++
			l.Sh(`cd /; rm -rf "$1"; cp -a "$2" "$1"`, l.Work, snapshot)
			in := interception{mishap: mishap, at: i + 1}
			if l.intercept(&in, "clean"); mishap == killed && in.exit != -1 {
				t.Fatalf("it was not killed at %s: %s", step, &in.stdout)
			}
			if !removing && in.exit != 0 {
				l.Sh(`cd "$1"; ls candidate/engine/src/new.txt candidate/research/why.md scratch roles`, folder)
			}
			// Deleting a file is no step, so this does what a kill in the middle of that would leave.
			l.Sh(`rm -rf "$1"/candidate/.removing-*/src "$1"/candidate/.removing-*/why.md`, folder)
			if again := l.Run("clean"); in.exit != 0 && again.Get("contracts.0.saved.#").Int() != 2 {
				t.Errorf("%s at %s: the refs are not reported: %s", mishap, step, again)
			}
			if got := l.Sh(outcome, folder); got != want {
				t.Errorf("%s at %s: it ended with\n%s\nand not with\n%s", mishap, step, got, want)
			}
		}
	}
	if t.Logf("%d steps, %d cases", len(whole.steps), cases); !removing {
		t.Errorf("no step removed a worktree: %q", whole.steps)
	}
}
