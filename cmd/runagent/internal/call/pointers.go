package call

import (
	"context"
	"fmt"

	"github.com/runagent/runagent/internal/core/edits"
	"github.com/runagent/runagent/internal/core/findings"
	"github.com/runagent/runagent/internal/core/pointers"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/schema"
)

// pointers gives what a reviewer's briefing would point at now, and what became of each finding. It writes nothing.
func (s Session) pointers(ctx context.Context, req Request) ([]pointers.Section, error) {
	c := s.Campaign
	contract, err := c.State(req.Contract)
	if err != nil {
		return nil, err
	}
	if contract.Promotion != nil {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, remedy.Command("runagent", "diff", contract.ID),
			"%s has landed, and --pointers is for work that is still to be judged", contract.ID))
	}
	snap, err := c.Observe(ctx, contract, req.Integrated)
	if err != nil {
		return nil, err
	}
	work := edits.Work{Site: site.Of(c), State: contract, Snap: snap}
	result, err := pointers.Find(ctx, work)
	if err != nil {
		return nil, err
	}
	sections := append([]pointers.Section{}, result.Sections()...)
	followed, leftOut := findings.Follow(ctx, work, contract.Verdicts)
	for _, f := range followed {
		sections = append(sections, pointers.Section{Title: "Finding " + f.Title(), Lines: edits.Lines(f.String())})
	}
	if leftOut > 0 {
		sections = append(sections, pointers.Section{Title: "Older findings", Lines: []string{fmt.Sprintf("(%d are not shown.)", leftOut)}})
	}
	return sections, nil
}
