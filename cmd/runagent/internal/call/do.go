package call

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// Wanted is a change in a person's own words, from which runagent writes the contract.
type Wanted struct {
	Text string
	// Checks are commands that must pass beside the standing criteria. Write holds globs; without any, all may change.
	Checks, Write []string
	// Tries names the workers that each get a contract of their own.
	Tries []string
	// Dir is the person's working folder, where the globs start and the checks run.
	Dir string
}

const (
	doHelp   = "runagent do --help"
	maxTries = 8
	// checkText is the text of each criterion that comes from --check.
	checkText = "The command passes."
)

// Check refuses what no campaign could take.
func (w Wanted) Check() error {
	blank := func(text string) bool { return strings.TrimSpace(text) == "" }
	switch {
	case slices.ContainsFunc(slices.Concat(w.Checks, w.Write, w.Tries), blank):
		return schema.Refuse(schema.Because(schema.InvalidInput, doHelp, "--check, --write and --try each need a value that is not empty"))
	case len(w.Tries) > maxTries:
		return schema.Refuse(schema.Because(schema.InvalidInput, doHelp, "--try takes at most %d roles", maxTries))
	}
	return CheckText(w.Text, "the request", "do")
}

// Propose submits the contract of a request, or one for each try, and returns their ids. If the same request
// is open already, it returns those contracts, and isNew is false.
func (p Person) Propose(ctx context.Context, w Wanted) (ids []string, isNew bool, err error) {
	contracts, err := p.contractsFor(ctx, w)
	if err != nil {
		return nil, false, err
	}
	at := site.Of(p.Campaign)
	release, err := p.lockRequests(ctx)
	if err != nil {
		return nil, false, err
	}
	defer release()
	if ids, err = p.openFor(w, contracts); err != nil || ids != nil {
		return ids, false, err
	}
	for i := range contracts {
		contracts[i].ID = site.FreeID(ctx, at, contracts[i].ID)
		ids = append(ids, contracts[i].ID)
	}
	for i, contract := range contracts {
		// --yes holds for one command alone: once that is interrupted, the next may ask, and hear a no.
		request := state.Request{AskFirst: true, Rivals: slices.Delete(slices.Clone(ids), i, i+1)}
		if err := site.Submit(ctx, at, state.SubmittedRecord{By: p.By, Contract: contract, Request: &request}); err != nil {
			return nil, false, err
		}
	}
	for _, note := range slices.Concat(notesOn(p.Campaign, contracts[0]), unseenChanges(ctx, p.Campaign)) {
		p.note(note)
	}
	return ids, true, nil
}

// lockRequests keeps two commands from writing contracts for one request, or from taking one id.
func (p Person) lockRequests(ctx context.Context) (release func(), err error) {
	at := site.Of(p.Campaign)
	if err := at.Store.Prepare(); err != nil {
		return nil, at.Corrupt(err)
	}
	lock, err := disk.Acquire(ctx, at.Runtime("locks", "requests"))
	return lock.Release, err
}

// contractsFor writes and checks the contracts, whose ids may still be taken.
func (p Person) contractsFor(ctx context.Context, w Wanted) (contracts []campaign.Contract, err error) {
	cfg := p.Campaign.Config
	if err := w.Check(); err != nil {
		return nil, err
	}
	text := strings.TrimSpace(w.Text)
	contract := campaign.Contract{Version: 1, ID: cmp.Or(slug(text, 40), "request"), Goal: text}
	here, folder := placeOf(p.Campaign, w.Dir)
	if contract.Write, err = scopeOf(cfg, here, folder, w.Write); err != nil {
		return nil, err
	}
	for i, command := range w.Checks {
		check := campaign.Criterion{ID: ownCriterion(cfg, "check", i+1), Text: checkText, Run: command}
		if len(contract.Write[here]) > 0 {
			check.Repo, check.Run = here, inFolder(ctx, cfg.Repos[here], folder, command)
		}
		contract.Criteria = append(contract.Criteria, check)
	}
	contract.Criteria = append(contract.Criteria, campaign.Criterion{
		ID: ownCriterion(cfg, "request", 1), Text: "The change does what the goal asks, and nothing else.",
	})
	if len(w.Tries) == 0 {
		if (&campaign.State{}).Worker(cfg) == "" {
			return nil, schema.Refuse(p.Campaign.Invalid([]string{"roles"}, "the campaign has no role that may write: add one of the kind worker"))
		}
		contract, err = p.complete(ctx, contract)
		return []campaign.Contract{contract}, err
	}
	for i, role := range w.Tries {
		try := contract
		try.ID, try.Roles.Worker = fmt.Sprintf("%s-%s", contract.ID, slug(role, 16)), role
		if slices.ContainsFunc(contracts, func(other campaign.Contract) bool { return other.ID == try.ID }) {
			try.ID += fmt.Sprint("_", i+1)
		}
		if try, err = p.complete(ctx, try); err != nil {
			return nil, err
		}
		contracts = append(contracts, try)
	}
	return contracts, nil
}

