package review

import (
	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
)

// Remedy is the command that leads on from a review that did not approve, or "" if that is to
// review again. standalone says that flags stand in for c, so that no other command would find it.
func (r *Review) Remedy(c *campaign.Campaign, standalone bool) string {
	switch {
	case r.DecidedBy == "judge" && standalone:
		return campaign.Command("cat", c.LogFile(r.Run))
	case r.DecidedBy == "judge":
		return campaign.Command("runagent", "logs", r.Run)
	case r.DecidedBy == policyRule:
		return "runagent schema review"
	case r.DecidedBy == offerRule:
		return campaign.Command("runagent", "status", r.Contract)
	case r.DecidedBy == "opt-in" && len(c.Config.Forge.OptedIn) > 0:
		return offer.Command(r.Contract, c.Config.Forge.OptedIn[0])
	case r.DecidedBy == "opt-in":
		return c.Config.EditCommand()
	case r.DecidedBy == "permission" && !standalone:
		return campaign.Command("runagent", "contract", "from-pr", r.Pull)
	case (r.DecidedBy == accessRule || r.Result == Error) && r.Pull != "" && !standalone:
		return "runagent doctor"
	}
	return ""
}
