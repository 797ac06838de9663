package candidate

import (
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
)

// Advance carries an identity to a new snapshot. Violations end in the files that an author with
// authority has rewritten. Conflicts end only when repaired is set, and their markers are gone.
func Advance(id state.Identity, ref state.SourceRef, snap *state.Snapshot, rewritten []evidence.Path, repaired bool) state.Identity {
	slices.Sort(rewritten)
	id.Source = ref
	id.ByHand = state.MarksLeft(id.ByHand, snap.Source)
	id.Violations = slices.DeleteFunc(state.MarksLeft(id.Violations, snap.Source), func(m state.Mark) bool {
		_, found := slices.BinarySearch(rewritten, m.File)
		return found
	})
	id.Conflicts = slices.DeleteFunc(slices.Clone(id.Conflicts), func(file evidence.Path) bool {
		return repaired && !hasConflictMarkers(snap, file)
	})
	return id
}

// Adopt is the identity after a person has answered for the snapshot: what differs from the
// last record is their own work. Its marks are few enough for a record.
func Adopt(c *site.Site, s *state.State, by state.Caller, ref state.SourceRef, snap *state.Snapshot, repaired bool) (state.Identity, error) {
	s = Unfolded(c, s)
	edited, err := Differences(c, s.Identity.Source, snap)
	if err != nil {
		return state.Identity{}, err
	}
	before, err := c.Source(s.Identity.Source)
	if err != nil {
		return state.Identity{}, err
	}
	// What a read-decide run left behind was never recorded, yet is not the person's work.
	type version struct {
		file  evidence.Path
		state string
	}
	leftByRun := map[version]bool{}
	for _, mark := range s.Identity.Violations {
		leftByRun[version{mark.File, mark.After}] = true
	}
	edited = slices.DeleteFunc(edited, func(file evidence.Path) bool {
		now, _ := snap.Source.Change(file)
		return leftByRun[version{file, now}]
	})
	id := Advance(s.Identity, ref, snap, edited, repaired)
	id.ByHand = append(id.ByHand, state.MarksFor(edited, by, before, snap.Source)...)
	return Folded(c, id, snap.Source)
}
