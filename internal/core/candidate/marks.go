package candidate

import (
	"encoding/json"
	"fmt"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
)

// FoldMarks makes marks few enough for a record, and stores those that each folder's mark stands for.
func FoldMarks(c *site.Site, marks []state.Mark, src evidence.Source) ([]state.Mark, error) {
	folded, members := state.FoldMarks(marks, src)
	for i, list := range members {
		data, err := json.Marshal(list)
		if err == nil {
			folded[i].List, err = c.Put(data)
		}
		if err != nil {
			return nil, fmt.Errorf("store the list of changed files in %s: %w", folded[i].File, err)
		}
	}
	return folded, nil
}

// Unfolded returns a copy of s in which violations are marked file by file again, so that each can
// end by itself. A folder whose list is lost keeps its mark.
func Unfolded(c *site.Site, s *state.State) *state.State {
	exact := *s
	exact.Identity.Violations = nil
	for _, mark := range s.Identity.Violations {
		exact.Identity.Violations = append(exact.Identity.Violations, membersOf(c, mark)...)
	}
	return &exact
}

func membersOf(c *site.Site, mark state.Mark) (members []state.Mark) {
	if mark.List != "" {
		if data, err := c.Object(mark.List); err == nil && json.Unmarshal(data, &members) == nil {
			return members
		}
	}
	return []state.Mark{mark}
}

// Folded returns an identity of the source whose marks are few enough for a record.
func Folded(c *site.Site, id state.Identity, src evidence.Source) (_ state.Identity, err error) {
	id.ByHand, _ = state.FoldMarks(id.ByHand, src)
	id.Violations, err = FoldMarks(c, id.Violations, src)
	return id, err
}
