package launch

import (
	"context"
	"strings"

	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/core/pointers"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/roles"
)

func (l *launcher) work() edits.Work { return edits.Work{Site: site.Of(l.c), State: l.s, Snap: l.snap} }

// pointers tells a run that may judge where to look first. They only help, so a fault in finding them stops no review.
func (l *launcher) pointers(ctx context.Context) (notes []roles.Note) {
	if l.snap == nil || !l.role.Kind.May(roles.Judge) {
		return nil
	}
	if l.start.Scope == roles.Write && len(l.snap.Source.Changed()) == 0 { // It is there to begin the work.
		return nil
	}
	result, err := pointers.Find(ctx, l.work())
	if err != nil {
		return []roles.Note{{Title: "The work could not be searched", Text: err.Error()}}
	}
	for _, section := range result.Sections() {
		notes = append(notes, roles.Note{Title: section.Title, Text: strings.Join(section.Lines, "\n")})
	}
	if notes == nil {
		return []roles.Note{{Title: "Lines", Text: "(none)"}}
	}
	return notes
}
