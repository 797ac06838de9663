// Package call holds the operations that a run may ask for as well as a person: one request
// type, one reply type, and the one place that decides what a request from a run is about.
package call

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/socket"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Op names an operation.
type Op string

// The operations.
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
)

// Request asks for one operation. It has no field for who asks: that comes from the connection.
type Request struct {
	Op         Op     `json:"op"`
	Contract   string `json:"contract,omitempty"`
	Integrated bool   `json:"integrated,omitempty"`
	// File names Body, a contract's text, in messages.
	File string `json:"file,omitempty"`
	Body []byte `json:"body,omitempty"`
	// Text is the summary, the decision or the verdict's reason.
	Text      string             `json:"text,omitempty"`
	Next      string             `json:"next,omitempty"`
	Artifacts []string           `json:"artifacts,omitempty"`
	Dir       string             `json:"dir,omitempty"`
	Surprise  string             `json:"surprise,omitempty"`
	Verdict   campaign.Judgement `json:"verdict,omitempty"`
}

// Redact masks the values that these variables have on this machine.
func (r *Request) Redact(variables []string) {
	r.Text, r.Next, r.Body = agent.Redact(variables, r.Text), agent.Redact(variables, r.Next), []byte(agent.Redact(variables, string(r.Body)))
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
	Contract   *campaign.Status      `json:"contract,omitempty"`
	Contracts  []*campaign.Status    `json:"contracts,omitzero"`
	Runs       []*campaign.Run       `json:"runs,omitempty"`
	Reviews    []review.Standing     `json:"reviews,omitempty"`
	Checkpoint *campaign.Checkpoint  `json:"checkpoint,omitempty"`
	Surprise   *campaign.Surprise    `json:"surprise,omitempty"`
	Verdict    *campaign.Verdict     `json:"verdict,omitempty"`
	Evidence   []campaign.Evidence   `json:"evidence,omitzero"`
	Claims     []promotion.Claim     `json:"claims,omitempty"`
	Diff       *promotion.Difference `json:"diff,omitempty"`
	// Output holds the end of each failed check's log, by criterion.
	Output map[string]string `json:"output,omitempty"`
}

// Session carries out requests for one caller.
type Session struct {
	Campaign *campaign.Campaign
	By       campaign.Caller
	// OnCheck, if set, is told of each criterion as its command starts.
	OnCheck func(campaign.Criterion)
	// judge marks the run of a review, whose verdict is about no contract.
	judge bool
}

// Do carries out a request.
func (s Session) Do(ctx context.Context, req Request) *Reply {
	var reply Reply
	reply.Set(s.do(ctx, req, &reply))
	return &reply
}

func (s Session) do(ctx context.Context, req Request, reply *Reply) (err error) {
	c := s.Campaign
	work := promotion.Request{By: s.By, Contract: req.Contract, Integrated: req.Integrated, OnCheck: s.OnCheck}
	switch req.Op {
	case Validate, Submit, Amend:
		return s.contractFile(ctx, req, reply)
	case Status:
		return s.status(ctx, req.Contract, reply)
	case Resolve:
		surprise, err := c.Resolve(ctx, s.By, req.Surprise, req.Text)
		reply.Surprise = unlessFailed(&surprise, err)
		return err
	case Verify:
		if req.Contract == "" {
			return s.verifyCampaign(ctx, reply)
		}
		reply.Claims, err = promotion.Verify(ctx, c, work)
		return err
	}
	if req.Contract == "" && (req.Op != Checkpoint || s.By.Run == "") && !s.judge {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent status", "name the contract: --contract ID, or a tool's argument `contract`"))
	}
	switch req.Op {
	case Accept:
		return s.thenStatus(ctx, req.Contract, reply, c.Accept(ctx, s.By, req.Contract))
	case Cancel:
		return s.thenStatus(ctx, req.Contract, reply, c.Cancel(ctx, s.By, req.Contract))
	case Checkpoint:
		k, err := c.Checkpoint(ctx, s.By, req.Contract, campaign.Note{Summary: req.Text, Next: req.Next, Artifacts: req.Artifacts, Dir: req.Dir, Integrated: req.Integrated})
		reply.Checkpoint = unlessFailed(k, err)
		return err
	case Raise:
		surprise, err := c.Raise(ctx, s.By, req.Contract, req.Text)
		reply.Surprise = unlessFailed(&surprise, err)
		return err
	case Verdict:
		verdict, err := c.Judge(ctx, s.By, req.Contract, req.Verdict, req.Text, req.Integrated)
		reply.Verdict = unlessFailed(verdict, err)
		return err
	case Check:
		reply.Evidence, err = promotion.Check(ctx, c, work)
		reply.Output = map[string]string{}
		for _, e := range reply.Evidence {
			if !e.Passed {
				reply.Output[e.Criterion] = c.LogTail(e.Log, 3000)
			}
		}
		return err
	case Diff:
		reply.Diff, err = promotion.Diff(ctx, c, work)
		return err
	}
	return schema.Refuse(schema.Because(schema.InvalidInput, "runagent --help", "unknown operation %q", req.Op))
}

