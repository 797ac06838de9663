package campaign

import (
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/state"
)

// queuePosition is a contract's place in drive's queue, from 1, or 0 if it has none.
func (c *Campaign) queuePosition(id string) int {
	open, _ := c.site.Unclosed("", func(s *State) bool { // A contract that cannot be read is in no queue.
		return !s.Closed() && state.Held(s) == nil && state.InQueue(s, s.Next(c.Config, nil, time.Now()))
	})
	return positionsIn(open)[id]
}

// positionsIn sorts the contracts that are in the queue, and returns the place of each, from 1, by its id.
func positionsIn(queue []*State) map[string]int {
	slices.SortStableFunc(queue, state.CompareInQueue)
	positions := map[string]int{}
	for i, s := range queue {
		positions[s.ID] = i + 1
	}
	return positions
}

// queued reports whether a drive is at work, and has a place in its queue for the contract.
func (c *Campaign) queued(s *State, status *Status) bool {
	return status.Step != nil && state.Held(s) == nil && state.InQueue(s, status.Step) && c.Driven()
}
