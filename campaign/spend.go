package campaign

import (
	"math"
	"sync"

	"github.com/runagent/runagent/internal/core/remedy"
)

// Allowance returns what the budgets of the contract and the campaign leave for one more run of
// the role, or 0 if neither has one. Only a campaign's budget makes it read other contracts.
func (c *Campaign) Allowance(s *State, role string) (float64, error) {
	shared, err := c.sharedBudget()
	if err != nil {
		return 0, err
	}
	own, ownErr := s.Budget().Allowance(c.Config, role)
	left, err := shared.Allowance(c.Config, role)
	if err := remedy.All(ownErr, err); err != nil || math.IsInf(min(own, left), 1) {
		return 0, err
	}
	return min(own, left), nil
}

// runCache spares reading the contracts whose records have not grown.
type runCache struct {
	sync.Mutex
	byContract map[string]sizedRuns
}

// sizedRuns are a contract's runs when its records had this size.
type sizedRuns struct {
	size int64
	runs []*Run
}

// allRuns reads again only the streams that grew. A run whose launcher died counts as ended.
func (c *Campaign) allRuns() ([]*Run, error) {
	sizes, err := c.Sizes()
	if err != nil {
		return nil, err
	}
	sizes[""] = c.Size("")
	c.runs.Lock()
	defer c.runs.Unlock()
	if c.runs.byContract == nil {
		c.runs.byContract = map[string]sizedRuns{}
	}
	var all []*Run
	for id, size := range sizes {
		if c.runs.byContract[id].size != size {
			s, err := c.site.Fold(id)
			if err != nil {
				return nil, err
			}
			c.runs.byContract[id] = sizedRuns{size, s.Runs}
		}
		for _, run := range c.runs.byContract[id].runs {
			if run.Outcome == Running && !c.Alive(run) {
				run = &Run{RunStart: run.RunStart, RunResult: RunResult{Outcome: Incomplete}}
			}
			all = append(all, run)
		}
	}
	return all, nil
}
