package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/probe"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Proposer turns issues into proposed contracts. It accepts none, and writes nothing on the forge.
type Proposer struct {
	Campaign *campaign.Campaign
	By       campaign.Caller
	Forge    account.Account
	// Launch runs a pilot on an issue to its end.
	Launch func(ctx context.Context, role string, issue campaign.Issue) error
	// Note hears what stops nothing but should be known.
	Note func(string)
}

const fromIssueHelp = "runagent contract from-issue --help"

// UsualPilot names the role that reads issues unless a watch names another, or returns "".
func UsualPilot(cfg campaign.Config) string { return config.RoleOf(cfg, roles.Pilot) }

// FromIssue is a person's request for an issue's contract. It returns the one that the issue has, unless
// that was cancelled, and otherwise proposes one: through the role pilot, or directly if that is "".
func (p Proposer) FromIssue(ctx context.Context, ref forge.Ref, pilot string) (*campaign.State, error) {
	if p.Campaign.Config.LocalRepo(ref.Repo) == "" {
		return nil, schema.Refuse(p.Campaign.Invalid([]string{"repos"}, "%s", campaign.NoCheckout(ref.Repo)))
	}
	lock, err := p.tryLock(ref)
	if errors.Is(err, disk.ErrHeld) {
		p.Note(fmt.Sprintf("another command is proposing a contract for %s: waiting for it", ref))
		lock, err = disk.Acquire(ctx, p.file(ref, "locks", "issues"))
	}
	if err != nil {
		return nil, err
	}
	defer lock.Release()
	var since time.Time
	if s, err := p.contractOf(ref.String()); err != nil || s != nil && s.Stage() != campaign.Cancelled {
		return s, err
	} else if s != nil {
		since = s.Submitted // The pilots before that have had their say.
	}
	found, err := p.Forge.Issue(ctx, ref)
	switch {
	case errors.Is(err, forge.ErrNotFound):
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, fromIssueHelp,
			"%s shows this token no issue %s: check the address, the name and the token's access", p.Forge.Address, ref))
	case err != nil:
		return nil, p.Forge.Failed(err)
	case found.IsPull:
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, campaign.Command("runagent", "contract", "from-pr", ref.String()),
			"%s is a pull request, and no issue: it can have a review contract", ref))
	case !found.Open:
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, fromIssueHelp, "the issue %s is closed: reopen it first", ref))
	}
	s, err := p.propose(ctx, snapshot(found, p.Forge.Scrub), pilot, since)
	if err != nil && pilot != "" && ctx.Err() == nil {
		p.Note("`" + state.FromIssueCommand(ref.String()) + " --no-pilot` proposes the contract without a run")
	}
	return s, err
}

// tryLock takes the sole right to propose an issue's contract, so that no two pilots are paid for it.
func (p Proposer) tryLock(ref forge.Ref) (*disk.Lock, error) {
	if err := site.Of(p.Campaign).Store.Prepare(); err != nil {
		return nil, err
	}
	return disk.Try(p.file(ref, "locks", "issues"))
}

// file is an issue's own in a folder of campaign/runtime.
func (p Proposer) file(ref forge.Ref, folder ...string) string {
	return site.Of(p.Campaign).Runtime(append(folder, ref.Repo, strconv.Itoa(ref.Number))...)
}

// contractOf returns an issue's newest contract, or nil.
func (p Proposer) contractOf(issue string) (*campaign.State, error) {
	known, err := site.IssueContracts(site.Of(p.Campaign))
	if err != nil || known[issue] == "" {
		return nil, err
	}
	return p.Campaign.State(known[issue])
}

// propose makes the contract of an issue that has had none since a time. The caller holds its lock. Where no
// pilot will make one, it is made directly, so that the issue reaches a person all the same. The state is nil
// if a program has to wait for the end of the pilot's outage.
func (p Proposer) propose(ctx context.Context, issue campaign.Issue, pilot string, since time.Time) (*campaign.State, error) {
	var failure error
	for launched := false; pilot != ""; launched = true {
		loose, err := p.Campaign.Settle(ctx, "")
		if err != nil {
			return nil, err
		}
		runs := state.PilotRuns(loose, issue.Name, since)
		if why := state.PilotSpent(p.Campaign.Config, runs); why != "" {
			p.Note(fmt.Sprintf("the contract of %s is made without the pilot: %s", issue.Name, why))
			break
		}
		if launched {
			return nil, failure
		}
		failure = p.launchUnlessParked(ctx, loose, pilot, issue)
		if s, err := p.contractOf(issue.Name); err != nil || s != nil && s.Submitted.After(since) {
			return s, err // A proposal stands even if its run fails afterwards.
		}
	}
	return p.proposeDirectly(ctx, issue)
}

// launchUnlessParked holds back a program, and never a person. A spent budget is told at once, as waiting will not mend it.
func (p Proposer) launchUnlessParked(ctx context.Context, loose *campaign.State, pilot string, issue campaign.Issue) error {
	if p.By.Automatic {
		done, turnedAway, err := probe.Admit(ctx, p.Campaign, pilot, func(run *campaign.Run) bool {
			return run.Issue != nil && run.Issue.Name == issue.Name
		})
		if err != nil {
			return err
		} else if turnedAway != nil {
			_, err = p.Campaign.Allowance(loose, pilot)
			return err
		}
		defer done()
	}
	return p.Launch(ctx, pilot, issue)
}

// proposeDirectly submits a contract that may write all of the issue's repository. The issue's text is no
// part of it: each role gets that beside the contract, fenced as data.
func (p Proposer) proposeDirectly(ctx context.Context, issue campaign.Issue) (*campaign.State, error) {
	c := p.Campaign
	ref, _ := forge.ParseRef(issue.Name)
	repo := c.Config.LocalRepo(ref.Repo)
	id := site.FreeID(ctx, site.Of(c), fmt.Sprintf("issue-%s-%d", strings.TrimRight(repo[:min(len(repo), 40)], "."), ref.Number))
	text, err := json.Marshal(campaign.Contract{
		Version: 1, ID: id, Title: issue.Title,
		Goal:     fmt.Sprintf("%q, as the issue %s asks.", issue.Title, issue.Name),
		Write:    map[string][]string{repo: {"**"}},
		Criteria: []campaign.Criterion{{ID: "issue", Text: "The change does what the issue asks of the code, and nothing else."}},
	})
	if err != nil {
		return nil, err
	}
	contract, err := c.ReadContract(ctx, issue.Name, bytes.NewReader(text))
	if err == nil {
		err = site.Submit(ctx, site.Of(c), state.SubmittedRecord{By: p.By, Contract: contract, Issue: &issue})
	}
	if err != nil {
		return nil, err
	}
	return c.State(contract.ID)
}
