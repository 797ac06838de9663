package state

import (
	"strings"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/schema"
)

// RequireOpen refuses a contract that is promoted, cancelled or closed.
func RequireOpen(s *State) []schema.Reason {
	if !s.Closed() {
		return nil
	}
	return []schema.Reason{schema.Because(schema.NotAccepted, remedy.Command("runagent", "status", s.ID),
		"%s is %s, which is final: submit a new contract for further work", s.ID, s.Stage())}
}

// WhileAccepted refuses a contract that is only proposed, or closed, or in the middle of a rebase.
func (s *State) WhileAccepted() []schema.Reason {
	switch {
	case s.Stage() == Proposed && s.Issue != nil:
		doubt := ""
		if s.Issue.MaybeEdited {
			doubt = ", which may have been edited since " + s.Issue.LabelledBy + " labelled it"
		}
		return []schema.Reason{schema.Because(schema.NotAccepted, remedy.Command("runagent", "contract", "accept", s.ID),
			"%s is proposed for the issue %s%s, and waits for a person to accept it%s", s.ID, s.Issue.Name, doubt, s.acceptingAllows())}
	case s.Stage() == Proposed:
		return []schema.Reason{schema.Because(schema.NotAccepted, remedy.Command("runagent", "contract", "accept", s.ID),
			"%s is proposed, and waits for a person or a lead to accept it%s", s.ID, s.acceptingAllows())}
	case s.rebasing != nil && !s.Closed():
		return []schema.Reason{remedy.Rebase(s.ID).Because(schema.BaselineMoved,
			"a rebase of %s was interrupted; its work is saved, and the same command finishes it", s.ID)}
	}
	return RequireOpen(s)
}

// RequireIdle refuses while a run other than the caller's is live.
func RequireIdle(s *State, by Caller) []schema.Reason {
	if live := s.Live(); len(live) > 0 && live[0].ID != by.Run {
		return []schema.Reason{s.Busy()}
	}
	return nil
}

// Busy is the reason to give while a run or another command holds the contract.
func (s *State) Busy() schema.Reason {
	if live := s.Live(); len(live) > 0 {
		return schema.Because(schema.RunActive, remedy.Command("runagent", "stop", live[0].ID),
			"run %s (%s) is live on %s: wait for it, or stop it", live[0].ID, live[0].Role, s.ID)
	}
	return schema.Because(schema.RunActive, remedy.Command("runagent", "status", s.ID), "another command is working on %s: try again when it ends", s.ID)
}

// WhileLanding refuses a contract that is half landed.
func (s *State) WhileLanding() []schema.Reason {
	if s.Landing == nil {
		return nil
	}
	return []schema.Reason{schema.Because(schema.Blocked, remedy.Command("runagent", "promote", s.ID),
		"%s is half landed: its promotion was interrupted. Finish it or, to change or give up the rest, first run `%s`",
		s.ID, remedy.Command("runagent", "rebase", s.ID))}
}

// WhileBlocked gives a reason for each open surprise.
func (s *State) WhileBlocked() (reasons []schema.Reason) {
	for _, u := range s.openSurprises() {
		reasons = append(reasons, schema.Because(schema.Blocked,
			remedy.Command("runagent", "surprise", "resolve", u.ID, "--decision", "go on as the contract says"),
			"surprise %s is open: %s", u.ID, u.Summary))
	}
	return reasons
}

// AdmitCall lets a person act on an accepted contract, and a run only on its own and while it lives.
func AdmitCall(s *State, by Caller) error {
	if by.Run == "" {
		return schema.Refuse(s.WhileAccepted()...)
	}
	if run := s.Run(by.Run); run == nil || run.Outcome != Running {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status", "run %s is not live on this contract", by.Run))
	}
	return nil
}

// AdmitPersonsApproval refuses a person's approval that could not count.
func AdmitPersonsApproval(s *State, cfg config.Config, by Caller, of Subject) []schema.Reason {
	if reasons := RequireIdle(s, by); reasons != nil {
		return reasons
	}
	if _, recorded := s.editors[of.Binding]; !recorded || of.Integrated && s.Handoff(of) == nil {
		return []schema.Reason{schema.Because(schema.NotIndependent, s.CheckpointCommand(of),
			"these files were edited by hand: their author must checkpoint them, and someone else approve them")}
	}
	why := s.dependence(by, of.Binding)
	if why == "" {
		return nil
	}
	next, advice := s.reviewCommand(cfg, of), "Ask a reviewer role or another person"
	switch e := Evaluate(Facts{State: s, Config: cfg, Disk: &Snapshot{Subject: of}}); {
	case len(e.objections()) > 0: // No reviewer role can lift these.
		next, advice = s.WorkCommand(cfg), "Change the work, or ask another person to overrule the objection"
		if of.Integrated {
			next = of.Command("diff", s.ID)
		}
	case e.missesPerson():
		next, advice = of.Command("diff", s.ID), "This work needs a person's approval, so ask another person"
	case len(e.missingReviewers()) > 0:
		next, advice = e.Against(IsApproved)[0].Next, "It needs the approval of "+strings.Join(e.missingReviewers(), " and ")
	}
	return []schema.Reason{schema.Because(schema.NotIndependent, next, "%s cannot approve: %s. %s", by, why, advice)}
}

// acceptingAllows ends the sentence that asks for acceptance, where that is also the lead's word on the tests.
func (s *State) acceptingAllows() string {
	if s.Contract.EditsTests {
		return "; it has `edits_tests: true`, so accepting it lets old tests change or go"
	}
	return ""
}
