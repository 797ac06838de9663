package call

import (
	"context"
	"fmt"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/cmd/runagent/internal/watch"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// Person is a session that also has the operations of a person, or of a program that acts in a
// person's name, as drive does. These are methods and have no [Op], so no [Request] can ask for
// them: neither one from a run's socket nor one from an MCP client.
type Person struct {
	Session
	// OnEvent, if set, hears what a launched run does.
	OnEvent func(launch.Event)
}

// Launch runs a role to its end. It sets req's By, Serve and OnEvent. A run that was started is
// returned even with an error. A review contract is first brought up to date with its pull request;
// if the forge does not answer, the head last seen is reviewed, and a note says so.
func (p Person) Launch(ctx context.Context, req launch.Request) (*campaign.Run, error) {
	if req.Contract != "" {
		if err := watch.Refresh(ctx, p.Campaign, p.By, req.Contract); err != nil {
			p.note("the pull request may have moved on: " + schema.Reasons(err)[0].Message)
		}
	}
	if err := p.refreshForFirstRun(ctx, req); err != nil {
		return nil, err
	}
	req.By = p.By
	req.Serve = Serve(p.Campaign)
	req.OnEvent = p.OnEvent
	return launch.Run(ctx, p.Campaign, req)
}

// PreviewLaunch returns the run and the prompt that [Person.Launch] would start with. It writes nothing.
func (p Person) PreviewLaunch(ctx context.Context, req launch.Request) (run *campaign.Run, prompt string, err error) {
	req.By = p.By
	return launch.Preview(ctx, p.Campaign, req)
}

// Stop ends a live run, keeps its work, and returns its outcome.
func (p Person) Stop(ctx context.Context, run string) (*campaign.Run, error) {
	return p.Campaign.Stop(ctx, run)
}

// Promotion asks to land a contract's work.
type Promotion struct {
	Contract   string
	Integrated bool
	// Revision, if set, is that of the diff which the person has seen. No other lands.
	Revision string
	// DryRun runs the gate, and lands nothing.
	DryRun bool
}

// Promote lands the work if it passes the gate. Each of the notes has also gone to OnNote.
func (p Person) Promote(ctx context.Context, req Promotion) (landed *campaign.Promotion, notes []string, err error) {
	promote := promotion.Promote
	if req.DryRun {
		promote = promotion.Preview
	}
	landed, err = promote(req.asShown(ctx), p.Campaign, p.work(req.Contract, req.Integrated, &notes))
	if err == nil && !req.DryRun {
		p.dismissRivals(ctx, req.Contract, &notes)
	}
	if err == nil && !req.DryRun && landed.ByPull {
		if unpushed := offer.PushEvidence(ctx, p.Campaign); unpushed != nil {
			p.collect(&notes)(schema.Reasons(unpushed)[0].Message)
		}
	}
	return landed, notes, err
}

// CuredByRebase reports whether a promotion or an offer was refused, and only for reasons that a rebase removes.
func CuredByRebase(err error) bool {
	other := func(reason schema.Reason) bool { return reason.Remedy != remedy.KindRebase }
	return err != nil && !slices.ContainsFunc(schema.Reasons(err), other)
}

// Rebase merges the candidate onto the tips of its branches. A setup that fails there stops
// nothing, and is a note.
func (p Person) Rebase(ctx context.Context, contract string) (status *campaign.Status, notes []string, err error) {
	state, err := p.Campaign.State(contract)
	if err == nil {
		err = p.refresh(ctx, state)
	}
	if err == nil {
		state, err = p.Campaign.Rebase(ctx, p.By, contract)
	}
	if err != nil {
		return nil, nil, err
	}
	note := p.collect(&notes)
	for _, repo := range state.RepoNames() {
		if state.Baselines[repo].SetupDue {
			note(fmt.Sprintf("the setup of %s failed or changed bound files, so what it installed may be out of date. "+
				"The worker is told, and the next rebase tries again. Its output is in %s", repo, p.Campaign.LogFile(contract+".setup")))
		}
	}
	status, err = p.Campaign.StatusOf(ctx, state)
	return status, notes, err
}

// Clean frees what a closed contract occupies on disk, or for "" what all of them do.
func (p Person) Clean(ctx context.Context, contract string, dryRun bool) ([]campaign.Cleaning, error) {
	return p.Campaign.Clean(ctx, p.By, contract, dryRun)
}
