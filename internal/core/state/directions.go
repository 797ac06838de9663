package state

import (
	"cmp"
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Direction is what a person has told the contract's worker.
type Direction struct {
	By   Caller `json:"by"`
	Text string `json:"text"`
	// Digest names Text as a stored object.
	Digest string    `json:"digest"`
	Time   time.Time `json:"time,omitzero"`
	// HeardIn is the first run that had it in its prompt, and handed the work off. No record holds it.
	HeardIn string `json:"heard_in,omitempty"`
}

func (r Direction) apply(s *State, at time.Time) {
	r.Time = at
	r.HeardIn = ""
	s.touch(r.By)
	s.directions = append(s.directions, r)
	s.queue.requeued = nil
}

// Directions returns all that the worker has been told, oldest first.
func Directions(s *State) []Direction { return s.directions }

// hear is called when a run hands the work off. One that may write, but has only given a verdict, was no worker.
func (s *State) hear(run *Run) {
	judged := slices.ContainsFunc(s.Verdicts, func(v Verdict) bool { return v.By.Run == run.ID })
	if judged && !run.Changed && run.Role != s.Contract.Roles.Worker {
		return
	}
	s.directions = slices.Clone(s.directions) // An offer's copy of the state shares them.
	for i := range min(run.Directions, len(s.directions)) {
		s.directions[i].HeardIn = cmp.Or(s.directions[i].HeardIn, run.ID)
	}
}

// unheard refuses work that was handed off before a direction. Nobody but a worker can mend that.
func (s *State) unheard(cfg config.Config) []schema.Reason {
	i := slices.IndexFunc(s.directions, func(d Direction) bool { return d.HeardIn == "" })
	if i < 0 {
		return nil
	}
	return []schema.Reason{schema.Because(schema.HandoffStale, s.WorkCommand(cfg),
		"no worker has finished with the direction %.80q yet", s.directions[i].Text)}
}

// approvedAsDirected reports whether the files with this binding are some that a worker left once it had heard every
// direction, and whether a sound approval of them knew every direction too. What a repair does later takes no part.
func (s *State) approvedAsDirected(binding string) bool {
	if len(s.directions) == 0 {
		return true
	}
	heard := slices.IndexFunc(s.Runs, func(run *Run) bool { return run.ID == s.directions[len(s.directions)-1].HeardIn })
	if heard < 0 {
		return false
	}
	kept := slices.ContainsFunc(s.Runs[heard:], func(run *Run) bool { return run.Binding == binding })
	return slices.ContainsFunc(s.Verdicts, func(v Verdict) bool {
		if v.Verdict != Approve || v.Source.Binding != binding || v.given.directions != len(s.directions) {
			return false
		}
		then := *s
		then.Runs = s.Runs[:v.given.runs]
		run := then.Run(v.By.Run)
		completed := v.By.Run == "" || run != nil && run.Outcome == Complete
		return completed && then.dependence(v.By, binding) == "" && (kept || v.given.runs > heard)
	})
}

// AdmitDirection refuses a direction that no worker could follow any more, or that does not come from a person.
func AdmitDirection(s *State, cfg config.Config, by Caller) []schema.Reason {
	status := remedy.Command("runagent", "status", s.ID)
	switch {
	case by.Run != "" || by.Automatic || by.May(roles.Submit) != nil:
		return []schema.Reason{schema.Because(schema.NotAuthorized, status, "only a person, or their own client, gives a worker directions")}
	case s.Closed():
		return RequireOpen(s)
	case IsMerged(s):
		return []schema.Reason{schema.Because(schema.NotAccepted, status, "%s was merged on the forge, so it is too late for a direction", s.ID)}
	case s.Worker(cfg) == "":
		return []schema.Reason{schema.Because(schema.InvalidInput, cfg.EditCommand(), "the campaign has no worker to hear it: add a role of that kind")}
	}
	return slices.Concat(s.NeverLands(), s.WhileLanding())
}
