package call

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Dependant is a contract that needs another's work, by itself or through a third.
type Dependant struct {
	ID    string         `json:"id"`
	State campaign.Stage `json:"state"`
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
	request, err := undoing(p.Campaign.Config, undone)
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
	if err := p.requireOnTarget(ctx, id); err != nil {
		return "", nil, err
	}
	contract := revertOf(p.Campaign.Config, undone, request)
	contract.ID = site.FreeID(ctx, at, "revert-"+strings.TrimRight(id[:min(len(id), 52)], "."))
	if contract, err = p.complete(ctx, contract); err != nil {
		return "", nil, err
	}
	request.AskFirst = askFirst
	return contract.ID, dependants, site.Submit(ctx, at, state.SubmittedRecord{By: p.By, Contract: contract, Request: &request})
}

// undoing names the commits that a contract has landed, or refuses if there are none to undo.
func undoing(cfg campaign.Config, s *campaign.State) (request state.Request, err error) {
	refuse := func(next, format string, args ...any) (state.Request, error) {
		return request, schema.Refuse(schema.Because(schema.InvalidInput, next, format, args...))
	}
	status := campaign.Command("runagent", "status", s.ID)
	switch {
	case s.Promotion == nil:
		return refuse(status, "%s is %s, and only promoted work can be reverted. An open contract can be cancelled", s.ID, s.Stage())
	case s.Promotion.Integrated:
		return refuse(campaign.Command("runagent", "do", "Undo the change of the contract "+s.ID+", whose goal was: "+s.Contract.Goal),
			"%s was merged by hand, so runagent does not know which commits are its work: have a worker undo it, or use `git revert`", s.ID)
	}
	request = state.Request{Reverts: s.ID, Undo: map[string]state.Span{}}
	for _, l := range s.Promotion.Repos {
		if _, listed := cfg.Repos[l.Repo]; l.From != l.To && !listed {
			return refuse(cfg.EditCommand(), "%s changed the repository %s, which the campaign no longer has: add it again", s.ID, l.Repo)
		} else if l.From != l.To {
			from, to := state.LandedSpan(l)
			request.Undo[l.Repo] = state.Span{From: from, To: to}
		}
	}
	if len(request.Undo) == 0 {
		return refuse(status, "%s changed no file, so there is nothing to revert", s.ID)
	}
	return request, nil
}

// requireOnTarget refuses work that the branches on which a revert would land do not have.
func (p Person) requireOnTarget(ctx context.Context, id string) error {
	err := p.Campaign.DependenciesPending(ctx, &campaign.State{Contract: campaign.Contract{DependsOn: []string{id}}})
	refusal, _ := errors.AsType[schema.Refusal](err)
	for i, reason := range refusal {
		if reason.Code == schema.DependencyPending {
			why, _, _ := strings.Cut(reason.Message, ". To let ")
			refusal[i] = schema.Because(schema.NoChange, campaign.Command("runagent", "status", id), "there is nothing to revert: %s", why)
		}
	}
	return err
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
