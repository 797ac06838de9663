package campaign

import (
	"github.com/runagent/runagent/schema"
)

func (s *State) whileOpen() []schema.Reason {
	if !s.Closed() {
		return nil
	}
	return []schema.Reason{schema.Because(schema.NotAccepted, Command("runagent", "status", s.ID),
		"%s is %s, which is final: submit a new contract for further work", s.ID, s.Stage())}
}

// WhileAccepted refuses a contract that is only proposed, or closed, or in the middle of a rebase.
func (s *State) WhileAccepted() []schema.Reason {
	switch {
	case s.Stage() == Proposed:
		return []schema.Reason{schema.Because(schema.NotAccepted, Command("runagent", "contract", "accept", s.ID),
			"%s is proposed, and waits for a person or a lead to accept it", s.ID)}
	case s.rebasing != nil && !s.Closed():
		return []schema.Reason{schema.Because(schema.BaselineMoved, Command("runagent", "rebase", s.ID),
			"a rebase of %s was interrupted; its work is saved, and the same command finishes it", s.ID)}
	}
	return s.whileOpen()
}

// whileIdle refuses while a run other than the caller's is live.
func (s *State) whileIdle(by Caller) []schema.Reason {
	if live := s.Live(); len(live) > 0 && live[0].ID != by.Run {
		return []schema.Reason{s.Busy()}
	}
	return nil
}

// Busy is the reason to give while a run or another command holds the contract.
func (s *State) Busy() schema.Reason {
	if live := s.Live(); len(live) > 0 {
		return schema.Because(schema.RunActive, Command("runagent", "stop", live[0].ID),
			"run %s (%s) is live on %s: wait for it, or stop it", live[0].ID, live[0].Role, s.ID)
	}
	return schema.Because(schema.RunActive, Command("runagent", "status", s.ID), "another command is working on %s: try again when it ends", s.ID)
}

// WhileLanding refuses a contract that is half landed.
func (s *State) WhileLanding() []schema.Reason {
	if s.Landing == nil {
		return nil
	}
	return []schema.Reason{schema.Because(schema.Blocked, Command("runagent", "promote", s.ID),
		"%s is half landed: its promotion was interrupted and must be finished first", s.ID)}
}

// WhileBlocked gives a reason for each open surprise.
func (s *State) WhileBlocked() (reasons []schema.Reason) {
	for _, u := range s.openSurprises() {
		reasons = append(reasons, schema.Because(schema.Blocked,
			Command("runagent", "surprise", "resolve", u.ID, "--decision", "go on as the contract says"),
			"surprise %s is open: %s", u.ID, u.Summary))
	}
	return reasons
}
