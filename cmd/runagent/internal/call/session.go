package call

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Session carries out requests for one caller.
type Session struct {
	Campaign *campaign.Campaign
	By       campaign.Caller
	// OnCheck, if set, is told of each criterion as its command starts.
	OnCheck func(campaign.Criterion)
	// OnCompare, if set, is told of each further run of a criterion's command, as on the baseline.
	OnCompare func(criterion campaign.Criterion, where string)
	// OnNote, if set, hears at once what stops nothing but should be known, such as a hook that does not run.
	OnNote func(string)
	// mode is that of the calling run, if it is one.
	mode state.Mode
}

// AsPerson carries out a request for whoever git says is at the keyboard. What only reads needs
// no identity. Within a candidate, its contract is the default of all that is about just one.
func (s Session) AsPerson(ctx context.Context, req Request) (_ *Reply, err error) {
	if !slices.Contains([]Op{Status, Verify, Diff, Validate, Show}, req.Op) {
		if s.By, err = s.Campaign.Person(ctx); err != nil {
			return nil, err
		}
	}
	if req.Op != Status && req.Op != Verify && !req.All && req.Run == "" {
		req.Contract = cmp.Or(req.Contract, s.Campaign.Here)
	}
	return s.Do(ctx, req), nil
}

// Do carries out a request.
func (s Session) Do(ctx context.Context, req Request) *Reply {
	var reply Reply
	reply.Set(s.do(ctx, req, &reply))
	return &reply
}

func (s Session) do(ctx context.Context, req Request, reply *Reply) (err error) {
	c := s.Campaign
	work := s.work(req.Contract, req.Integrated, &reply.Notes)
	switch req.Op {
	case Validate, Submit, Amend:
		if req.Op == Amend && req.Change != nil {
			return s.thenStatus(ctx, req.Contract, reply, s.amendStored(ctx, req.Contract, *req.Change))
		}
		return s.contractFile(ctx, req, reply)
	case Status:
		if err := requireOwn(ctx, c, req.Contract); err != nil {
			return err
		}
		if req.Contract == "" {
			return s.campaignStatus(ctx, req.Since, reply)
		} else if req.Since != "" {
			return schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "status", "--since", req.Since),
				"--since is for the whole campaign: leave the contract out"))
		}
		return s.contractStatus(ctx, req.Contract, reply)
	case Plan:
		return Person{Session: s}.Plan(ctx, req, reply)
	case Accept:
		if req.All {
			return s.acceptAll(ctx, reply)
		}
	case Diff:
		if req.Run != "" {
			reply.Diff, err = s.diffOfRun(ctx, req)
			return err
		}
	case Resolve:
		surprise, err := c.Resolve(ctx, s.By, req.Surprise, req.Text)
		reply.Surprise = unlessFailed(&surprise, err)
		return err
	case Verify:
		if req.Contract == "" {
			return s.verifyCampaign(ctx, reply)
		}
		work.OnProof = func(proof promotion.Proof) { reply.Proof = &proof }
		reply.Claims, err = promotion.Verify(ctx, c, work)
		return err
	}
	aboutNone := s.mode == state.Judging || s.mode == state.NoContract && req.Op == Checkpoint
	if req.Contract == "" && !aboutNone {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent status", "name the contract: --contract ID, or a tool's argument `contract`"))
	}
	switch req.Op {
	case Accept:
		return s.thenStatus(ctx, req.Contract, reply, s.accept(ctx, req.Contract, reply))
	case Cancel:
		return s.thenStatus(ctx, req.Contract, reply, s.thenRetract(ctx, req.Contract, reply, c.Cancel(ctx, s.By, req.Contract)))
	case Show:
		stored, err := c.State(req.Contract)
		if err == nil {
			reply.Terms = &stored.Contract
		}
		return s.thenStatus(ctx, req.Contract, reply, err)
	case Budget:
		return s.thenStatus(ctx, req.Contract, reply, s.budget(ctx, req.Contract, req.BudgetUSD))
	case Tell:
		return s.thenStatus(ctx, req.Contract, reply, s.thenRetract(ctx, req.Contract, reply, s.tell(ctx, req.Contract, req.Text)))
	case Checkpoint:
		checkpoint, err := c.Checkpoint(ctx, s.By, req.Contract, campaign.Note{
			Summary: req.Text, Next: req.Next, Artifacts: req.Artifacts, Dir: req.Dir, Integrated: req.Integrated, OnNote: work.OnNote,
		})
		reply.Checkpoint = unlessFailed(checkpoint, err)
		return err
	case Raise:
		surprise, err := c.Raise(ctx, s.By, req.Contract, req.Text)
		reply.Surprise = unlessFailed(&surprise, err)
		return err
	case Verdict:
		verdict, err := c.JudgeWith(ctx, s.By, req.Contract, campaign.Opinion{
			Verdict: req.Verdict, Reason: req.Text, Findings: req.Findings, Dir: req.Dir, Integrated: req.Integrated,
		})
		reply.Verdict = unlessFailed(verdict, err)
		return s.thenRetract(ctx, req.Contract, reply, err)
	case Check:
		return s.check(ctx, work, reply)
	case Diff:
		if req.Pointers {
			reply.Pointers, err = s.pointers(ctx, req)
		} else {
			reply.Diff, err = promotion.Diff(ctx, c, work)
		}
		return err
	}
	return schema.Refuse(schema.Because(schema.InvalidInput, "runagent --help", "unknown operation %q", req.Op))
}

