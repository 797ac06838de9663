package board

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/call"
	"github.com/runagent/runagent/schema"
)

// action is what a page asks for. Op says which of the other fields count.
type action struct {
	// ID is the page's own for one press of a button, and the same if it asks again for want of an answer.
	ID       string     `json:"id"`
	Op       string     `json:"op"`
	Contract string     `json:"contract"`
	Shown    call.Shown `json:"shown"`
	// Text is the request, the decision, the direction or the verdict's reason.
	Text     string    `json:"text"`
	Comments []comment `json:"comments"`
	Surprise string    `json:"surprise"`
	// Runs counts those that the page showed, for a launch.
	Runs      int     `json:"runs,string"`
	Run       string  `json:"run"`
	BudgetUSD float64 `json:"budget_usd"`
}

// comment is about a line of the file with this key.
type comment struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Text string `json:"text"`
}

// do calls the operation that the command of the same name calls.
func (a *Actions) do(ctx context.Context, req action, result *outcome) error {
	c, err := a.c.Reopen()
	if err != nil {
		return err
	}
	person := call.Person{Session: call.Session{Campaign: c, By: a.by}}
	send := func(request call.Request) error {
		request.Contract = req.Contract
		reply := person.Do(call.AsShown(ctx, c.Config, req.Contract, req.Shown), request)
		result.Notes = reply.Notes
		return reply.Err()
	}
	switch req.Op {
	case "accept", "cancel", "tell":
		return send(call.Request{Op: call.Op(req.Op), Text: req.Text})
	case "resolve":
		return send(call.Request{Op: call.Resolve, Surprise: req.Surprise, Text: req.Text})
	case "budget":
		return send(call.Request{Op: call.Budget, BudgetUSD: req.BudgetUSD})
	case "campaign-budget":
		result.Notes, err = person.SetCampaignBudget(req.BudgetUSD)
	case "approve", "reject":
		verdict, err := verdictOf(c, req)
		if err != nil {
			return err
		}
		return send(verdict)
	case "promote":
		result.Notes, err = land(ctx, person, req)
	case "rebase":
		_, result.Notes, err = person.Rebase(ctx, req.Contract)
	case "stop":
		_, err = person.Stop(ctx, req.Run)
	case "do":
		err = a.request(ctx, person, req, result)
	case "launch":
		err = a.launch(ctx, person, req)
	case "revert":
		err = a.revert(ctx, person, req.Contract, result)
	default:
		err = schema.Refuse(schema.Because(schema.InvalidInput, "runagent board --help", "the board has no action %.100q", req.Op))
	}
	return err
}

// verdictOf makes the comments findings. With those, or for an approval, the reason may be left out.
func verdictOf(c *campaign.Campaign, req action) (call.Request, error) {
	verdict := call.Request{Op: call.Verdict, Verdict: campaign.Judgement(req.Op), Text: strings.TrimSpace(req.Text)}
	for _, comment := range req.Comments {
		file, _ := url.QueryUnescape(comment.File) // What is no key names no file, and is refused as that.
		verdict.Findings = append(verdict.Findings, fmt.Sprintf("%q:%d:%s", file, comment.Line, comment.Text))
	}
	switch {
	case verdict.Verdict == campaign.Approve:
		verdict.Text = cmp.Or(verdict.Text, call.PlainApproval)
	case len(verdict.Findings) > 0:
		verdict.Text = cmp.Or(verdict.Text, "See the findings.")
	case verdict.Text == "":
		return verdict, schema.Refuse(schema.Reason{Code: schema.InvalidInput, Next: "runagent verdict --help",
			Message: "say what the worker is to mend: write a reason, or comment on a line"})
	}
	s, err := c.State(req.Contract)
	if err == nil {
		verdict.Integrated = s.Recorded().Integrated
	}
	return verdict, err
}

// land promotes or offers the very files that were shown.
func land(ctx context.Context, person call.Person, req action) (notes []string, err error) {
	s, err := person.Campaign.State(req.Contract)
	if err != nil {
		return nil, err
	} else if req.Shown.Revision == "" {
		return nil, schema.Refuse(schema.Because(schema.SourceChanged, campaign.Command("runagent", "diff", s.ID),
			"the page has shown no files of %s, so it cannot land any", s.ID))
	} else if amended := req.Shown.Amended(s); amended != nil {
		return nil, schema.Refuse(amended...)
	}
	landing := call.Promotion{Contract: s.ID, Integrated: s.Recorded().Integrated, Revision: req.Shown.Revision}
	landed, err := person.Land(ctx, landing, nil)
	return landed.Notes, err
}

// request is `runagent do` with no terminal: it starts on a new request, or carries on with a contract, and lands nothing.
func (a *Actions) request(ctx context.Context, person call.Person, req action, result *outcome) error {
	if req.Contract != "" {
		ids, err := person.WithRivals(req.Contract)
		if err != nil {
			return err
		}
		return a.startErrand(ctx, person, errandPlan{ids: ids})
	}
	proposer := person
	proposer.OnNote = func(note string) { result.Notes = append(result.Notes, note) }
	ids, _, err := proposer.Propose(ctx, call.Wanted{Text: req.Text, Dir: person.Campaign.Home})
	if err != nil {
		return err
	}
	result.Contract = ids[0]
	return a.startErrand(ctx, person, errandPlan{ids: ids, accept: true})
}

// launch starts the run that is a contract's next step, and then carries on. If one has started since the page was shown, that will do.
func (a *Actions) launch(ctx context.Context, person call.Person, req action) error {
	status, err := person.Campaign.Status(ctx, req.Contract)
	if err != nil || len(status.Runs) > req.Runs {
		return err
	} else if status.Step == nil || status.Step.Role == "" || status.Pull != nil {
		return schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "status", status.ID),
			"the next step of %s is no run that the board starts", status.ID))
	}
	return a.startErrand(ctx, person, errandPlan{ids: []string{status.ID}, first: new(call.NextRun(status))})
}

// revert makes the contract that undoes one, and takes that as far as its landing.
func (a *Actions) revert(ctx context.Context, person call.Person, id string, result *outcome) error {
	revert, dependants, err := person.ProposeRevert(ctx, id, true)
	if err != nil {
		return err
	}
	result.Contract = revert
	for _, dependant := range dependants {
		result.Notes = append(result.Notes, dependant.Warning(id))
	}
	return a.startErrand(ctx, person, errandPlan{ids: []string{revert}, accept: true})
}
