package campaign

import (
	"context"
	"strings"

	"github.com/runagent/runagent/internal/core/landed"
	"github.com/runagent/runagent/schema"
)

// unclosed reads the open contracts whose id has a prefix, and keeps those that are wanted.
// It goes on past one that is damaged.
func (c *Campaign) unclosed(prefix string, wanted func(*State) bool) (states []*State, err error) {
	var found schema.Findings
	ids, err := c.Contracts()
	found.Take(err)
	for _, id := range ids {
		if !strings.HasPrefix(id, prefix) {
			continue
		} else if promotion, gone, _ := c.site.Ending(id); promotion != nil || gone {
			continue
		}
		s, err := c.State(id)
		if found.Take(err); err == nil && wanted(s) {
			states = append(states, s)
		}
	}
	return states, found.Err()
}

// DependenciesPending refuses until the work of every dependency is on the contract's target branches.
func (c *Campaign) DependenciesPending(ctx context.Context, s *State) error {
	return landed.RequireDependencies(ctx, c.site, s)
}
