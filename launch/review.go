package launch

import (
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/core/findings"
	"github.com/runagent/runagent/internal/core/pointers"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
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

// findings sets what reviewers said of single lines beside the code as it is now. Those of an objection
// that a person has overruled are for the next review alone.
func (l *launcher) findings(ctx context.Context) (notes []roles.Note) {
	if l.snap == nil {
		return nil
	}
	var verdicts []state.Verdict
	for _, w := range state.Evaluate(state.Facts{State: l.s, Config: l.c.Config, Disk: l.snap}).Verdicts {
		if w.Counts || !w.Answered || l.start.Scope != roles.Write {
			verdicts = append(verdicts, w.Verdict)
		}
	}
	followed, leftOut := findings.Follow(ctx, l.work(), verdicts)
	for _, f := range followed {
		notes = append(notes, roles.Note{Title: f.Title(), Text: f.String()})
	}
	if leftOut > 0 {
		notes = append(notes, roles.Note{Title: "older findings", Text: fmt.Sprintf("%d are not shown. `runagent status` lists them.", leftOut)})
	}
	return notes
}
