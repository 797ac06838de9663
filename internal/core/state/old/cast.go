package old

import (
	"cmp"
	"slices"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/roles"
)

// Reviewer names the contract's reviewer, or else a reviewer role that has not changed the candidate, or "".
func (s *State) Reviewer(cfg config.Config) string {
	if named := s.Contract.Roles.Reviewer; named != "" {
		return named
	}
	for _, name := range append([]string{config.RoleOf(cfg, roles.Reviewer)}, cfg.RoleNames()...) {
		wrote := slices.ContainsFunc(s.Runs, func(r *Run) bool { return r.Changed && r.Role == name })
		if cfg.Roles[name].Kind == roles.Reviewer && !wrote {
			return name
		}
	}
	return ""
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

// WorkCommand is the command that puts a role with write scope on the contract.
func (s *State) WorkCommand(cfg config.Config) string {
	if role := s.Worker(cfg); role != "" {
		return remedy.Command("runagent", "launch", "--role", role, "--contract", s.ID)
	}
	return remedy.Command("runagent", "rebase", s.ID)
}
