package call

import (
	"context"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Plan has the pilot propose contracts for req.Text or, with req.Answer, revise the plan of an earlier round.
// The reply has the plan's proposals, also if the run did not complete. A plan that is there for the same
// text, and still waits to be accepted, is given again with no run.
func (p Person) Plan(ctx context.Context, req Request, reply *Reply) error {
	c := p.Campaign
	if p.By.Run != "" || p.By.May(roles.Submit) != nil {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status", "only a person, or their own client, starts the pilot"))
	}
	pilot := config.RoleOf(c.Config, roles.Pilot)
	if pilot == "" {
		return schema.Refuse(c.Invalid([]string{"roles"}, "the campaign has no role of the kind pilot, which makes a plan: add one"))
	}
	round, before, err := p.nextRound(ctx, req)
	if err != nil {
		return err
	}
	if req.Answer == "" && before != nil && before.Outcome == campaign.Complete {
		p.collect(&reply.Notes)("this is the plan that run " + before.ID + " has made for the same text")
		return p.ShowPlan(ctx, before.ID, reply)
	}
	run, failure := p.Launch(ctx, launch.Request{Role: pilot, Plan: &round, Prompt: req.Answer})
	if run == nil {
		return failure
	}
	ctx = context.WithoutCancel(ctx)
	if failure == nil {
		if reply.Withdrawn, err = p.withdrawLeftOut(ctx, run); err != nil {
			return err
		}
	}
	if err := p.ShowPlan(ctx, run.ID, reply); failure == nil {
		return err
	}
	return failure
}

// nextRound returns the round to launch, and the run of the one before if that has left a plan to go on from.
func (p Person) nextRound(ctx context.Context, req Request) (round campaign.Round, before *campaign.Run, err error) {
	const help = "runagent plan --help"
	switch {
	case req.Answer != "" && req.Text != "":
		err = schema.Refuse(schema.Because(schema.InvalidInput, help, "an answer is about the last plan: leave out the text to plan for"))
	case req.Answer != "":
		err = CheckText(req.Answer, "the answer", "plan")
	case strings.TrimSpace(req.Text) == "" || len(req.Text) > 1<<20:
		err = schema.Refuse(schema.Because(schema.InvalidInput, help, "a plan needs a text of at most 1 MiB that says what you want"))
	default:
		round.Spec, err = p.Campaign.Put([]byte(agent.Redact(sandbox.PassedNames(p.Campaign.Config.Env), req.Text)))
	}
	if err != nil {
		return round, nil, err
	}
	loose, err := p.Campaign.Settle(ctx, "")
	if err != nil {
		return round, nil, err
	}
	for _, run := range loose.Runs {
		if run.Plan != nil && (run.Plan.Spec == round.Spec || req.Answer != "" && (req.Run == "" || req.Run == run.ID)) {
			before = run
		}
	}
	switch {
	case before == nil && req.Answer != "":
		return round, nil, schema.Refuse(schema.Because(schema.InvalidInput, help, "there is no plan to answer yet"))
	case before == nil:
		return round, nil, nil
	case before.Outcome == campaign.Running:
		return round, nil, schema.Refuse(schema.Because(schema.RunActive, campaign.Command("runagent", "logs", "-f", before.ID),
			"run %s is still working on this plan", before.ID))
	}
	proposals, err := p.proposalsOf(before)
	if err != nil || len(proposals) == 0 && req.Answer == "" {
		return round, nil, err
	}
	round = campaign.Round{Spec: before.Plan.Spec, Answers: before.ID}
	for _, proposal := range proposals {
		round.Proposals = append(round.Proposals, proposal.ID)
	}
	return round, before, nil
}

// proposalsOf returns the contracts of a round's plan that still wait to be accepted.
func (p Person) proposalsOf(run *campaign.Run) ([]*campaign.State, error) {
	return p.proposals(func(s *campaign.State) bool {
		return state.ProposedIn(s, run.ID) || slices.Contains(run.Plan.Proposals, s.ID)
	})
}

// withdrawLeftOut cancels the earlier proposals that a complete round has not made again, and that nothing waits
// for. A round that has proposed nothing, as one that only answers a question, leaves the plan as it was.
func (p Person) withdrawLeftOut(ctx context.Context, run *campaign.Run) (withdrawn []string, err error) {
	open, err := site.Of(p.Campaign).Unclosed("", func(*campaign.State) bool { return true })
	if err != nil || !slices.ContainsFunc(open, func(s *campaign.State) bool { return state.ProposedIn(s, run.ID) }) {
		return nil, err
	}
	proposals, err := p.proposalsOf(run)
	if err != nil {
		return nil, err
	}
	for _, proposal := range slices.Backward(proposals) { // Each comes before those that it depends on.
		needs := func(s *campaign.State) bool {
			return slices.Contains(s.Contract.DependsOn, proposal.ID) && !slices.Contains(withdrawn, s.ID)
		}
		if state.ProposedIn(proposal, run.ID) || slices.ContainsFunc(open, needs) {
			continue
		}
		err := site.Of(p.Campaign).Update(ctx, proposal.ID, func(now *state.State) (state.Record, error) {
			if now.Stage() != campaign.Proposed {
				return nil, site.ErrUnchanged
			}
			withdrawn = append(withdrawn, now.ID)
			return state.CancelledRecord{By: campaign.Caller{Person: p.By.Person, Automatic: true}}, nil
		})
		if err != nil {
			return withdrawn, err
		}
	}
	return withdrawn, nil
}

// ShowPlan replies with a round's run, its checkpoint, and its proposals as they are now. It refuses a plan that has none.
func (p Person) ShowPlan(ctx context.Context, round string, reply *Reply) error {
	c := p.Campaign
	loose, err := c.State("")
	if err != nil {
		return err
	}
	run := loose.Run(round)
	reply.Runs, reply.Checkpoint, reply.Contracts = []*campaign.Run{run}, loose.LastCheckpoint(round), []*campaign.Status{}
	proposals, err := p.proposalsOf(run)
	if err != nil {
		return err
	}
	for _, proposal := range proposals {
		status, err := c.StatusOf(ctx, proposal)
		if err != nil {
			return err
		}
		reply.Contracts = append(reply.Contracts, status)
		reply.Notes = append(reply.Notes, notesOn(c, proposal.Contract)...)
	}
	if len(proposals) == 0 {
		return schema.Refuse(schema.Because(schema.NoChange, campaign.Command("runagent", "logs", round),
			"the pilot has proposed nothing in run %s. If it asks something, say so with `runagent plan --answer TEXT`", round))
	}
	return nil
}