// check runs the criteria, and replies with their results, also when some fail.
func (s Session) check(ctx context.Context, work promotion.Request, reply *Reply) error {
	evidence, checkErr := promotion.Check(ctx, s.Campaign, work)
	if evidence == nil {
		return checkErr
	}
	checked, err := s.Campaign.State(work.Contract)
	if err != nil {
		return err
	}
	reply.Evidence = state.CheckResults(checked, evidence)
	reply.BaselineResults = state.BaselineResultsFor(checked, evidence)
	reply.Output = map[string]string{}
	for _, e := range evidence {
		if !e.Passed {
			reply.Output[e.Criterion] = site.Of(s.Campaign).FailureOutput(e)
		}
	}
	return checkErr
}

// StatusOf is [Status] for a contract that is already read. Unlike it, it writes nothing: a run
// whose launcher died stays open.
func (s Session) StatusOf(ctx context.Context, state *campaign.State) (*campaign.Status, error) {
	return s.Campaign.StatusOf(ctx, state)
}

// Checklist returns each of the gate's conditions for the source as it is now. It writes nothing.
func (s Session) Checklist(ctx context.Context, contract string, integrated bool) ([]promotion.Condition, error) {
	return promotion.Checklist(ctx, s.Campaign, s.work(contract, integrated, new([]string)))
}

// work is this caller's request about a contract's source. Its notes are added to notes.
func (s Session) work(contract string, integrated bool, notes *[]string) promotion.Request {
	return promotion.Request{
		By: s.By, Contract: contract, Integrated: integrated,
		OnCheck: s.OnCheck, OnCompare: s.OnCompare, OnNote: s.collect(notes),
	}
}

// collect returns a function that adds a note to notes and tells OnNote. It drops a repeated note,
// since a promotion starts over when a tip moves.
func (s Session) collect(notes *[]string) func(string) {
	return func(text string) {
		if !slices.Contains(*notes, text) {
			*notes = append(*notes, text)
			s.note(text)
		}
	}
}

func (s Session) note(text string) {
	if s.OnNote != nil {
		s.OnNote(text)
	}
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
	contract, err := s.Campaign.ReadContract(ctx, req.File, bytes.NewReader(req.Body))
	if err != nil {
		return err
	}
	reply.Notes = notesOn(s.Campaign, contract)
	switch req.Op {
	case Validate:
		return site.RequireNotLanded(ctx, site.Of(s.Campaign), contract.ID)
	case Submit:
		err = s.Campaign.Submit(ctx, s.By, contract)
	default:
		err = s.Campaign.Amend(ctx, s.By, contract)
	}
	return s.thenStatus(ctx, contract.ID, reply, err)
}

func (s Session) diffOfRun(ctx context.Context, req Request) (*promotion.Difference, error) {
	if req.Pointers || req.Integrated || req.Contract != "" && req.Contract != campaign.ContractOf(req.Run) {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "diff", "--run", req.Run),
			"--run goes with neither --pointers nor --integrated, nor with another contract than the run's"))
	}
	return promotion.DiffRun(ctx, s.Campaign, req.Run)
}
