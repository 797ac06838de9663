package site

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Submit records a proposal, unless the same one is there. issue is nil unless runagent itself makes the
// contract of an issue. For a run, it is the issue that the run was launched on, which the run cannot change.
func Submit(ctx context.Context, c *Site, by state.Caller, contract state.Contract, issue *state.Issue) error {
	return c.Locked(ctx, func() (err error) {
		if by.Run != "" {
			if issue, err = c.issueOfRun(by.Run); err != nil {
				return err
			}
		}
		if issue != nil {
			if contract, err = c.forIssue(contract, *issue); err != nil {
				return err
			}
		}
		s, err := c.Fold(contract.ID)
		switch {
		case err != nil:
			return err
		case c.IsSetAside(contract.ID):
			return schema.Refuse(schema.Because(schema.InvalidInput, "runagent verify-evidence",
				"the id %q is taken by a contract whose records were set aside: choose another id", contract.ID))
		case s.Records == 0:
			if err := RequireNotLanded(ctx, c, contract.ID); err != nil {
				return err
			}
			err = c.Append(s, state.SubmittedRecord{By: by, Contract: contract, Digest: state.DigestOf(contract), Issue: issue})
		case s.Digest != state.DigestOf(contract) || s.Closed() || issue != nil && (s.Issue == nil || s.Issue.Name != issue.Name):
			return schema.Refuse(schema.Because(schema.InvalidInput, remedy.Command("runagent", "status", contract.ID),
				"the id %q is taken by a contract that is %s: choose another id, or, while that one is open, "+
					"change it with `runagent contract amend FILE`", contract.ID, s.Stage()))
		}
		if err != nil || s.Records > 1 {
			return err
		}
		return remedy.All(c.NoteInIndex(s), c.RememberBranch(ctx))
	})
}

func (c *Site) issueOfRun(id string) (*state.Issue, error) {
	if state.ContractOf(id) != "" {
		return nil, nil
	}
	loose, err := c.Fold("")
	if err != nil || loose.Run(id) == nil {
		return nil, err
	}
	return loose.Run(id).Issue, nil
}

// forIssue refuses a second contract for an issue, and adds the contracts of the issues that it depends on.
func (c *Site) forIssue(contract state.Contract, issue state.Issue) (state.Contract, error) {
	known, err := IssueContracts(c)
	if err != nil {
		return contract, err
	}
	for _, name := range append([]string{issue.Name}, issue.DependsOn...) {
		id := known[name]
		if id == "" || id == contract.ID {
			continue
		}
		switch s, err := c.Fold(id); {
		case err != nil:
			return contract, err
		case s.Stage() == state.Cancelled:
		case name == issue.Name:
			return contract, schema.Refuse(schema.Because(schema.InvalidInput, remedy.Command("runagent", "status", id),
				"the issue %s has its contract, %s, and gets only one: say in your checkpoint what else is needed", name, id))
		case !slices.Contains(contract.DependsOn, id):
			contract.DependsOn = append(slices.Clone(contract.DependsOn), id)
		}
	}
	return contract, nil
}

// IssueContracts returns, by the name of each issue that has any, the id of its newest contract. It reads
// only first records, and passes over one that is damaged, which `status` reports.
func IssueContracts(c *Site) (map[string]string, error) {
	ids, err := c.Contracts()
	newest, submitted := map[string]string{}, map[string]time.Time{}
	for _, id := range ids {
		first, ok := c.Store.First(Stream(id))
		var record state.SubmittedRecord
		if !ok || json.Unmarshal(first.Data, &record) != nil || record.Issue == nil {
			continue
		}
		if name := record.Issue.Name; first.Time.After(submitted[name]) {
			newest[name] = id
			submitted[name] = first.Time
		}
	}
	return newest, err
}
