package promotion

import (
	"context"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/schema"
)

// Condition is one thing that a promotion needs. One that is not met and has no reasons was not
// tested, because the gate stopped before it.
type Condition struct {
	Text    string
	Met     bool
	Reasons []schema.Reason
}

// Checklist puts an open contract through the gate as it is now, and compares it with the tips.
// It takes no lock, writes nothing and runs no check.
func Checklist(ctx context.Context, c *campaign.Campaign, req Request) ([]Condition, error) {
	s, err := c.State(req.Contract)
	if err != nil {
		return nil, err
	}
	facts, _ := (&promoter{Request: req, c: c, s: s, preview: true}).survey(ctx)
	evaluation, err := facts.evaluate()
	if err != nil {
		return nil, err
	}
	var list []Condition
	for _, condition := range evaluation.Checklist() {
		list = append(list, Condition{Text: condition.Name.String(), Met: condition.Met, Reasons: condition.Reasons})
	}
	return list, nil
}
