package promotion

import (
	"context"
	"fmt"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/versions"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// DiffRun shows what one run changed in its candidate, or has changed so far. Where a file's content
// was not kept, it is among the files, and a line at the end of the patch says so.
func DiffRun(ctx context.Context, c *campaign.Campaign, id string) (*Difference, error) {
	s, err := c.State(campaign.ContractOf(id))
	if err != nil {
		return nil, err
	}
	d := &differ{}
	run, trace := s.Run(id), state.TraceOf(s, id)
	var after evidence.Source
	switch {
	case run == nil:
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status", "there is no run %q: status lists a contract's runs", id))
	case run.Outcome == campaign.Running && run.Scope == roles.Write:
		var snap *campaign.Snapshot
		if snap, err = c.Observe(ctx, s, false); err == nil {
			versions.Keep(site.Of(c), s, snap)
			after = snap.Source
		}
	case !run.Changed:
		return d.difference(), nil
	case trace.Left.Object == "":
		return nil, schema.Refuse(schema.Because(schema.SourceChanged, campaign.Command("runagent", "logs", id),
			"files changed during run %s, but it had no authority to change any, or left them unreadable, so they were not recorded", id))
	default:
		after, err = c.Source(trace.Left)
	}
	if err != nil {
		return nil, err
	}
	before, err := c.Source(run.From)
	if err != nil {
		return nil, err
	}
	apart, err := d.comparer(ctx, c, s).Between(ctx, trace.Baselines, before, after)
	if err != nil {
		return nil, fmt.Errorf("show what run %s changed: %w", id, err)
	}
	diff := d.difference()
	for _, file := range apart.Unkept {
		diff.Patch += fmt.Sprintf("[%q changed too, but its content was not kept]\n", file)
	}
	return diff, nil
}
