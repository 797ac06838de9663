package config

import "github.com/runagent/runagent/schema"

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
