package call

import (
	"context"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Change amends a contract as it is stored, for whoever does not have its file.
type Change struct {
	// BudgetUSD is the new budget, or 0 to keep it.
	BudgetUSD  float64  `json:"budget_usd,omitempty"`
	DropInputs []string `json:"drop_inputs,omitempty"`
}

func (s Session) amendStored(ctx context.Context, id string, change Change) error {
	if err := s.By.May(roles.Amend); err != nil {
		return err
	}
	show := campaign.Command("runagent", "status", id)
	if id == "" || change.BudgetUSD < 0 {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent status",
			"name a contract, and give it a budget of more than 0"))
	}
	stored, err := s.Campaign.State(id)
	if err != nil {
		return err
	}
	contract := stored.Contract
	if change.BudgetUSD > 0 {
		contract.BudgetUSD = change.BudgetUSD
	}
	for _, input := range change.DropInputs {
		if !slices.Contains(contract.Inputs, input) {
			return schema.Refuse(schema.Because(schema.InvalidInput, show,
				"%s has no input %q: its inputs are %q", id, input, contract.Inputs))
		}
	}
	contract.Inputs = slices.DeleteFunc(slices.Clone(contract.Inputs), func(input string) bool {
		return slices.Contains(change.DropInputs, input)
	})
	return s.Campaign.Amend(ctx, s.By, contract)
}
