package campaign

import (
	"github.com/runagent/runagent/internal/core/clean"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
)

// These types are declared, with their fields and methods, in the packages that the aliases name.
type (
	// Cleaning is what campaign.Campaign.Clean did with one contract, or would do.
	Cleaning = clean.Cleaning
	// SavedWork is a commit of one worktree as it was when campaign.Campaign.Clean removed it.
	SavedWork = clean.SavedWork
	// ClusterSettings say where Temporal is, and where machines find the coordinator.
	ClusterSettings = config.ClusterSettings
	// ClusterTLS names PEM files for the connection to Temporal.
	ClusterTLS = config.ClusterTLS
	// Config is campaign/campaign.yaml, with defaults filled in.
	Config = config.Config
	// Program is a program and its arguments.
	Program = config.Program
	// Repo is one repository of the campaign.
	Repo = config.Repo
	// CommitSettings say how the commit that lands in a repository is made.
	CommitSettings = config.CommitSettings
	// Role says which agent does a kind of work, and how.
	Role = config.Role
	// Price is what a model's tokens cost.
	Price = config.Price
	// MCPServer is an MCP server that a role is given.
	MCPServer = config.MCPServer
	// Criterion is a condition of the work.
	Criterion = config.Criterion
	// Duration is written as in Go, with "d" for days too: 90s, 30m, 7d.
	Duration = config.Duration
	// Forge is where the pull-request gate works, and as whom.
	Forge = config.Forge
	// ForgeApp is a GitHub App.
	ForgeApp = config.ForgeApp
	// Builder is the account that opens the campaign's pull requests.
	Builder = config.Builder
	// ForgeRepo says which pull requests of a repository are reviewed.
	ForgeRepo = config.ForgeRepo
	// Watch turns the pull requests that ask for one person's review into review contracts, or
	// the issues that have a label into proposed contracts.
	Watch = config.Watch
	// DigestSettings say how approved merges are told to Slack.
	DigestSettings = config.DigestSettings
	// Confinement is the sandbox of a run, a check or a setup.
	Confinement = confine.Confinement
	// Sight is how much of the campaign a sealed command sees.
	Sight = confine.Sight
	// Custody is the sole right to launch on, rebase, checkpoint by hand or promote one contract.
	Custody = site.Custody
	// Caller is who asks for an operation: a run, or a person.
	Caller = state.Caller
	// Contract is a bounded piece of work.
	Contract = state.Contract
	// Cast names the roles that a contract wants in place of the usual ones.
	Cast = state.Cast
	// Action is the kind of thing that a contract needs next.
	Action = state.Action
	// Step is what a contract needs next, as far as the ledger tells.
	Step = state.Step
	// Offer is work that passed the gate, and is to land through pull requests.
	Offer = state.Offer
	// OfferedPull is one repository's part of an offer.
	OfferedPull = state.OfferedPull
	// PullMerge is what the merge of one offered pull request did.
	PullMerge = state.PullMerge
	// Ending is how an offered pull request ended.
	Ending = state.Ending
	// Issue is the issue that a contract comes from.
	Issue = state.Issue
	// Pull is the pull request that a review contract is about.
	Pull = state.Pull
	// Baseline is the pinned starting point of one repository's worktree.
	Baseline = state.Baseline
	// SourceRef names a stored [evidence.Source] and its binding.
	SourceRef = state.SourceRef
	// Identity is what a write-scope run must find when it starts, and who is answerable for it.
	Identity = state.Identity
	// Mark follows a change to one file until it is undone.
	Mark = state.Mark
	// RunStart is what is fixed when a run is reserved.
	RunStart = state.RunStart
	// Outcome is how a run ended.
	Outcome = state.Outcome
	// RunResult is how a run ended.
	RunResult = state.RunResult
	// Tokens counts a run's own use of its model.
	Tokens = state.Tokens
	// Checkpoint is what a run or a person leaves for the next.
	Checkpoint = state.Checkpoint
	// Evidence is the result of a criterion's command, which runagent ran itself.
	Evidence = state.Evidence
	// BaselineResult is the result of a criterion's command on the baseline.
	BaselineResult = state.BaselineResult
	// TestResults is what one report said.
	TestResults = state.TestResults
	// Comparison is how a criterion's result on the work stands beside the baseline's.
	Comparison = state.Comparison
	// OldTests is how the work's source did under the baseline's tests.
	OldTests = state.OldTests
	// CheckResult is a piece of evidence as it is shown, beside the baseline's results and the earlier ones.
	CheckResult = state.CheckResult
	// Remark is one thing to know about a check, beside whether it passed.
	Remark = state.Remark
	// Names are some tests, or some files.
	Names = state.Names
	// Judgement is what a verdict says.
	Judgement = state.Judgement
	// Verdict is a judgement of one binding under one version of the contract.
	Verdict = state.Verdict
	// Finding is what a verdict says about one line.
	Finding = state.Finding
	// Promotion says what landed, or is about to.
	Promotion = state.Promotion
	// Landing moves one branch.
	Landing = state.Landing
	// MergedFile is a file that landed merged by lines.
	MergedFile = state.MergedFile
	// Snapshot is a source that was just read from disk, byte by byte.
	Snapshot = state.Snapshot
	// Spend is what some runs cost.
	Spend = state.Spend
	// Budget is a cap that several runs share.
	Budget = state.Budget
	// Subject is the source that a decision is about.
	Subject = state.Subject
	// State is one contract, folded from its records.
	State = state.State
	// Run is one launch of one role.
	Run = state.Run
	// Direction is what a person has told a contract's worker.
	Direction = state.Direction
	// Round is one run of a pilot towards a plan.
	Round = state.Round
	// Surprise is a finding that contradicts the contract.
	Surprise = state.Surprise
	// Stage is a contract's place in its life, which JSON calls its state.
	Stage = state.Stage
)

// The actions.
const (
	ToAccept     = state.ToAccept
	ToWait       = state.ToWait
	ToResolve    = state.ToResolve
	ToWork       = state.ToWork
	ToCheck      = state.ToCheck
	ToReview     = state.ToReview
	ToRebase     = state.ToRebase
	ToPromote    = state.ToPromote
	ToOffer      = state.ToOffer
	ToMerge      = state.ToMerge
	ToCheckMerge = state.ToCheckMerge
	ToClose      = state.ToClose
	ToDecide     = state.ToDecide
)

// The stages.
const (
	Proposed  = state.Proposed
	Accepted  = state.Accepted
	Blocked   = state.Blocked
	Promoted  = state.Promoted
	Cancelled = state.Cancelled
	Closed    = state.Closed
)

// The outcomes, and Running for a run that has none yet.
const (
	Running    = state.Running
	Complete   = state.Complete
	Incomplete = state.Incomplete
	Failed     = state.Failed
)

// The judgements.
const (
	Approve  = state.Approve
	Reject   = state.Reject
	Escalate = state.Escalate
)

// The endings.
const (
	Merged          = state.Merged
	MergedOtherwise = state.MergedOtherwise
	ClosedUnmerged  = state.ClosedUnmerged
)

// The values of Sight.
const (
	SeesNothing   = confine.SeesNothing
	SeesCandidate = confine.SeesCandidate
	SeesCheckouts = confine.SeesCheckouts
)
