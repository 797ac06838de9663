package state

import (
	"slices"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// Apply adds one record, with its decoded data, to the state.
func Apply(s *State, r ledger.Record, data Record) {
	if s.Records == 0 {
		s.first, s.Submitted, s.editors = r.Hash, r.Time, map[string][]string{}
		s.traces = map[string]Trace{}
	}
	s.Records, s.held = s.Records+1, nil
	offer := s.Offer
	data.apply(s, r.Time)
	if s.Offer != nil && s.Offer != offer {
		s.rememberOffer()
	}
	if s.Closed() && s.closedAt.IsZero() {
		s.closedAt = r.Time
	}
}

func (s *State) handOff(k Checkpoint) {
	s.handoffs = append(s.handoffs, k)
	s.repair(k)
	s.reopened = len(s.openSurprises()) > 0
	s.queue.requeued = nil
	s.refusedCommit = nil
}

func (s *State) pinInputs(inputs []evidence.File) {
	if !slices.Equal(s.Inputs, inputs) {
		s.replaced.inputs++
	}
	s.Inputs = inputs
}

// record makes id the candidate's identity.
func (s *State) record(id Identity) {
	if slices.ContainsFunc(s.Identity.Artifacts, func(f evidence.File) bool { return !slices.Contains(id.Artifacts, f) }) {
		s.replaced.artifacts++
	}
	s.Identity = id
	s.sources = append(s.sources, id.Source)
	people := s.editors[id.Source.Binding]
	for _, mark := range id.ByHand {
		if !slices.Contains(people, mark.By.Person) {
			people = append(people, mark.By.Person)
		}
	}
	for _, run := range s.Runs {
		if run.Interactive && run.Changed && !slices.Contains(people, run.By.Person) {
			people = append(people, run.By.Person)
		}
	}
	s.editors[id.Source.Binding] = people
}

func (r SubmittedRecord) apply(s *State, _ time.Time) {
	s.Contract, s.Digest = r.Contract, r.Digest
	s.Issue, s.request = r.Issue, r.Request
	s.proposers = []string{r.By.Run}
}

func (r BudgetedRecord) apply(s *State, _ time.Time) {
	s.touch(r.By)
	s.budgetUSD = r.BudgetUSD
}

func (r AcceptedRecord) apply(s *State, _ time.Time) {
	s.Branches, s.PullBranch = r.Branches, r.PullBranch
}

func (CancelledRecord) apply(s *State, _ time.Time) { s.cancelled = true }

func (r HeldRecord) apply(s *State, _ time.Time) { s.held = r.Reasons }

func (r RebasingRecord) apply(s *State, at time.Time) {
	s.touch(r.By)
	if s.displaced == nil && !s.answersForge(r) { // Approved work that another landed before has not failed.
		s.untried = len(s.Runs)
		if r.By.Automatic && s.Offer == nil {
			s.queue.turn = at
		}
	}
	s.rebasing = &r
	if s.savedWork == nil {
		s.savedWork = map[string]*RebasingRecord{}
	}
	s.savedWork[r.Identity.Source.Binding] = &r
}

func (r AmendedRecord) apply(s *State, _ time.Time) {
	s.touch(r.By)
	// More money, other roles or another title ask nothing new of the work.
	same := r.Contract
	same.BudgetUSD = s.Contract.BudgetUSD
	same.Roles = s.Contract.Roles
	same.Title = s.Contract.Title
	same.Reviewers = s.Contract.Reviewers
	same.ManualApproval = s.Contract.ManualApproval
	same.EditsTests = s.Contract.EditsTests // The checks say whether the work will do.
	if s.hasPushToTakeUp() {                // Nor does the scope that someone's commit needs.
		same.Write = s.Contract.Write
	}
	s.reopened = s.reopened || s.Digest != DigestOf(same)
	if r.Contract.BudgetUSD != s.Contract.BudgetUSD {
		s.budgetUSD = 0
	}
	s.proposers = append(s.proposers, r.By.Run)
	s.Contract, s.Digest = r.Contract, r.Digest
	s.refusedCommit = nil
	s.queue.requeued = nil
	s.pinInputs(r.Inputs)
}

func (r PinnedRecord) apply(s *State, at time.Time) {
	s.takeUpMerges(r.By)
	if r.Clean && s.rebasing != nil {
		s.carryHandoff(s.rebasing.Identity.Source, r.Identity.Source)
	}
	if s.rebasing != nil {
		s.noteRebase(s.rebasing)
		if s.rebasing.Undoes && s.request != nil {
			s.noteUndone(r, at)
		}
	}
	if s.Landing != nil {
		s.interrupted = slices.Concat(s.interrupted, s.Landing.Repos)
	}
	s.displaced = nil
	s.refusedCommit = nil
	s.queue.requeued = nil
	s.evidenceAtPin = len(s.Evidence)
	s.folder, s.Baselines, s.rebasing, s.Landing = r.Folder, r.Baselines, nil, nil
	if s.Branches == nil {
		s.Branches = map[string]string{}
	}
	for name, baseline := range r.Baselines {
		s.Branches[name] = baseline.Branch
	}
	s.pinInputs(r.Inputs)
	s.record(r.Identity)
}

func (r RunStart) apply(s *State, at time.Time) {
	s.Runs = append(s.Runs, &Run{RunStart: r, RunResult: RunResult{Outcome: Running}, Started: at})
	s.touch(r.By)
	s.sources = append(s.sources, r.From)
	s.traces[r.ID] = Trace{Baselines: s.Baselines}
}

func (r RunEndedRecord) apply(s *State, at time.Time) {
	run := s.Run(r.Run)
	if run == nil || run.Outcome != Running {
		return
	}
	run.RunResult, run.Ended, s.displaced = r.RunResult, at, nil
	s.queue.joined = at
	if r.Stopped {
		s.stopped = r.Run
	}
	if i := slices.IndexFunc(r.Reasons, func(why schema.Reason) bool { return asksForRebase(why, s.ID) }); i >= 0 {
		s.displaced = &r.Reasons[i]
	}
	s.Identity.Violations = slices.Concat(s.Identity.Violations, r.Violations)
	if r.Identity == nil {
		return
	}
	s.record(*r.Identity)
	s.traces[run.ID] = Trace{Baselines: s.traces[run.ID].Baselines, Left: r.Identity.Source}
	if last := s.LastCheckpoint(run.ID); last != nil && run.Outcome == Complete {
		s.handOff(*last)
		s.hear(run)
	}
}

// asksForRebase also reads a record from before reasons had a remedy. That text is frozen.
func asksForRebase(why schema.Reason, id string) bool {
	return why.Remedy == remedy.KindRebase || why.Remedy == "" && why.Next == "runagent rebase "+id
}

func (r CheckpointRecord) apply(s *State, at time.Time) {
	r.Time = at
	s.touch(r.By)
	s.Checkpoints = append(s.Checkpoints, r.Checkpoint)
	s.sources = append(s.sources, r.Source)
	if r.Identity == nil {
		return
	}
	s.handOff(r.Checkpoint)
	s.queue.joined = at
	s.pinInputs(r.Inputs)
	s.record(*r.Identity)
	if r.Integrated {
		// Whoever edited the candidate by hand has a part in what was merged from it.
		s.editors[r.Source.Binding] = slices.Concat(s.editors[r.Source.Binding], s.editors[s.Identity.Source.Binding], []string{r.By.Person})
	}
}

func (r SurpriseRecord) apply(s *State, _ time.Time) {
	s.reopened = true
	s.Surprises = append(s.Surprises, Surprise{ID: r.ID, By: r.By, Summary: r.Summary})
}

func (r DecisionRecord) apply(s *State, _ time.Time) {
	s.touch(r.By)
	if i := slices.IndexFunc(s.Surprises, func(u Surprise) bool { return u.ID == r.Surprise }); i >= 0 {
		s.Surprises[i].Resolved, s.Surprises[i].Decision, s.Surprises[i].ResolvedBy = true, r.Decision, r.By
	}
}

func (r Evidence) apply(s *State, at time.Time) {
	r.Time = at
	s.Evidence = append(s.Evidence, r)
	if r.OfMerge {
		s.merging.checked = r.Source.Binding
	}
	if r.Hook {
		s.refusedCommit = nil
		if !r.Passed && !r.misconfigured() {
			s.refusedCommit = &r
			if r.By.Automatic {
				s.queue.turn = at
			}
		}
	}
	s.sources = append(s.sources, r.Source)
}

func (r Verdict) apply(s *State, at time.Time) {
	r.Time = at
	s.touch(r.By)
	r.given = s.now()
	if run := s.Run(r.By.Run); run != nil { // It knows only those of its prompt.
		r.given.directions = run.Directions
	}
	s.queue.joined = at
	s.Verdicts = append(s.Verdicts, r)
	s.reopened = s.reopened && r.Verdict != Approve
	s.sources = append(s.sources, r.Source)
}

func (r LandingRecord) apply(s *State, _ time.Time) { s.Landing = (*Promotion)(&r) }

func (LandingDroppedRecord) apply(s *State, _ time.Time) { s.Landing = nil }

func (r PromotedRecord) apply(s *State, _ time.Time) {
	s.Landing, s.Promotion = nil, (*Promotion)(&r)
	s.sources = append(s.sources, r.Reviewed, r.Landed)
}
