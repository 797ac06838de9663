package state

import (
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/runagent/runagent/evidence"
)

func sourceWith(changes ...evidence.Change) evidence.Source {
	changes = slices.SortedFunc(slices.Values(changes), func(a, b evidence.Change) int { return cmp.Compare(a.Path, b.Path) })
	return evidence.Source{Repos: []evidence.Tree{{Name: "app", Changes: changes}}}
}

func TestFoldedMarksStandUntilUndone(t *testing.T) {
	work := evidence.Change{Path: "src/main.c", State: "file:work"}
	spoiled := []evidence.Change{{Path: work.Path, State: "file:spoiled"}}
	for i := range 2000 {
		spoiled = append(spoiled, evidence.Change{Path: evidence.Path(fmt.Sprintf("src/%d.o", i)), State: "file:stray"})
	}
	for i := range 30 { // More than are named.
		spoiled = append(spoiled, evidence.Change{Path: evidence.Path(fmt.Sprintf("%d.log", i)), State: "file:stray"})
	}
	after := sourceWith(spoiled...)
	marks := MarksFor(after.Changed(), Caller{Run: "fix.r2"}, sourceWith(work), after)
	if len(marks) > 21 {
		t.Fatalf("%d marks", len(marks))
	}
	for _, left := range append(spoiled[len(spoiled)-31:], spoiled[1]) {
		if len(MarksLeft(marks, sourceWith(work, left))) == 0 {
			t.Errorf("no mark stands for %s", left.Path)
		}
	}
	if len(MarksLeft(marks, sourceWith(spoiled[0]))) == 0 {
		t.Error("no mark stands for the spoiled work")
	}
	for _, undone := range []evidence.Source{sourceWith(work), sourceWith()} {
		if left := MarksLeft(marks, undone); len(left) > 0 {
			t.Errorf("%v stand, though all is undone", left)
		}
	}
}
