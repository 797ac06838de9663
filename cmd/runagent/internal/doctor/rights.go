package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/launch"
)

// gateRights notes the rights that the gate lacks, and without which it still reviews.
// What keeps it from reviewing at all has been reported before.
func (e *exam) gateRights(ctx context.Context, c *campaign.Campaign) {
	gate, err := account.Gate(c)
	if err != nil {
		return
	}
	for _, repo := range slices.Sorted(maps.Keys(c.Config.Forge.Repos)) {
		for _, wanted := range []struct {
			right forge.Right
			what  string
		}{
			{forge.WriteStatuses, "set the status " + forge.ReviewStatus},
			{forge.ReadChecks, "read CI's checks"},
			{forge.ReadReactions, "read reactions, by which it waits for other reviewing bots"},
		} {
			may, err := gate.May(ctx, repo, wanted.right)
			note := launch.Finding{Subject: "the gate's rights in " + repo, Note: true}
			switch {
			case err != nil:
				note.Detail = fmt.Sprintf("not checked: whether it may %s: %s", wanted.what, gate.Scrub(err.Error()))
			case may.Lacks != "":
				note.Detail = fmt.Sprintf("it may not %s: %s", wanted.what, may.Lacks)
			case may.Unproved != "":
				note.Detail = fmt.Sprintf("not checked: whether it may %s. %s", wanted.what, may.Unproved)
			default:
				continue
			}
			if e.report(note); err != nil {
				break // The other questions would fail the same way.
			}
		}
	}
}

func (e *exam) builder(ctx context.Context, c *campaign.Campaign) {
	notes, err := offer.Check(ctx, c)
	e.probe("builder", c.Config.Forge.Builder.Login+" may push", err)
	for _, note := range notes {
		e.report(launch.Finding{Subject: "the builder's rights", Note: true, Detail: note})
	}
}
