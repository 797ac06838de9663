package config

import (
	"slices"

	"github.com/runagent/runagent/schema"
)

// checkFallbacks refuses a fallback that is unknown, or that could not do its role's job.
func (c *reader) checkFallbacks() (reasons []schema.Reason) {
	for _, name := range c.Config.RoleNames() {
		role, at := c.Config.Roles[name], []string{"roles", name, "fallback"}
		switch other, known := c.Config.Roles[role.Fallback]; {
		case role.Fallback == "":
		case !known:
			reasons = append(reasons, c.invalid(at, "%s", Unknown("role", role.Fallback, c.Config.RoleNames())))
		case role.Fallback == name || other.Kind != role.Kind:
			reasons = append(reasons, c.invalid(at, "the fallback of %s must be another role of the kind %s", name, role.Kind))
		}
	}
	return reasons
}

// Fallbacks lists a role's fallback, that one's, and so on. Two roles may name each other, so the
// list ends before the first role that would come again.
func Fallbacks(cfg Config, role string) (chain []string) {
	for next := cfg.Roles[role].Fallback; next != "" && next != role && !slices.Contains(chain, next); next = cfg.Roles[next].Fallback {
		chain = append(chain, next)
	}
	return chain
}
