package state

import (
	"slices"

	"github.com/runagent/runagent/internal/core/config"
)

// Fallbacks lists, in order, the roles that may take a step while its own role is parked or stopped.
//
// A fallback acts in its own name, and the gate knows nothing of it. So none takes the place of a required
// reviewer, which only a run of that very role fills.
func Fallbacks(s *State, cfg config.Config, action Action, role string) []string {
	return slices.DeleteFunc(s.sharers(cfg, action, role), func(other string) bool {
		raised := func(u Surprise) bool { return u.By.Role == other }
		return action == ToReview && s.changedBy(other) != nil || action == ToResolve && slices.ContainsFunc(s.openSurprises(), raised)
	})
}

// sharers lists the roles that share a step's attempts with its own: its fallbacks, but for those
// that have another part in the contract.
func (s *State) sharers(cfg config.Config, action Action, role string) []string {
	chain := config.Fallbacks(cfg, role)
	if chain == nil {
		return nil
	}
	required := Required(s).Reviewers
	switch {
	case action == ToWork && s.isTry(), action == ToReview && len(required) > 0:
		return nil
	case action == ToReview:
		return without(chain, []string{s.Worker(cfg)})
	case action == ToResolve:
		return without(chain, union(required, []string{s.Worker(cfg), s.Reviewer(cfg)}))
	}
	return without(chain, union(required, []string{s.Reviewer(cfg)})) // Once it had changed the work, it could not approve.
}

// isTry reports whether the contract is there to show what one worker makes of a request.
func (s *State) isTry() bool {
	return s.request != nil && (len(s.request.Rivals) > 0 || s.request.Reverts == "" && s.Contract.Roles.Worker != "")
}
