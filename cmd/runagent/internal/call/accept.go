package call

import (
	"context"
	"fmt"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

func (s Session) accept(ctx context.Context, id string, reply *Reply) error {
	s.learnTargets(ctx)
	if err := s.Campaign.Accept(ctx, s.By, id); err != nil {
		return err
	}
	accepted, err := s.Campaign.State(id)
	if err == nil {
		reply.Notes = append(reply.Notes, looserTerms(s.Campaign.Config, accepted.Contract)...)
	}
	return err
}

// acceptAll goes on past a refusal. It leaves out what a watch has proposed: nobody here asked for that, and
// it may have come in a moment ago.
func (s Session) acceptAll(ctx context.Context, reply *Reply) error {
	if err := s.By.May(roles.Accept); err != nil {
		return err
	}
	var found schema.Findings
	proposed, err := s.proposals(func(*campaign.State) bool { return true })
	found.Take(err)
	reply.Contracts = []*campaign.Status{}
	for _, proposal := range proposed {
		if issue := proposal.Issue; issue != nil && issue.LabelledBy != "" {
			reply.Notes = append(reply.Notes, fmt.Sprintf("%s stays proposed, as a watch made it from the issue %s: read it with `%s`, and accept it by its id",
				proposal.ID, issue.Name, campaign.Command("runagent", "status", proposal.ID)))
			continue
		}
		var status *campaign.Status
		if err = s.accept(ctx, proposal.ID, reply); err == nil {
			status, err = s.Campaign.Status(ctx, proposal.ID)
		}
		if found.Take(err); err == nil {
			reply.Contracts = append(reply.Contracts, status)
		}
	}
	return found.Err()
}

// proposals returns the wanted ones of the proposed contracts, oldest first but each after those that it depends on.
func (s Session) proposals(wanted func(*campaign.State) bool) (ordered []*campaign.State, err error) {
	all, err := site.Of(s.Campaign).Unclosed("", func(k *campaign.State) bool { return k.Stage() == campaign.Proposed && wanted(k) })
	slices.SortStableFunc(all, func(a, b *campaign.State) int { return a.Submitted.Compare(b.Submitted) })
	left := map[string]*campaign.State{}
	for _, proposal := range all {
		left[proposal.ID] = proposal
	}
	var add func(id string)
	add = func(id string) {
		if proposal := left[id]; proposal != nil {
			delete(left, id)
			for _, dependency := range proposal.Contract.DependsOn {
				add(dependency)
			}
			ordered = append(ordered, proposal)
		}
	}
	for _, proposal := range all {
		add(proposal.ID)
	}
	return ordered, err
}
