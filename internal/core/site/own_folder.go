package site

import "github.com/runagent/runagent/internal/core/state"

// OwnFolder is the [Site.Folder] of what belongs to no contract.
func (c *Site) OwnFolder() (string, error) { return c.Folder(&state.State{}) }