// complete checks a contract that runagent wrote as it would a file, and adds what the campaign adds to each.
func (p Person) complete(ctx context.Context, contract campaign.Contract) (campaign.Contract, error) {
	const file = "the request"
	text, err := json.Marshal(contract)
	if err != nil {
		return contract, err
	}
	contract, err = p.Campaign.ReadContract(ctx, file, bytes.NewReader(text))
	refusal, _ := errors.AsType[schema.Refusal](err)
	for i, reason := range refusal {
		if message, inFile := strings.CutPrefix(reason.Message, file+":1: "); inFile { // There is no file to edit.
			refusal[i] = schema.Because(reason.Code, doHelp, "%s", message)
		}
	}
	return contract, err
}

// openFor returns the open contracts of the same request, or nil. Other terms for it are refused, never ignored.
func (p Person) openFor(w Wanted, contracts []campaign.Contract) (ids []string, err error) {
	at, wanted := site.Of(p.Campaign), contracts[0]
	first := map[string]campaign.Contract{}
	open, err := at.Unclosed(cmp.Or(slug(wanted.Goal, 40), "request"), func(s *campaign.State) bool {
		submitted := asSubmitted(at, s.ID)
		first[s.ID] = submitted.Contract
		return submitted.Request != nil && submitted.Contract.Goal == wanted.Goal
	})
	slices.SortStableFunc(open, func(a, b *campaign.State) int { return a.Submitted.Compare(b.Submitted) })
	for _, s := range open {
		request, _ := state.RequestOf(s)
		lacks := func(check campaign.Criterion) bool {
			return !slices.ContainsFunc(s.Contract.Commands(), func(c campaign.Criterion) bool { return c.Run == check.Run })
		}
		sameScope := w.Write == nil || reflect.DeepEqual(wanted.Write, first[s.ID].Write) || reflect.DeepEqual(wanted.Write, s.Contract.Write)
		sameTries := w.Tries == nil || len(w.Tries) == len(request.Rivals)+1 && slices.Contains(w.Tries, first[s.ID].Roles.Worker)
		if slices.ContainsFunc(wanted.Criteria[:len(w.Checks)], lacks) || !sameScope || !sameTries {
			return nil, schema.Refuse(schema.Because(schema.InvalidInput, CarryOn(s.ID),
				"%s is open for the same request, with another --check, --write or --try. Carry on with it as it is, change it with `%s`, or first cancel it",
				s.ID, campaign.Command("runagent", "contract", "edit", s.ID)))
		}
		ids = append(ids, s.ID)
	}
	return ids, err
}

// CarryOn is the command that takes one contract on to its landing.
func CarryOn(id string) string { return campaign.Command("runagent", "do", "--contract", id) }

// WithRivals returns a contract's id with those of the other tries at its request that are open, in their order.
func (p Person) WithRivals(id string) ([]string, error) {
	s, err := p.Campaign.State(id)
	if err != nil {
		return nil, err
	}
	request, _ := state.RequestOf(s)
	if s.Closed() || len(request.Rivals) == 0 {
		return []string{id}, nil
	}
	tries, err := site.Of(p.Campaign).Unclosed("", func(try *campaign.State) bool { return try.ID == id || slices.Contains(request.Rivals, try.ID) })
	slices.SortStableFunc(tries, func(a, b *campaign.State) int { return a.Submitted.Compare(b.Submitted) })
	var ids []string
	for _, try := range tries {
		ids = append(ids, try.ID)
	}
	return ids, err
}

// dismissRivals stops and cancels the other tries at the request of a contract that has won. Their work stays on disk.
func (p Person) dismissRivals(ctx context.Context, id string, notes *[]string) {
	ctx = context.WithoutCancel(ctx)
	winner, err := p.Campaign.State(id)
	if err != nil {
		return
	}
	request, _ := state.RequestOf(winner)
	for _, rival := range request.Rivals {
		s, err := p.Campaign.State(rival)
		if err != nil || s.Closed() {
			continue
		}
		for _, run := range s.Live() {
			_, _ = p.Campaign.Stop(ctx, run.ID) // Cancelling refuses a run that is still live.
		}
		if err := p.Campaign.Cancel(ctx, p.By, rival); err != nil {
			p.collect(notes)(fmt.Sprintf("the try %s cannot land any more, and is still open: %s", rival, schema.Reasons(err)[0].Message))
		} else {
			p.collect(notes)(fmt.Sprintf("the try %s is cancelled, and its work stays until `runagent clean`", rival))
		}
	}
}
