package campaign

import (
	"cmp"
	"slices"

	"github.com/runagent/runagent/roles"
)

// Reviewer names the contract's reviewer, or else a reviewer role that has not changed the candidate, or "".
func (s *State) Reviewer(cfg Config) string {
	if named := s.Contract.Roles.Reviewer; named != "" {
		return named
	}
	for _, name := range append([]string{cfg.roleOf(roles.Reviewer)}, cfg.RoleNames()...) {
		wrote := slices.ContainsFunc(s.Runs, func(r *Run) bool { return r.Changed && r.Role == name })
		if cfg.Roles[name].Kind == roles.Reviewer && !wrote {
			return name
		}
	}
	return ""
}

func (s *State) reviewCommand(cfg Config, of Subject) string {
	if role := s.Reviewer(cfg); role != "" {
		return of.Command("launch", "--role", role, "--contract", s.ID)
	}
	return s.approveCommand(of)
}

// Worker names the role that does the contract's work, or "".
func (s *State) Worker(cfg Config) string {
	if s.Contract.Roles.Worker == "" && writes(cfg.Roles["worker"].Kind) {
		return "worker"
	}
	return cmp.Or(s.Contract.Roles.Worker, cfg.roleOf(roles.Worker, roles.Architect, roles.Lead))
}

// resolver names the role that decides the contract's surprises, or "".
func (s *State) resolver(cfg Config) string {
	if s.Contract.Roles.Resolver == "" && cfg.Roles["resolver"].Kind.May(roles.Resolve) {
		return "resolver"
	}
	return cmp.Or(s.Contract.Roles.Resolver, cfg.roleOf(roles.Resolver))
}

// WorkCommand is the command that puts a role with write scope on the contract.
func (s *State) WorkCommand(cfg Config) string {
	if role := s.Worker(cfg); role != "" {
		return Command("runagent", "launch", "--role", role, "--contract", s.ID)
	}
	return Command("runagent", "rebase", s.ID)
}
