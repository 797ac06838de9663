package campaign

import (
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// Path resolves a path from the configuration: absolute, beneath ~, or from the home repository.
func (c *Campaign) Path(path string) string { return config.Path(c.Config, path) }

// Role returns the named role, or refuses with the nearest name.
func (c *Campaign) Role(name string) (Role, error) {
	role, ok := c.Config.Roles[name]
	if !ok {
		reason := c.Invalid([]string{"roles"}, "%s", config.Unknown("role", name, c.Config.RoleNames()))
		reason = remedy.Run("runagent doctor").For(reason)
		return role, schema.Refuse(reason)
	}
	return role, nil
}

// HomeRepo is the name under which the home repository is listed, or "".
func (c *Campaign) HomeRepo() string { return config.HomeRepo(c.Config) }
