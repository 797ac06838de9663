package campaign

import (
	"math"

	"github.com/runagent/runagent/internal/core/remedy"
)

// Allowance returns what the budgets of the contract and the campaign leave for one more run of
// the role, or 0 if neither has one. Only a campaign's budget makes it read other contracts.
func (c *Campaign) Allowance(s *State, role string) (float64, error) {
	shared, err := c.site.SharedBudget()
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
