package site

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Submit records a proposal, unless the same one is there. Its Issue and Request are nil unless runagent itself
// makes the contract. A run's is tied to the issue that the run was launched on, which the run cannot change.
func Submit(ctx context.Context, c *Site, proposal state.SubmittedRecord) error {
	return c.Locked(ctx, func() error {
		run, err := c.looseRun(proposal.By.Run)
		if err != nil {
			return err
		} else if proposal.By.Run != "" {
			proposal.Issue = run.Issue
		}
		issue := proposal.Issue
		if issue != nil {
			if proposal.Contract, err = c.forIssue(proposal.Contract, *issue); err != nil {
				return err
			}
		}
		id := proposal.Contract.ID
		proposal.Digest = state.DigestOf(proposal.Contract)
		s, err := c.Fold(id)
		switch {
		case err != nil:
			return err
		case c.IsSetAside(id):
			return schema.Refuse(schema.Because(schema.InvalidInput, "runagent verify-evidence",
				"the id %q is taken by a contract whose records were set aside: choose another id", id))
		case s.Records == 0:
			if err := RequireNotLanded(ctx, c, id); err != nil {
				return err
			}
			err = c.Append(s, proposal)
		case mayRevise(run, s, proposal.Digest):
			return c.revise(s, proposal)
		case s.Digest != proposal.Digest || s.Closed() || issue != nil && (s.Issue == nil || s.Issue.Name != issue.Name):
			return schema.Refuse(schema.Because(schema.InvalidInput, remedy.Command("runagent", "status", id),
				"the id %q is taken by a contract that is %s: choose another id, or, while that one is open, "+
					"change it with `runagent contract amend FILE`", id, s.Stage()))
		}
		if err != nil || s.Records > 1 {
			return err
		}
		return remedy.All(c.NoteInIndex(s), c.RememberBranch(ctx))
	})
}

// looseRun returns the start of a run that has no contract. For any other id that is the zero value.
func (c *Site) looseRun(id string) (start state.RunStart, err error) {
	if id == "" || state.ContractOf(id) != "" {
		return start, nil
	}
	loose, err := c.Fold("")
	if err != nil || loose.Run(id) == nil {
		return start, err
	}
	return loose.Run(id).RunStart, nil
}

// mayRevise reports whether a run works on a plan, and may make a proposal that is there a part of it in the
// version with this digest. That is so of the plan's own proposals, and of any that stays as it is.
func mayRevise(run state.RunStart, s *state.State, digest string) bool {
	return run.Plan != nil && s.Stage() == state.Proposed && s.Issue == nil &&
		(slices.Contains(run.Plan.Proposals, s.ID) || state.ProposedIn(s, run.ID) || s.Digest == digest)
}

// revise replaces a proposal. It records even the same version, which tells that the plan still has it.
func (c *Site) revise(s *state.State, proposal state.SubmittedRecord) error {
	if err := schema.Refuse(state.AdmitAmendment(s, proposal.By, proposal.Contract)...); err != nil {
		return err
	}
	if err := c.NoteInIndex(s); err != nil {
		return err
	}
	return c.Append(s, state.AmendedRecord{By: proposal.By, Contract: proposal.Contract, Digest: proposal.Digest})
}

// FreeID returns the first of ID, ID-2, ID-3 and so on that no contract has had, here or in another clone.
func FreeID(ctx context.Context, c *Site, first string) string {
	id := first
	for n := 2; c.Exists(id) || c.IsSetAside(id) || LandedElsewhere(ctx, c, id) != ""; n++ {
		id = fmt.Sprint(first, "-", n)
	}
	return id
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
