package roles

import (
	"fmt"
	"testing"
)

func TestAuthority(t *testing.T) {
	const common = "checkpoint check raise read]"
	for kind, want := range map[Kind]string{
		Lead:      "write true, read-decide true, architecture true, needs false, [submit accept amend resolve " + common,
		Architect: "write true, read-decide true, architecture true, needs false, [submit resolve judge " + common,
		Resolver:  "read-decide true, read-decide true, architecture false, needs true, [resolve " + common,
		Worker:    "write true, read-decide false, architecture false, needs true, [" + common,
		Reviewer:  "read-decide true, read-decide false, architecture false, needs true, [judge " + common,
		Pilot:     "read-decide true, read-decide false, architecture false, needs false, [submit " + common,
		"":        "read-decide false, read-decide false, architecture false, needs true, []",
		"admin":   "read-decide false, read-decide false, architecture false, needs true, []",
	} {
		var actions []Action
		for _, a := range []Action{Submit, Accept, Amend, Cancel, Resolve, Judge, Checkpoint, Check, Raise, Read, "promote"} {
			if kind.May(a) {
				actions = append(actions, a)
			}
		}
		open, starts := kind.Scope(false)
		blocked, startsBlocked := kind.Scope(true)
		got := fmt.Sprintf("%s %t, %s %t, architecture %t, needs %t, %v", open, starts, blocked, startsBlocked, kind.WritesArchitecture(), kind.NeedsContract(), actions)
		if got != want {
			t.Errorf("%q:\n got %s\nwant %s", kind, got, want)
		}
	}
}
