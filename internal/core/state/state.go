// Package state holds what a contract's records say, and what follows from them. It does no I/O.
//
// Package campaign has aliases of its types, so their exported fields and methods are public.
// What is only for runagent's own packages is a function.
package state

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

// State is one contract, folded from its records.
type State struct {
	ID       string
	Contract Contract
	// Digest names the current version of the contract.
	Digest string
	// Branches is nil until the contract is accepted, and Baselines until it has a candidate.
	Branches  map[string]string
	Baselines map[string]Baseline
	Inputs    []evidence.File
	Identity  Identity

	Runs        []*Run
	Checkpoints []Checkpoint
	Surprises   []Surprise
	Evidence    []Evidence
	Verdicts    []Verdict
	// BaselineResults are what the criteria gave on the baseline. None is about the work.
	BaselineResults []BaselineResult

	// Landing is a promotion that has begun; Promotion one that is done.
	Landing   *Promotion
	Promotion *Promotion
	// Pull is set for a review contract.
	Pull *Pull
	// Issue is set for a contract that comes from an issue.
	Issue *Issue
	// PullBranch is the branch, named at acceptance, on which the work is offered. Pushed are all the commits that have been.
	PullBranch string
	Offer      *Offer
	Pushed     []string
	// Records counts the records.
	Records int
	// Submitted is the time of the first.
	Submitted time.Time

	first     string
	folder    string
	cancelled bool
	closed    bool
	relinked  relinked
	// verdictsAtOffer counts the verdicts from before the present commits were offered.
	verdictsAtOffer int
	offering        offering
	feedback        []Heard
	merging         merging
	rebasing        *RebasingRecord
	handoffs        []Checkpoint
	directions      []Direction
	// request is nil unless runagent wrote the contract. undone says that a revert's commits have been taken back.
	request *Request
	undone  bool
	// interrupted are the commits of the promotions that a rebase gave up on. Some of them have landed.
	interrupted []Landing
	// proposers are the runs that submitted a version of the contract.
	proposers []string
	// budgetUSD, unless 0, takes the place of the contract's.
	budgetUSD float64
	// traces has, by run, what [TraceOf] returns.
	traces map[string]Trace
	// closedAt is when it was promoted, cancelled or closed.
	closedAt time.Time
	// reopened is set from a surprise or an amendment until the next handoff with no surprise open.
	reopened bool
	// displaced is the reason why the last run left a worktree off its baseline, until a rebase.
	displaced *schema.Reason
	// refusedCommit is the hook that refused the work, until the next handoff, amendment or rebase.
	refusedCommit *Evidence
	queue         queueing
	// savedWork has, by binding, the rebase that saved that source in git.
	savedWork map[string]*RebasingRecord
	// evidenceAtPin counts the results from before the baselines were last pinned.
	evidenceAtPin int
	// env is the campaign's `env` as evidence records it. It is nil where no campaign is at hand.
	env *[]string
	// campaignRequires is what the campaign's configuration requires now, and stored has the sources to match with it.
	campaignRequires Requirement
	stored           map[Subject]evidence.Source
	// inputRoutes is what [SetInputRoutes] was told.
	inputRoutes map[string][]evidence.Path
	// held is why an automatic step was not taken, until the next record.
	held []schema.Reason
	// untried is the first run since a person last acted, and stopped one that a person stopped since.
	untried int
	stopped string
	// replaced and overwritten say what has changed under the verdicts.
	replaced    replaced
	overwritten map[SourceRef][]evidence.Path
	// editors holds every recorded binding, with the people whose own edits are in it.
	editors map[string][]string
	// sources lists every stored source that a record cites.
	sources []SourceRef
}

// Run is one launch of one role.
type Run struct {
	RunStart
	RunResult
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"`
}

// Surprise is a finding that contradicts the contract.
type Surprise struct {
	ID         string `json:"id"`
	By         Caller `json:"by"`
	Summary    string `json:"summary"`
	Resolved   bool   `json:"resolved"`
	Decision   string `json:"decision,omitempty"`
	ResolvedBy Caller `json:"resolved_by,omitzero"`
}

// Stage is a contract's place in its life, which JSON calls its state. The set may grow.
type Stage string

// The stages.
const (
	Proposed  Stage = "proposed"
	Accepted  Stage = "accepted"
	Blocked   Stage = "blocked"
	Promoted  Stage = "promoted"
	Cancelled Stage = "cancelled"
	// Closed is for a review contract whose pull request is closed.
	Closed Stage = "closed"
)

// Stage returns the contract's place in its life.
func (s *State) Stage() Stage {
	switch {
	case s.Promotion != nil:
		return Promoted
	case s.cancelled:
		return Cancelled
	case s.closed:
		return Closed
	case s.Branches == nil:
		return Proposed
	case len(s.openSurprises()) > 0:
		return Blocked
	}
	return Accepted
}

// Closed reports whether the contract is promoted, cancelled or closed. Only news of a cancelled
// contract's pull requests is recorded after that.
func (s *State) Closed() bool { return s.Promotion != nil || s.cancelled || s.closed }

// Pinned reports whether the contract has a baseline and a candidate.
func (s *State) Pinned() bool { return s.Baselines != nil }

// RepoNames lists the candidate's repositories, sorted.
func (s *State) RepoNames() []string { return slices.Sorted(maps.Keys(s.Baselines)) }

// Run returns the run with this id, or nil.
func (s *State) Run(id string) *Run {
	for _, run := range slices.Backward(s.Runs) {
		if run.ID == id {
			return run
		}
	}
	return nil
}

// Live returns the runs that have no outcome yet. A contract has at most one.
func (s *State) Live() []*Run {
	return slices.DeleteFunc(slices.Clone(s.Runs), func(r *Run) bool { return r.Outcome != Running })
}

// LastCheckpoint returns the newest checkpoint that a run made, or nil.
func (s *State) LastCheckpoint(run string) *Checkpoint {
	for i, k := range slices.Backward(s.Checkpoints) {
		if k.By.Run == run {
			return &s.Checkpoints[i]
		}
	}
	return nil
}

// InputsDigest names the pinned inputs. Evidence counts only for the inputs that it saw.
func (s *State) InputsDigest() string { return filesDigest(s.Inputs) }

func filesDigest(files []evidence.File) string {
	data, _ := json.Marshal(append([]evidence.File{}, files...)) // Strings and numbers cannot fail.
	return evidence.Digest(data)
}

func (s *State) openSurprises() []Surprise {
	return slices.DeleteFunc(slices.Clone(s.Surprises), func(u Surprise) bool { return u.Resolved })
}
