package call

import (
	"context"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/watch"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/launch"
)

// FromIssue returns the contract of an issue, and first proposes one if it has none. With noPilot, or
// where the campaign has no pilot, that takes no run. Each of the notes has also gone to OnNote.
func (p Person) FromIssue(ctx context.Context, ref forge.Ref, noPilot bool) (status *campaign.Status, notes []string, err error) {
	proposer, err := p.proposer(p.collect(&notes))
	if err != nil {
		return nil, nil, err
	}
	pilot := watch.UsualPilot(p.Campaign.Config)
	if noPilot {
		pilot = ""
	}
	state, err := proposer.FromIssue(ctx, ref, pilot)
	if err == nil {
		status, err = p.Campaign.StatusOf(ctx, state)
	}
	return status, notes, err
}

// WatchIssues proposes a contract for each labelled issue that has none, and returns their ids. It makes one
// pass and goes on past errors. It may run a pilot, so it can take as long as a run does. Without a watch
// that has a label it does nothing, and other processes may do the same meanwhile.
func (p Person) WatchIssues(ctx context.Context) (proposed []string, err error) {
	if !watch.WatchesIssues(p.Campaign.Config) {
		return nil, nil
	}
	p.By.Automatic = true
	proposer, err := p.proposer(p.note)
	if err != nil {
		return nil, err
	}
	return proposer.Labelled(ctx)
}

func (p Person) proposer(note func(string)) (watch.Proposer, error) {
	gate, err := account.Gate(p.Campaign)
	launchPilot := func(ctx context.Context, role string, issue campaign.Issue) error {
		_, err := p.Launch(ctx, launch.Request{Role: role, Issue: &issue})
		return err
	}
	return watch.Proposer{Campaign: p.Campaign, By: p.By, Forge: gate, Launch: launchPilot, Note: note}, err
}
