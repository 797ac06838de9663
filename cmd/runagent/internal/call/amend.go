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
	BudgetUSD        float64  `json:"budget_usd,omitempty"`
	DropInputs       []string `json:"drop_inputs,omitempty"`
	DropDependencies []string `json:"drop_dependencies,omitempty"`
}

func (s Session) amendStored(ctx context.Context, id string, change Change) error {
	if err := s.By.May(roles.Amend); err != nil {
		return err
	}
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
	if contract.Inputs, err = without(id, "input", contract.Inputs, change.DropInputs); err != nil {
		return err
	}
	if contract.DependsOn, err = without(id, "dependency", contract.DependsOn, change.DropDependencies); err != nil {
		return err
	}
	return s.Campaign.Amend(ctx, s.By, contract)
}

// without returns one of a contract's lists less the dropped entries, which must all be in it.
func without(id, what string, list, dropped []string) ([]string, error) {
	for _, entry := range dropped {
		if !slices.Contains(list, entry) {
			return nil, schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "status", id),
				"%s has no %s %q: it has %q", id, what, entry, list))
		}
	}
	return slices.DeleteFunc(slices.Clone(list), func(entry string) bool { return slices.Contains(dropped, entry) }), nil
}
