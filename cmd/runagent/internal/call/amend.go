package call

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/glob"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Change amends a contract as it is stored, for whoever does not have its file.
type Change struct {
	// BudgetUSD is the new budget, or 0 to keep it.
	BudgetUSD        float64  `json:"budget_usd,omitempty"`
	DropInputs       []string `json:"drop_inputs,omitempty"`
	DropDependencies []string `json:"drop_dependencies,omitempty"`
	DropReviewers    []string `json:"drop_reviewers,omitempty"`
	// AddWrite holds files or folders, each as REPO/PATH, to add to the scope.
	AddWrite []string `json:"add_write,omitempty"`
	// EditsTests sets the contract's `edits_tests`, unless it is nil.
	EditsTests *bool `json:"edits_tests,omitempty"`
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
	if change.EditsTests != nil {
		contract.EditsTests = *change.EditsTests
	}
	if contract.Inputs, err = without(id, "input", contract.Inputs, change.DropInputs); err != nil {
		return err
	}
	if contract.DependsOn, err = without(id, "dependency", contract.DependsOn, change.DropDependencies); err != nil {
		return err
	}
	if contract, err = s.withoutReviewers(contract, change.DropReviewers); err != nil {
		return err
	}
	if contract.Write, err = s.withWrite(contract, change.AddWrite); err != nil {
		return err
	}
	if err := s.Campaign.Amend(ctx, s.By, contract); err != nil {
		return err
	}
	// An amendment that repeats the contract's own budget does not undo `contract budget`.
	if change.BudgetUSD > 0 && change.BudgetUSD == stored.Contract.BudgetUSD && change.BudgetUSD != stored.Budget().USD {
		return s.budget(ctx, id, change.BudgetUSD)
	}
	return nil
}

// withoutReviewers takes roles out of a contract's `reviewers` and `roles.reviewer`. The campaign's stay.
func (s Session) withoutReviewers(contract campaign.Contract, dropped []string) (_ campaign.Contract, err error) {
	for _, role := range dropped {
		if slices.Contains(s.Campaign.Config.Reviewers, role) {
			return contract, schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "status", contract.ID),
				"the campaign requires the reviewer %s, and a contract can only add to that: first take it out of the campaign's `reviewers`", role))
		}
	}
	if own := contract.Roles.Reviewer; own != "" && slices.Contains(dropped, own) {
		contract.Roles.Reviewer = ""
		contract.Reviewers = append(slices.Clone(contract.Reviewers), own) // So that it is found, and dropped, below.
	}
	contract.Reviewers, err = without(contract.ID, "reviewer", contract.Reviewers, dropped)
	return contract, err
}

// withWrite returns a contract's scope with some more files.
func (s Session) withWrite(contract campaign.Contract, files []string) (map[string][]string, error) {
	if len(files) == 0 {
		return contract.Write, nil
	}
	write := map[string][]string{}
	maps.Copy(write, contract.Write)
	for _, file := range files {
		repo, path, _ := strings.Cut(file, "/")
		pattern := glob.Literal(strings.TrimSuffix(path, "/"))
		if _, known := s.Campaign.Config.Repos[repo]; !known || pattern == "" || glob.Check(pattern) != nil {
			return nil, schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "status", contract.ID),
				"%q is not a file of the campaign: write REPO/PATH, where REPO is one of %q", file, s.Campaign.Config.RepoNames()))
		}
		if !slices.Contains(write[repo], pattern) {
			write[repo] = append(slices.Clone(write[repo]), pattern)
		}
	}
	return write, nil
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
