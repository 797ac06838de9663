package state

import (
	"cmp"
	"slices"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/roles"
)

// Reviewer names the first of the required reviewers, or else the contract's reviewer, or else a
// reviewer role that has not changed the candidate, or "". The [Step] says whose turn it is.
func (s *State) Reviewer(cfg config.Config) string {
	if required := Required(s).Reviewers; len(required) > 0 {
		return required[0]
	}
	if named := s.Contract.Roles.Reviewer; named != "" {
		return named
	}
	for _, name := range append([]string{config.RoleOf(cfg, roles.Reviewer)}, cfg.RoleNames()...) {
		if cfg.Roles[name].Kind == roles.Reviewer && s.changedBy(name) == nil {
			return name
		}
	}
	return ""
}

// changedBy returns the first run in which a role changed the candidate, or nil.
func (s *State) changedBy(role string) *Run {
	if i := slices.IndexFunc(s.Runs, func(run *Run) bool { return run.Changed && run.Role == role }); i >= 0 {
		return s.Runs[i]
	}
	return nil
}

func (s *State) reviewCommand(cfg config.Config, of Subject) string {
	if role := s.Reviewer(cfg); role != "" {
		return of.Command("launch", "--role", role, "--contract", s.ID)
	}
	return s.approveCommand(of)
}

// Worker names the role that does the contract's work, or "".
func (s *State) Worker(cfg config.Config) string {
	if s.Contract.Roles.Worker == "" && Writes(cfg.Roles["worker"].Kind) {
		return "worker"
	}
	return cmp.Or(s.Contract.Roles.Worker, config.RoleOf(cfg, roles.Worker, roles.Architect, roles.Lead))
}

// resolver names the role that decides the contract's surprises, or "".
func (s *State) resolver(cfg config.Config) string {
	if s.Contract.Roles.Resolver == "" && cfg.Roles["resolver"].Kind.May(roles.Resolve) {
		return "resolver"
	}
	return cmp.Or(s.Contract.Roles.Resolver, config.RoleOf(cfg, roles.Resolver))
}

// WorkCommand is the command that puts a role with write scope on the contract, or the rebase
// that a half-landed contract needs first.
func (s *State) WorkCommand(cfg config.Config) string {
	if role := s.Worker(cfg); role != "" && s.Landing == nil {
		return remedy.Command("runagent", "launch", "--role", role, "--contract", s.ID)
	}
	return remedy.Command("runagent", "rebase", s.ID)
}
