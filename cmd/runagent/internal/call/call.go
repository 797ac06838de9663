// Package call is the one layer of operations beneath the command line, MCP, drive and the board.
//
// What a run may ask for as well as a person is an [Op], with one request type, one reply type, and
// one place that decides what a run's request is about. What only a person may do is a method of [Person].
package call

import (
	"context"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/pointers"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// Op names an operation.
type Op string

// The operations that a request can name.
const (
	Validate   Op = "validate"
	Submit     Op = "submit"
	Amend      Op = "amend"
	Accept     Op = "accept"
	Cancel     Op = "cancel"
	Checkpoint Op = "checkpoint"
	Raise      Op = "raise"
	Resolve    Op = "resolve"
	Verdict    Op = "verdict"
	Check      Op = "check"
	Verify     Op = "verify-evidence"
	Diff       Op = "diff"
	Status     Op = "status"
	Show       Op = "show"
	Budget     Op = "budget"
	// Tell and Plan are for a person and their own client. No run may ask for them.
	Tell Op = "tell"
	Plan Op = "plan"
)

// Request asks for one operation. It has no field for who asks: that comes from the connection.
type Request struct {
	Op         Op     `json:"op"`
	Contract   string `json:"contract,omitempty"`
	Integrated bool   `json:"integrated,omitempty"`
	// File names Body, a contract's text, in messages.
	File string `json:"file,omitempty"`
	Body []byte `json:"body,omitempty"`
	// Change takes the place of Body in an amendment of Contract.
	Change *Change `json:"change,omitempty"`
	// Text is the summary, the decision, the verdict's reason, the direction, or what a plan is for.
	Text      string             `json:"text,omitempty"`
	Next      string             `json:"next,omitempty"`
	Artifacts []string           `json:"artifacts,omitempty"`
	Dir       string             `json:"dir,omitempty"`
	Surprise  string             `json:"surprise,omitempty"`
	Verdict   campaign.Judgement `json:"verdict,omitempty"`
	// Findings go with a verdict, each as PATH:LINE:TEXT.
	Findings []string `json:"findings,omitempty"`
	// Pointers asks for those in place of a diff.
	Pointers bool `json:"pointers,omitempty"`
	// Run asks for a diff of that run alone. For a plan, it is the round that Answer is about; "" is the last.
	Run    string `json:"run,omitempty"`
	Answer string `json:"answer,omitempty"`
	// All accepts every proposed contract.
	All       bool    `json:"all,omitempty"`
	BudgetUSD float64 `json:"budget_usd,omitempty"`
	// Since limits the campaign's status to what has happened from that time on.
	Since string `json:"since,omitempty"`
}

// Sender carries out a request for one caller. Its error means that the request was not heard.
type Sender func(context.Context, Request) (*Reply, error)

// Redact masks the values that a role's variables, and the campaign's, have on this machine.
func (r *Request) Redact(cfg campaign.Config, role string) {
	variables := slices.Concat(cfg.Roles[role].Env, sandbox.PassedNames(cfg.Env))
	r.Text, r.Next, r.Body = agent.Redact(variables, r.Text), agent.Redact(variables, r.Next), []byte(agent.Redact(variables, string(r.Body)))
	for i, finding := range r.Findings {
		r.Findings[i] = agent.Redact(variables, finding)
	}
}

// Answer is the part that every command's JSON has.
type Answer struct {
	OK      bool            `json:"ok"`
	Reasons []schema.Reason `json:"reasons"`
}

// Set fills the answer in from an operation's error.
func (a *Answer) Set(err error) { a.OK, a.Reasons = err == nil, schema.Reasons(err) }

// Err undoes [Answer.Set].
func (a *Answer) Err() error { return schema.Refuse(a.Reasons...) }

// Reply is the result of an operation, as --json prints it.
type Reply struct {
	Answer
	Contract   *campaign.Status       `json:"contract,omitempty"`
	Contracts  []*campaign.Status     `json:"contracts,omitzero"`
	Runs       []*campaign.Run        `json:"runs,omitempty"`
	Reviews    []review.Standing      `json:"reviews,omitempty"`
	Checkpoint *campaign.Checkpoint   `json:"checkpoint,omitempty"`
	Surprise   *campaign.Surprise     `json:"surprise,omitempty"`
	Verdict    *campaign.Verdict      `json:"verdict,omitempty"`
	Evidence   []campaign.CheckResult `json:"evidence,omitzero"`
	Claims     []promotion.Claim      `json:"claims,omitempty"`
	Proof      *promotion.Proof       `json:"proof,omitempty"`
	Diff       *promotion.Difference  `json:"diff,omitempty"`
	Pointers   []pointers.Section     `json:"pointers,omitzero"`
	// BaselineResults are those with which the evidence was compared. None is about the work.
	BaselineResults []campaign.BaselineResult `json:"baseline_results,omitempty"`
	// Terms are a contract itself, as `contract amend` takes it.
	Terms *campaign.Contract `json:"terms,omitempty"`
	// Withdrawn are the proposals that a plan no longer has.
	Withdrawn []string `json:"withdrawn,omitempty"`
	Total     *Total   `json:"total,omitempty"`
	// Landed is what the evidence branches name, and was not promoted here. It is not verified.
	Landed []site.Attested `json:"landed,omitempty"`
	// Notes point out what stops nothing now, such as a slip in a contract that is valid.
	Notes []string `json:"notes,omitempty"`
	// Output holds the end of each failed check's log, by criterion.
	Output map[string]string `json:"output,omitempty"`
}
