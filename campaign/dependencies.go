package campaign

import (
	"context"

	"github.com/runagent/runagent/internal/core/landed"
)

// DependenciesPending refuses until the work of every dependency is on the contract's target branches.
func (c *Campaign) DependenciesPending(ctx context.Context, s *State) error {
	return landed.RequireDependencies(ctx, c.site, s)
}
