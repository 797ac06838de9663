package call

import (
	"context"
	"errors"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/schema"
)

// Offer opens work that passes the gate as pull requests, or updates them, and asks the reviewers for a review.
func (p Person) Offer(ctx context.Context, req Promotion, reviewers []string) (status *campaign.Status, notes []string, err error) {
	contract := req.Contract
	if err = offer.Make(req.asShown(ctx), p.Campaign, p.work(contract, false, &notes), reviewers); err == nil {
		p.dismissRivals(ctx, contract, &notes)
		status, err = p.Campaign.Status(ctx, contract)
	}
	return status, notes, err
}

// Landed is what became of work that passed the gate.
type Landed struct {
	// Offered is the contract's status if the work went to the forge. Otherwise Promotion is set.
	Offered   *campaign.Status
	Promotion *campaign.Promotion
	Notes     []string
}

// Land promotes the work or, where it lands through the forge, offers it and asks the reviewers for a review.
func (p Person) Land(ctx context.Context, req Promotion, reviewers []string) (landed Landed, err error) {
	if p.isToBeOffered(req) {
		if landed.Offered, landed.Notes, err = p.Offer(ctx, req, reviewers); !LandsHere(err) {
			return landed, err
		}
	} else if len(reviewers) > 0 {
		return landed, schema.Refuse(schema.Because(schema.InvalidInput, offer.Command(req.Contract, reviewers...), "--reviewer goes with --pr"))
	}
	landed.Promotion, landed.Notes, err = p.Promote(ctx, req)
	return landed, err
}

func (p Person) isToBeOffered(req Promotion) bool {
	s, err := p.Campaign.State(req.Contract)
	return err == nil && !req.DryRun && !req.Integrated && !s.Closed() && s.Landing == nil && state.LandsByPull(s, p.Campaign.Config)
}

// LandsHere reports whether an offer was refused because the work changes nothing on the forge, so that it is to be promoted.
func LandsHere(err error) bool {
	return slices.ContainsFunc(schema.Reasons(err), func(reason schema.Reason) bool { return reason.Remedy == remedy.KindPromote })
}

// refresh brings the forge's branches and the contract's pull requests up to date, before its baseline is pinned.
// Where the forge does not answer, what was fetched last will do, and a note says so.
func (p Person) refresh(ctx context.Context, s *campaign.State) error {
	err := offer.Refresh(ctx, p.Campaign, s)
	if err != nil && ctx.Err() == nil && offer.Fetched(ctx, p.Campaign) {
		p.note("the forge's branches may have moved on: " + schema.Reasons(err)[0].Message)
		return nil
	}
	return err
}

// refreshForFirstRun is refresh for a launch that will pin a baseline from the forge. Any other pays nothing.
func (p Person) refreshForFirstRun(ctx context.Context, req launch.Request) error {
	if p.Campaign.Config.Land != config.LandByPull || req.Integrated {
		return nil
	}
	if s, err := p.Campaign.State(req.Contract); err == nil && s.Stage() == campaign.Accepted && !s.Pinned() {
		return p.refresh(ctx, s)
	}
	return nil // The launch reports a contract that cannot be read.
}

// learnTargets makes the first fetch from the forge, whose default branch an acceptance may fix as a target.
// If that fails, the user's own clone is the best guess, and the launch reports the cause.
func (s Session) learnTargets(ctx context.Context) {
	if !offer.Fetched(ctx, s.Campaign) {
		if follower, err := offer.NewFollower(s.Campaign); err == nil {
			_ = follower.FetchTargets(ctx)
		}
	}
}

// Retract brings the approver's approvals and statuses in line with whether the campaign lets a contract's
// pull requests land. Where the approver's token is not at hand, its next sync does that.
func (s Session) Retract(ctx context.Context, contract string) error {
	now, err := s.Campaign.State(contract)
	if err != nil || now.Offer == nil {
		return err
	}
	if _, err := account.Gate(s.Campaign); err != nil || s.Campaign.Config.Judge() == "" {
		return nil
	}
	engine, err := review.Open(review.Options{Campaign: s.Campaign, By: s.By})
	if err != nil {
		return err
	}
	for _, pull := range now.Offer.Pulls {
		if ref, opened := forge.ParseRef(pull.Name); opened && pull.Ending == "" {
			err = errors.Join(err, engine.Retract(ctx, ref))
		}
	}
	return engine.Failed(err)
}

// thenRetract follows a person's act that may have withdrawn an offer. It passes on the act's own error.
func (s Session) thenRetract(ctx context.Context, contract string, reply *Reply, err error) error {
	if err != nil || s.By.Run != "" {
		return err
	}
	if now, err := s.Campaign.State(contract); err == nil && state.Withdrawn(now, s.Campaign.Config) != "" {
		if failure := s.Retract(ctx, contract); failure != nil {
			s.collect(&reply.Notes)("the approver's approval may stand until its next sync: " + schema.Reasons(failure)[0].Message)
		}
	}
	return nil
}