func (s Session) verifyCampaign(ctx context.Context, reply *Reply) (err error) {
	var found schema.Findings
	reply.Claims, err = promotion.VerifyCampaign(ctx, s.Campaign)
	found.Take(err)
	if reviews, err := review.Audit(s.Campaign); reviews > 0 || err != nil {
		reply.Claims = append(reply.Claims, promotion.Claim{Text: fmt.Sprintf("the chains of %d reviews are intact", reviews), OK: err == nil})
		found.Take(err)
	}
	return found.Err()
}

func unlessFailed[T any](value *T, err error) *T {
	if err != nil {
		return nil
	}
	return value
}

func (s Session) contractFile(ctx context.Context, req Request, reply *Reply) error {
	action := map[Op]roles.Action{Submit: roles.Submit, Amend: roles.Amend}[req.Op]
	if action != "" {
		if err := s.By.May(action); err != nil {
			return err
		}
	}
	k, err := s.Campaign.ReadContract(ctx, req.File, bytes.NewReader(req.Body))
	switch {
	case err != nil || req.Op == Validate:
		return err
	case req.Op == Submit:
		err = s.Campaign.Submit(ctx, s.By, k)
	default:
		err = s.Campaign.Amend(ctx, s.By, k)
	}
	return s.thenStatus(ctx, k.ID, reply, err)
}

func (s Session) thenStatus(ctx context.Context, id string, reply *Reply, err error) error {
	if err != nil {
		return err
	}
	return s.status(ctx, id, reply)
}

func (s Session) status(ctx context.Context, id string, reply *Reply) (err error) {
	if id != "" {
		reply.Contract, err = s.Campaign.Status(ctx, id)
		return err
	}
	var found schema.Findings
	reply.Contracts, err = s.Campaign.Statuses(ctx)
	found.Take(err)
	loose, err := s.Campaign.Settle(ctx, "")
	if found.Take(err); err == nil {
		reply.Runs = loose.Runs
	}
	reply.Reviews, err = review.Standings(s.Campaign)
	found.Take(err)
	return found.Err()
}

// Serve returns the function by which a launcher answers its run.
func Serve(c *campaign.Campaign) func(context.Context, campaign.RunStart, []byte) []byte {
	return func(ctx context.Context, run campaign.RunStart, data []byte) []byte {
		var req Request
		reply := &Reply{}
		if err := json.Unmarshal(data, &req); err != nil {
			reply.Set(schema.Refuse(schema.Because(schema.InvalidInput, "runagent --help", "the request is malformed: %v", err)))
		} else if err := confine(&req, run); err != nil {
			reply.Set(err)
		} else {
			req.Redact(c.Config.Roles[run.Role].Env)
			reply = Session{Campaign: c, By: run.Caller(), judge: run.Review != ""}.Do(ctx, req)
		}
		out, _ := json.Marshal(reply) // A reply holds nothing that JSON cannot.
		return out
	}
}

// confine makes a run's request about the run's own contract and source, whatever it names.
// Only work on contracts themselves, and a run that has no contract, may name another.
func confine(req *Request, run campaign.RunStart) error {
	if run.Review != "" && (req.Op != Verdict && req.Op != Checkpoint || len(req.Artifacts) > 0) {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent verdict --help", "run %s judges a proposed change, and can only give a verdict: the diff is in its prompt", run.ID))
	}
	own := campaign.ContractOf(run.ID)
	named := req.Contract
	switch req.Op {
	case Validate, Submit, Amend, Accept, Cancel:
		return nil
	case Resolve:
		named = campaign.ContractOf(req.Surprise)
	}
	if own == "" && req.Op != Checkpoint && req.Op != Verdict {
		return nil
	}
	if named != "" && named != own || req.Integrated && !run.Integrated {
		return schema.Refuse(schema.Because(schema.NotAuthorized, "runagent status",
			"run %s acts only on the contract and the source that it was launched for", run.ID))
	}
	req.Contract, req.Integrated = own, run.Integrated
	return nil
}

// Send makes a request from inside a run.
func Send(ctx context.Context, req Request) (*Reply, error) {
	data, err := json.Marshal(req)
	if err != nil {
		return nil, err
	}
	if data, err = socket.Call(ctx, data); err != nil {
		return nil, schema.Refuse(schema.Because(schema.NotAuthorized, "runagent --help", "this run's launcher does not answer it: %v", err))
	}
	var reply Reply
	if err := json.Unmarshal(data, &reply); err != nil {
		return nil, fmt.Errorf("read the launcher's reply: %w", err)
	}
	return &reply, nil
}
