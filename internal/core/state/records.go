package state

import (
	"time"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Record is the data of one ledger record. fold.go says how each changes the state.
type Record interface {
	apply(s *State, at time.Time)
}

// SubmittedRecord proposes a contract.
type SubmittedRecord struct {
	By       Caller   `json:"by"`
	Contract Contract `json:"contract"`
	Digest   string   `json:"contract_digest"`
	// Issue ties the contract, for good, to the issue that it comes from.
	Issue *Issue `json:"issue,omitempty"`
	// Request is set if runagent wrote the contract itself.
	Request *Request `json:"request,omitempty"`
}

// BudgetedRecord gives a contract another budget. The contract itself stays as it is.
type BudgetedRecord struct {
	By        Caller  `json:"by"`
	BudgetUSD float64 `json:"budget_usd"`
}

// AmendedRecord replaces a contract with a new version.
type AmendedRecord struct {
	By       Caller          `json:"by"`
	Contract Contract        `json:"contract"`
	Digest   string          `json:"contract_digest"`
	Inputs   []evidence.File `json:"inputs,omitempty"`
}

// AcceptedRecord lets work start, and fixes the target branches.
type AcceptedRecord struct {
	By         Caller            `json:"by"`
	Branches   map[string]string `json:"branches"`
	PullBranch string            `json:"pull_branch,omitempty"`
}

// CancelledRecord gives a contract up.
type CancelledRecord struct {
	By Caller `json:"by"`
}

// HeldRecord says why an automatic step could not be taken.
type HeldRecord struct {
	By      Caller          `json:"by"`
	Reasons []schema.Reason `json:"reasons"`
}

// RequeuedRecord sends approved work that could not land as it is to the back of the queue.
type RequeuedRecord struct {
	By     Caller        `json:"by"`
	Reason schema.Reason `json:"reason"`
}

// Baseline is the pinned starting point of one repository's worktree.
type Baseline struct {
	Branch string `json:"branch"`
	Commit string `json:"commit"`
	// Manifest is the digest of the fresh worktree's manifest.
	Manifest string `json:"manifest"`
	// SetupFiles is the digest of a manifest of what `copy` and `setup` made there and git does not
	// ignore, or "" if they made nothing of the kind.
	SetupFiles string `json:"setup_files,omitempty"`
	// SetupDue says that a rebase changed what `setup` installs from, and that it has not succeeded since.
	SetupDue bool `json:"setup_due,omitempty"`
	// Worktree is the worktree's name in the repository's git folder.
	Worktree string `json:"worktree"`
}

// PinnedRecord fixes the candidate's baselines, when it is made and after each rebase.
type PinnedRecord struct {
	By        Caller              `json:"by"`
	Folder    string              `json:"folder"`
	Baselines map[string]Baseline `json:"baselines"`
	Inputs    []evidence.File     `json:"inputs,omitempty"`
	Identity  Identity            `json:"identity"`
	// Clean says that it ends a rebase which left no conflict, and took in no edit on its way.
	Clean bool `json:"clean,omitempty"`
}

// RebasingRecord is written before a rebase touches a worktree, so that it can be finished.
type RebasingRecord struct {
	By       Caller           `json:"by"`
	Repos    map[string]Merge `json:"repos"`
	Identity Identity         `json:"identity"`
	// Undoes says that the merges also take back the commits that the contract reverts.
	Undoes bool `json:"undoes,omitempty"`
}

// Merge is one repository's part of a rebase.
type Merge struct {
	Branch string `json:"branch"`
	Tip    string `json:"tip"`
	// Work is a commit of the candidate before the rebase, and Tree is that merged onto Tip.
	Work string `json:"work"`
	Tree string `json:"tree"`
	// Pushed is someone's commit on the offer's branch, which Tree takes up. PushedOn is where it left
	// the target branch, and PushedBy are the authors of the commits that it adds.
	Pushed   string   `json:"pushed,omitempty"`
	PushedOn string   `json:"pushed_on,omitempty"`
	PushedBy []string `json:"pushed_by,omitempty"`
}

// SourceRef names a stored [evidence.Source] and its binding.
type SourceRef struct {
	Binding string `json:"binding"`
	Object  string `json:"object,omitempty"`
}

// Identity is what a write-scope run must find when it starts, and who is answerable for it.
type Identity struct {
	Source    SourceRef       `json:"source"`
	Artifacts []evidence.File `json:"artifacts,omitempty"`
	// Violations are changes still left from a run that had no authority for them.
	Violations []Mark `json:"violations,omitempty"`
	// ByHand are changes still left from a person's own edits.
	ByHand []Mark `json:"by_hand,omitempty"`
	// Conflicts are files that a rebase could not merge and nobody has repaired.
	Conflicts []evidence.Path `json:"conflicts,omitempty"`
}

// Mark follows a change to one file until it is undone, or to so many that their folder stands for them.
type Mark struct {
	File evidence.Path `json:"file"`
	By   Caller        `json:"by"`
	// Before is the file's earlier state, if that was not the baseline's.
	Before *string `json:"before,omitempty"`
	// After is its state after the change; "" means deleted.
	After string `json:"after"`

	// Files counts the files of a folder's mark, whose File ends in a slash. It is 0 for one file.
	Files int `json:"files,omitempty"`
	// Undone is the digest of the changes that are left in the folder once all that By did there is undone.
	Undone string `json:"undone,omitempty"`
	// List, if set, is the digest of a stored object with the mark of each of those files.
	List string `json:"list,omitempty"`
}

// RunStart is what is fixed when a run is reserved.
type RunStart struct {
	ID         string      `json:"id"`
	By         Caller      `json:"by"`
	Role       string      `json:"role"`
	Kind       roles.Kind  `json:"kind"`
	Runner     string      `json:"runner"`
	Model      string      `json:"model,omitempty"`
	Scope      roles.Scope `json:"scope"`
	Integrated bool        `json:"integrated,omitempty"`
	// Review is the review of a pull request or a branch that the run judges. It then has no From.
	Review string `json:"review,omitempty"`
	// Issue is the issue that a pilot was launched on. What the run submits is tied to it.
	Issue *Issue `json:"issue,omitempty"`
	// Plan is set for a pilot that works towards a plan.
	Plan *Round `json:"plan,omitempty"`
	// Interactive says that the person in By was at the run's terminal. What it changed is their work too.
	Interactive bool `json:"interactive,omitempty"`
	// Resumes is the run whose session this one continues.
	Resumes        string `json:"resumes,omitempty"`
	ContractDigest string `json:"contract_digest,omitempty"`
	// The three digests name stored objects: the whole prompt, the role's own part of it, and
	// the effective configuration.
	PromptDigest     string `json:"prompt_digest"`
	RolePromptDigest string `json:"role_prompt_digest"`
	ConfigDigest     string `json:"config_digest"`
	// Sandbox is the confinement that was in force.
	Sandbox string `json:"sandbox"`
	// Machine is where it ran, if not here. Job is that one attempt: no other's calls or results count.
	Machine string `json:"machine,omitempty"`
	Job     string `json:"job,omitempty"`
	// AllowanceUSD is what the budgets of the contract and the campaign left for it; 0 is no cap.
	AllowanceUSD float64 `json:"allowance_usd,omitempty"`
	// Feedback counts the entries of feedback from the forge that its prompt covers, from the contract's first.
	Feedback int `json:"feedback,omitempty"`
	// Directions counts those that its prompt has, from the contract's first.
	Directions int `json:"directions,omitempty"`
	// Tag marks the run's processes.
	Tag  string    `json:"tag,omitempty"`
	From SourceRef `json:"from,omitzero"`
}

// Outcome is how a run ended. The set may grow; only [Complete] means yes.
type Outcome string

// The outcomes, and Running for a run that has none yet.
const (
	Running    Outcome = "running"
	Complete   Outcome = "complete"
	Incomplete Outcome = "incomplete"
	Failed     Outcome = "failed"
)

// RunResult is how a run ended. What the agent's stream did not state is null.
type RunResult struct {
	Outcome       Outcome         `json:"outcome,omitempty"`
	Reasons       []schema.Reason `json:"reasons,omitempty"`
	SessionID     *string         `json:"session_id"`
	ObservedModel *string         `json:"observed_model"`
	CostUSD       *float64        `json:"cost_usd"`
	Tokens        *Tokens         `json:"tokens"`
	RateLimited   bool            `json:"rate_limited,omitempty"`
	RetryAt       *time.Time      `json:"retry_at,omitempty"`
	Denied        []string        `json:"denied,omitempty"`
	// Unauthorized says that the provider refused the key or login.
	Unauthorized bool `json:"unauthorized,omitempty"`
	// Unavailable says that the provider was overloaded or had a fault of its own, and Exhausted that
	// the account's credit, quota or spend cap is used up.
	Unavailable bool `json:"unavailable,omitempty"`
	Exhausted   bool `json:"exhausted,omitempty"`
	// Unreachable goes with Unavailable if nothing answered at the provider's address, in this run or any before it.
	Unreachable bool `json:"unreachable,omitempty"`
	// CostEstimated says that CostUSD was not stated, and comes from the configuration's `prices`.
	CostEstimated bool `json:"cost_estimated,omitempty"`
	// Stopped says that a person stopped this run, and Interrupted that its launcher or its machine was shut down.
	Stopped     bool `json:"stopped,omitempty"`
	Interrupted bool `json:"interrupted,omitempty"`
	// Redirected says that it was stopped so that the worker hears a new direction.
	Redirected bool `json:"redirected,omitempty"`
	// ReminderDigest names the stored prompt by which the agent was asked for a checkpoint that it forgot.
	ReminderDigest string `json:"reminder_digest,omitempty"`
	// Binding is that of the source at the end; Changed says that it is not the one at the start.
	Binding   string `json:"binding"`
	Changed   bool   `json:"changed"`
	LogDigest string `json:"log_digest,omitempty"`
}

// Tokens counts a run's own use of its model.
type Tokens struct {
	Input  int64 `json:"input"`
	Output int64 `json:"output"`
}

// RunEndedRecord holds a run's outcome, and what it left behind.
type RunEndedRecord struct {
	Run string `json:"run"`
	RunResult
	Identity *Identity `json:"identity,omitempty"`
	// Violations are those of a read-decide run, which records no identity.
	Violations []Mark `json:"violations,omitempty"`
}

// Checkpoint is what a run or a person leaves for the next.
type Checkpoint struct {
	By         Caller          `json:"by"`
	Summary    string          `json:"summary"`
	Next       string          `json:"next,omitempty"`
	Artifacts  []evidence.File `json:"artifacts,omitempty"`
	Source     SourceRef       `json:"source,omitzero"`
	Integrated bool            `json:"integrated,omitempty"`
	Time       time.Time       `json:"time,omitzero"`
}

// CheckpointRecord holds a checkpoint.
type CheckpointRecord struct {
	Checkpoint
	// Only a person's checkpoint records inputs and identity by itself.
	Inputs   []evidence.File `json:"inputs,omitempty"`
	Identity *Identity       `json:"identity,omitempty"`
}

// SurpriseRecord raises a surprise.
type SurpriseRecord struct {
	ID      string `json:"id"`
	By      Caller `json:"by"`
	Summary string `json:"summary"`
}

// DecisionRecord resolves a surprise.
type DecisionRecord struct {
	Surprise string `json:"surprise"`
	By       Caller `json:"by"`
	Decision string `json:"decision"`
}

// Evidence is the result of a criterion's command, which runagent ran itself.
type Evidence struct {
	By             Caller    `json:"by"`
	Criterion      string    `json:"criterion"`
	ContractDigest string    `json:"contract_digest"`
	InputsDigest   string    `json:"inputs_digest"`
	Source         SourceRef `json:"source"`
	Integrated     bool      `json:"integrated,omitempty"`
	Passed         bool      `json:"passed"`
	Exit           int       `json:"exit"`
	TimedOut       bool      `json:"timed_out,omitempty"`
	// Altered lists bound files that the command changed. Such a result proves nothing.
	Altered []evidence.Path `json:"altered,omitempty"`
	Sandbox string          `json:"sandbox"`
	// Env is the campaign's `env` as it was written, so without the values that are passed by name.
	Env []string `json:"env,omitempty"`
	// Reached is a path that the command failed to read because checks may not. It is in a canonical
	// checkout or, if ReachedCandidate is set, in the candidate.
	Reached          string `json:"reached,omitempty"`
	ReachedCandidate bool   `json:"reached_candidate,omitempty"`
	// Missing is a program that the command needs, and that is not installed.
	Missing string `json:"missing,omitempty"`
	// Tests is set for a criterion with a report, and Comparison if the baseline was consulted.
	Tests      *TestResults `json:"tests,omitempty"`
	Comparison *Comparison  `json:"comparison,omitempty"`
	// Hook marks the result of a git hook on the commit that was to land. Criterion is then REPO:NAME.
	Hook bool `json:"hook,omitempty"`
	// TipMoved says that the hook judged files that the target has changed since the baseline, too.
	TipMoved bool `json:"tip_moved,omitempty"`
	// OfMerge marks a result on the commits that the merges of the contract's pull requests made.
	OfMerge bool `json:"of_merge,omitempty"`
	// Machine is where it ran, if not here.
	Machine string `json:"machine,omitempty"`
	// Log names the output for campaign.Campaign.LogFile.
	Log       string    `json:"log"`
	LogDigest string    `json:"log_digest"`
	Time      time.Time `json:"time,omitzero"`
}

// Judgement is what a verdict says.
type Judgement string

// The judgements.
const (
	Approve  Judgement = "approve"
	Reject   Judgement = "reject"
	Escalate Judgement = "escalate"
)

// Promotion says what landed, or is about to.
type Promotion struct {
	By             Caller `json:"by"`
	ContractDigest string `json:"contract_digest"`
	Integrated     bool   `json:"integrated,omitempty"`
	// ByPull says that the commits were merged on the forge, and no local branch was moved.
	ByPull bool `json:"by_pull,omitempty"`
	// Reviewed is the candidate, and Landed a checkout of the result.
	Reviewed SourceRef `json:"reviewed"`
	Landed   SourceRef `json:"landed"`
	// Offered is the tree that was offered, if the merges on the forge made another.
	Offered SourceRef `json:"offered,omitzero"`
	Repos   []Landing `json:"repos"`
	// Reviewers and ManualApproval are what the gate required. The campaign may have added to the contract's by then.
	Reviewers      []string            `json:"reviewers,omitempty"`
	ManualApproval map[string][]string `json:"manual_approval,omitempty"`
}

// Landing moves one branch. From equals To where the contract changed nothing.
type Landing struct {
	Repo   string `json:"repo"`
	Branch string `json:"branch"`
	From   string `json:"from"`
	To     string `json:"to"`
	// Uncommitted are the files of an integrated promotion that To lacks; Tree holds them.
	Uncommitted []evidence.Path `json:"uncommitted,omitempty"`
	Tree        string          `json:"tree,omitempty"`
	// Merged are the files that From had changed too, and that were merged by lines.
	Merged []MergedFile `json:"merged,omitempty"`
	// MergeCommit is the commit that the merge of To's pull request made, and MergedOnto the branch's commit before that.
	// A promotion by pull request that lacks them was checked only as it was offered.
	MergeCommit string `json:"merge_commit,omitempty"`
	MergedOnto  string `json:"merged_onto,omitempty"`
}

// MergedFile is a file that landed as the three-way merge of the reviewed change and the tip's.
type MergedFile struct {
	Path evidence.Path `json:"path"`
	// RenamedFrom is its path at the baseline, if one of the two sides moved it.
	RenamedFrom evidence.Path `json:"renamed_from,omitempty"`
	// Union says that both sides added lines at one place, and that both additions were kept.
	Union bool `json:"union,omitempty"`
	// Baseline, Reviewed and Tip are the digests of stored objects: the three texts as git holds them.
	Baseline string `json:"baseline"`
	Reviewed string `json:"reviewed"`
	Tip      string `json:"tip"`
}

type (
	// LandingRecord is written before the first branch moves.
	LandingRecord Promotion
	// LandingDroppedRecord forgets a landing that moved no branch.
	LandingDroppedRecord struct{}
	// PromotedRecord closes a contract whose work has landed.
	PromotedRecord Promotion
)

// IndexedRecord is the index's note that a contract exists, so that it cannot vanish unnoticed.
type IndexedRecord struct {
	Contract string `json:"contract"`
	First    string `json:"first"`
}
