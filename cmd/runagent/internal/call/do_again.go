package call

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/launch"
)

// TakeUp readies the contracts of one request, which the caller has claimed, for being driven on.
func (p Person) TakeUp(ctx context.Context, ids []string) error {
	for _, id := range ids {
		if err := p.takeInMends(ctx, id); err != nil {
			return err
		}
	}
	if len(ids) != 1 { // To stop one of several tries is to give it up.
		return nil
	}
	return p.restart(ctx, ids[0])
}

// takeInMends brings into a request's contract what a person has mended since a standing criterion failed:
// the criterion itself in the configuration, or the target branch. Otherwise it does nothing.
func (p Person) takeInMends(ctx context.Context, id string) error {
	s, err := p.Campaign.Settle(ctx, id)
	if err != nil {
		return err
	}
	request, requested := state.RequestOf(s)
	if !requested || request.Reverts != "" || s.Closed() || len(s.Live()) > 0 || state.HasWon(s) {
		return nil
	}
	written := asSubmitted(site.Of(p.Campaign), id).Contract
	failed := slices.DeleteFunc(s.Contract.Commands(), func(criterion campaign.Criterion) bool {
		// What the person has given with --check, or has edited since, is theirs.
		wasStanding := criterion.Text != checkText && slices.Contains(written.Criteria, criterion)
		return !wasStanding && !state.IsStanding(p.Campaign.Config, criterion) || !failedLast(s, criterion.ID)
	})
	if len(failed) == 0 {
		return nil
	}
	if err := p.renewCriteria(ctx, s.Contract, failed); err != nil {
		return err
	}
	for name, baseline := range s.Baselines {
		repo := git.Repo{Dir: p.Campaign.Config.Repos[name].Dir()}
		tip, err := repo.Tip(ctx, baseline.Branch)
		if err != nil {
			continue // The landing says what is wrong with the branch.
		}
		if known, err := repo.IsAncestor(ctx, tip, baseline.Commit); err == nil && !known {
			p.note(fmt.Sprintf("%s has moved since criterion %s failed, so %s is rebased onto it", baseline.Branch, failed[0].ID, id))
			_, _, err = p.Rebase(ctx, id)
			return err
		}
	}
	return nil
}

// asSubmitted returns the first record of a contract whose state has been read, and so checked.
func asSubmitted(at *site.Site, id string) (submitted state.SubmittedRecord) {
	record, _ := at.Store.First(site.Stream(id))
	_ = json.Unmarshal(record.Data, &submitted)
	return submitted
}

func failedLast(s *campaign.State, criterion string) bool {
	for _, result := range slices.Backward(s.Evidence) {
		if result.Criterion == criterion {
			return !result.Passed
		}
	}
	return false
}

// renewCriteria gives a contract the standing criteria as they are now, if one of those that failed is no longer among them.
func (p Person) renewCriteria(ctx context.Context, contract campaign.Contract, failed []campaign.Criterion) error {
	outdated := func(criterion campaign.Criterion) bool {
		return slices.Contains(failed, criterion) && !slices.ContainsFunc(p.Campaign.Config.Criteria, func(now campaign.Criterion) bool {
			return now.ID == criterion.ID && now.Run == criterion.Run && now.Report == criterion.Report
		})
	}
	at := slices.IndexFunc(contract.Criteria, outdated)
	if at < 0 {
		return nil
	}
	changed := contract.Criteria[at].ID
	contract.Criteria = slices.DeleteFunc(slices.Clone(contract.Criteria), outdated)
	contract, err := p.complete(ctx, contract)
	if err == nil {
		err = p.Campaign.Amend(ctx, p.By, contract)
	}
	if err == nil {
		p.note(fmt.Sprintf("criterion %s has changed in the configuration since it failed, so %s now has the standing criteria as they are there",
			changed, contract.ID))
	}
	return err
}

// restart makes anew the run that a person has stopped, which no drive would do. With no such run it does nothing.
// How the new run ends is in the records, and is no error.
func (p Person) restart(ctx context.Context, id string) error {
	status, err := p.Campaign.Status(ctx, id)
	if err != nil || status.Step == nil || len(status.Runs) == 0 {
		return err
	}
	step, last := status.Step, status.Runs[len(status.Runs)-1]
	if !last.Stopped || step.Automatic || step.Role != last.Role {
		return nil
	}
	if run, err := p.Launch(ctx, NextRun(status)); run == nil {
		return err
	}
	return nil
}

// NextRun is the launch for a contract whose next step is a run.
func NextRun(status *campaign.Status) launch.Request {
	req := launch.Request{Role: status.Step.Role, Contract: status.ID}
	if status.Step.Action == campaign.ToReview {
		req.Prompt = ReviewRequest
	}
	return req
}
