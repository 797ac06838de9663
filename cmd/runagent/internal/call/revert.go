package call

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
)

// Dependant is a contract that needs another's work, by itself or through a third.
type Dependant struct {
	ID    string         `json:"id"`
	State campaign.Stage `json:"state"`
}

// Warning says what becomes of the dependant once a contract that it needs is undone.
func (d Dependant) Warning(undone string) string {
	fate := "will wait for it again"
	if d.State == campaign.Promoted {
		fate = "stays, and may break without it"
	}
	return fmt.Sprintf("%s (%s) depends on %s: it %s", d.ID, d.State, undone, fate)
}

// ProposeRevert submits the contract that undoes a promoted one, unless that is open already, and returns its id.
// Its first rebase makes its work.
func (p Person) ProposeRevert(ctx context.Context, id string, askFirst bool) (revert string, dependants []Dependant, err error) {
	at := site.Of(p.Campaign)
	if err := requireOwn(ctx, p.Campaign, id); err != nil {
		return "", nil, err
	}
	undone, err := p.Campaign.State(id)
	if err != nil {
		return "", nil, err
	}
	landings, err := landingsOf(ctx, at, undone)
	if err != nil {
		return "", nil, err
	}
	if dependants, err = p.dependants(id); err != nil {
		return "", nil, err
	}
	release, err := p.lockRequests(ctx)
	if err != nil {
		return "", nil, err
	}
	defer release()
	open, err := at.Unclosed("revert-", func(s *campaign.State) bool {
		other, _ := state.RequestOf(s)
		return other.Reverts == id
	})
	if err != nil {
		return "", nil, err
	} else if len(open) > 0 {
		return open[0].ID, dependants, nil
	}
	request := state.Request{Reverts: id, AskFirst: askFirst}
	if request.Undo, err = stillOnTarget(ctx, at, undone, landings); err != nil {
		return "", nil, err
	}
	if err := requireUnprotected(ctx, at, request); err != nil {
		return "", nil, err
	}
	contract := revertOf(p.Campaign.Config, undone, request)
	contract.ID = site.FreeID(ctx, at, "revert-"+strings.TrimRight(id[:min(len(id), 52)], "."))
	if contract, err = p.complete(ctx, contract); err != nil {
		return "", nil, err
	}
	return contract.ID, dependants, site.Submit(ctx, at, state.SubmittedRecord{By: p.By, Contract: contract, Request: &request})
}

// revertOf may write all of each repository that the work changed, as its files may have moved since, and what
// uses them may have to follow. It keeps the guards and the roles of that work.
func revertOf(cfg campaign.Config, undone *campaign.State, request state.Request) campaign.Contract {
	was := undone.Contract
	known := func(role string) string {
		if _, ok := cfg.Roles[role]; ok {
			return role
		}
		return ""
	}
	listed := func(globs map[string][]string) map[string][]string {
		globs = maps.Clone(globs)
		maps.DeleteFunc(globs, func(repo string, _ []string) bool { return !slices.Contains(cfg.RepoNames(), repo) })
		return globs
	}
	contract := campaign.Contract{
		Version: 1, Title: "revert: " + was.ID, Write: map[string][]string{}, EditsTests: true,
		Goal: fmt.Sprintf("Undo what the contract %s landed, and keep all other work. Its goal was: %s", was.ID, was.Goal),
		Criteria: []campaign.Criterion{{
			ID: ownCriterion(cfg, "undone", 1), Text: "The change takes back that work, its tests included, and nothing else.",
		}},
		Roles:     campaign.Cast{Worker: known(was.Roles.Worker), Reviewer: known(was.Roles.Reviewer)},
		Reviewers: slices.DeleteFunc(slices.Clone(was.Reviewers), func(role string) bool { return known(role) == "" }),
		Protect:   listed(was.Protect), ManualApproval: listed(was.ManualApproval),
	}
	for repo := range request.Undo {
		contract.Write[repo] = []string{"**"}
	}
	return contract
}

// dependants leaves out the cancelled ones.
func (p Person) dependants(id string) (found []Dependant, err error) {
	ids, err := p.Campaign.Contracts()
	if err != nil {
		return nil, err
	}
	needing := map[string][]Dependant{}
	for _, other := range ids {
		s, err := p.Campaign.State(other)
		if err != nil {
			p.note(fmt.Sprintf("%s cannot be read, and may depend on %s", other, id))
			continue
		}
		for _, dependency := range s.Contract.DependsOn {
			if s.Stage() != campaign.Cancelled {
				needing[dependency] = append(needing[dependency], Dependant{other, s.Stage()})
			}
		}
	}
	found = append([]Dependant{}, needing[id]...)
	for i := 0; i < len(found); i++ {
		for _, next := range needing[found[i].ID] {
			if !slices.Contains(found, next) {
				found = append(found, next)
			}
		}
	}
	return found, nil
}
