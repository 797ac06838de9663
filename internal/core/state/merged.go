package state

import (
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// nextAfterMerge is the step that follows the merge of an offer, or nil if there is nothing to say of one.
func (s *State) nextAfterMerge(cfg config.Config) *Step {
	if !s.Offered() || s.Recorded().Integrated {
		return nil
	}
	for _, pull := range s.Offer.Pulls {
		if pull.Ending == MergedOtherwise {
			_, l := s.Offer.Part(pull.Repo)
			prove := remedy.Command("runagent", "checkpoint", "--contract", s.ID, "--integrated", "--summary", "merged on the forge")
			return decide(schema.Because(schema.ManualStartRequired, PullCommand(cfg.Repos[pull.Repo].Dir(), l.Branch)+" && "+prove,
				"%s was merged with another head than the one that passed the gate: pull it and prove it as integrated work, or cancel the contract", pull.Name))
		}
	}
	return nil
}
