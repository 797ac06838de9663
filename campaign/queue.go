package campaign

import (
	"cmp"
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/state"
)

// queuePosition is a contract's place in drive's queue, from 1, or 0 if it has none.
func (c *Campaign) queuePosition(id string) int {
	open, _ := c.unclosed("", func(s *State) bool { // A contract that cannot be read is in no queue.
		return !s.Closed() && state.Held(s) == nil && state.InQueue(s, s.Next(c.Config, nil, time.Now()))
	})
	return positionIn(open, id)
}

// positionIn counts, from 1, where a contract stands among those in the queue. It is 0 if it is not among them.
func positionIn(queue []*State, id string) (position int) {
	i := slices.IndexFunc(queue, func(s *State) bool { return s.ID == id })
	for j, other := range queue {
		if i >= 0 && cmp.Or(state.CompareInQueue(other, queue[i]), j-i) <= 0 {
			position++
		}
	}
	return position
}

// queued reports whether a drive is at work, and has a place in its queue for the contract.
func (c *Campaign) queued(s *State, status *Status) bool {
	return status.Step != nil && state.Held(s) == nil && state.InQueue(s, status.Step) && c.Driven()
}
