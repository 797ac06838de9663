package landed

import (
	"context"
	"maps"
	"slices"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// RequireDependencies refuses unless the work of every dependency is on the contract's own target branches now.
// It also refuses a try whose rival has won, as no amount of work lets that land.
func RequireDependencies(ctx context.Context, c *site.Site, s *state.State) error {
	var found schema.Findings
	found.Take(requireNoWinner(c, s))
	parts := map[string][]part{}
	for _, id := range s.Contract.DependsOn {
		promotion, gone, err := c.Ending(id)
		switch {
		case err != nil:
			found.Take(err)
		case gone:
			found.Add(schema.Because(schema.DependencyPending, dropCommand(s, id),
				"%s depends on %s, which was cancelled or closed: go on without it, or amend depends_on to name another", s.ID, id))
		case promotion == nil:
			found.Add(remedy.Wait(id).Because(schema.DependencyPending, "%s depends on %s, which is not promoted yet", s.ID, id))
		default:
			for _, p := range partsOf(c, id, promotion) {
				parts[p.Repo] = append(parts[p.Repo], p)
			}
		}
	}
	losses := map[string][]Loss{}
	for _, repo := range slices.Sorted(maps.Keys(parts)) {
		branch, tip, err := c.Target(ctx, s, repo)
		if err == nil {
			err = look(ctx, c, place{repo, branch}, tip, parts[repo], losses)
		}
		found.Take(err)
	}
	for _, id := range s.Contract.DependsOn {
		for _, loss := range losses[id] {
			loss.Code = schema.DependencyPending
			loss.Message += ". To let " + s.ID + " go on without it, run `" + dropCommand(s, id) + "`"
			if loss.final {
				loss.Next = dropCommand(s, id)
			}
			found.Add(loss.Reason)
		}
	}
	return found.Err()
}

func dropCommand(s *state.State, dependency string) string {
	return remedy.Command("runagent", "contract", "amend", s.ID, "--drop-dependency", dependency)
}

func requireNoWinner(c *site.Site, s *state.State) error {
	request, _ := state.RequestOf(s)
	for _, id := range request.Rivals {
		rival, err := c.Fold(id)
		if err != nil {
			return err
		}
		if state.HasWon(rival) {
			return schema.Refuse(schema.Because(schema.NotAccepted, remedy.Command("runagent", "contract", "cancel", s.ID),
				"only one try at a request can land, and %s was chosen: cancel %s, whose work stays until `runagent clean`", id, s.ID))
		}
	}
	return nil
}
