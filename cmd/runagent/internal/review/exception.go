package review

import (
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/config"
	contractstate "github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/forge"
)

// own is a pull request of the campaign's, the one exception to the refusal of bots.
type own struct {
	c       *campaign.Campaign
	s       *campaign.State
	optedIn bool
	// withdrawn says why the campaign no longer lets it land, if it does not.
	withdrawn string
	// unproved says that its head or base is not what was offered, and takenUp that drive will prove such a head.
	unproved, takenUp bool
}

// owned returns nil unless the builder opened the pull request, in its own repository, from the
// branch that a contract's acceptance named. No text takes part, and what cannot be read counts as no.
// Every review and every skip decides by this, on the configuration as it is now.
func (e *Engine) owned(p forge.Pull) *own {
	builder := e.settings.Builder.Login
	if builder == "" || !strings.EqualFold(p.Author.Login, builder) || p.HeadRepo != p.Repo {
		return nil
	}
	c, err := e.assessor.Campaign.Reopen()
	if err != nil || !strings.EqualFold(c.Config.Forge.Builder.Login, builder) {
		return nil
	}
	s, err := c.OfferOn(p.HeadBranch)
	if err != nil || s == nil {
		return nil
	}
	repo := c.Config.LocalRepo(p.Repo)
	part, offered := s.Offer.Part(repo)
	if part == nil {
		return nil
	}
	return &own{
		c: c, s: s, optedIn: slices.ContainsFunc(c.Config.Forge.OptedIn, p.Asks), withdrawn: contractstate.Withdrawn(s, c.Config),
		unproved: p.Head != offered.To || p.Base != offered.Branch, takenUp: config.OnForge(c.Config, repo),
	}
}

// provenance is nil unless the head and base are those that runagent offered, the contract still
// is what passed the gate, and all that its records cite is intact.
func (o *own) provenance() []string {
	if o.unproved || !o.s.Offered() || o.s.LackOfApproval(o.c.Config, o.s.Recorded()) != nil || o.c.Audit(o.s) != nil {
		return nil
	}
	return o.s.Provenance()
}
