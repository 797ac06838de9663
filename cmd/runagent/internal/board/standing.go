package board

import (
	"reflect"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/follow"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// standing is a contract's records, with what is true of it now and in no record.
type standing struct {
	read *follow.Contract
	// step allows for the budgets, the providers and the cluster's machines. It is nil if the contract is closed.
	step     *campaign.Step
	checking bool
	// counted are its runs, the live ones with the cost that they have reported.
	counted []*campaign.Run
}

func (s standing) same(other standing) bool {
	sameCost := func(a, b *campaign.Run) bool { return a == b || reflect.DeepEqual(a.CostUSD, b.CostUSD) }
	return s.read == other.read && s.checking == other.checking && reflect.DeepEqual(s.step, other.step) &&
		slices.EqualFunc(s.counted, other.counted, sameCost)
}

// standings are those of the contracts, oldest first, and last that of the runs without one.
func (r *reader) standings(now time.Time) (all []standing) {
	at := site.Of(r.Campaign)
	var runs []*campaign.Run
	var planned []state.Planned
	for _, read := range append(slices.Clip(r.Contracts()), r.Contract("")) {
		if read.ID != "" && read.State == nil && read.Step.Reason.Code == schema.InvalidInput {
			continue // No record of it is left. The index says so.
		}
		s := standing{read: read}
		if read.Step != nil {
			s.step = new(*read.Step)
			s.checking = at.Checking(read.ID)
		}
		if read.State != nil {
			s.counted = at.WithReportedCosts(read.State.Runs)
			runs = append(runs, s.counted...)
			planned = append(planned, state.Planned{State: read.State, Step: s.step})
		}
		all = append(all, s)
	}
	state.Halt(r.Campaign.Config, runs, now, planned...)
	if r.Campaign.Config.Cluster.Address != "" {
		statuses := make([]*campaign.Status, len(all))
		for i, s := range all {
			statuses[i] = &campaign.Status{Step: s.step, Checking: s.checking}
		}
		machines.Explain(r.Campaign, statuses...)
		for i, status := range statuses {
			all[i].checking = status.Checking
		}
	}
	return all
}
