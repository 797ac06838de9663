package call

import (
	"context"
	"slices"
	"time"

	"github.com/xhit/go-str2duration/v2"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/machines"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/schema"
)

// Total sums the campaign up, or what it has done since a time.
type Total struct {
	Since time.Time `json:"since,omitzero"`
	// Landed and Open count contracts. Runs counts those that are live or have ended since, and Spend is theirs.
	Landed int            `json:"landed"`
	Open   int            `json:"open"`
	Runs   int            `json:"runs"`
	Spend  campaign.Spend `json:"spend"`
}

// thenStatus replies with a contract's status, unless the operation before has failed.
func (s Session) thenStatus(ctx context.Context, id string, reply *Reply, err error) error {
	if err != nil {
		return err
	}
	if reply.Contract, err = s.Campaign.Status(ctx, id); err == nil {
		reply.Notes = append(reply.Notes, machines.Explain(s.Campaign, reply.Contract)...)
	}
	return err
}

// contractStatus also allows for what other contracts' runs have shown of a provider, or spent of the budget.
func (s Session) contractStatus(ctx context.Context, id string, reply *Reply) error {
	if err := s.thenStatus(ctx, id, reply, nil); err != nil || reply.Contract.Step == nil || reply.Contract.Step.Role == "" {
		return err
	}
	stored, err := s.Campaign.State(id)
	if err != nil {
		return err
	}
	if runs, err := site.Of(s.Campaign).Runs(); err == nil { // Another contract's damage is no concern of this one's.
		state.Halt(s.Campaign.Config, runs, time.Now(), state.Planned{State: stored, Step: reply.Contract.Step})
	}
	return nil
}

// campaignStatus leaves out the contracts that were closed before since, and the runs without one that had ended.
func (s Session) campaignStatus(ctx context.Context, since string, reply *Reply) error {
	from, err := parseSince(since, time.Now())
	if err != nil {
		return err
	}
	var found schema.Findings
	reply.Contracts, err = s.Campaign.Statuses(ctx)
	found.Take(err)
	reply.Notes = append(reply.Notes, machines.Explain(s.Campaign, reply.Contracts...)...)
	noteAttested(ctx, s.Campaign, reply)
	earlier := func(run *campaign.Run) bool { return run.Outcome != campaign.Running && run.Ended.Before(from) }
	loose, err := s.Campaign.Settle(ctx, "")
	if found.Take(err); err == nil {
		reply.Runs = slices.DeleteFunc(loose.Runs, earlier)
	}
	reply.Contracts = slices.DeleteFunc(reply.Contracts, func(k *campaign.Status) bool { return k.Step == nil && k.ClosedAt.Before(from) })
	reply.Total = &Total{Since: from}
	runs := slices.Clone(reply.Runs)
	for _, status := range reply.Contracts {
		runs = append(runs, status.Runs...)
		if status.Promotion != nil {
			reply.Total.Landed++
		} else if status.Step != nil {
			reply.Total.Open++
		}
	}
	runs = slices.DeleteFunc(runs, earlier)
	reply.Total.Runs, reply.Total.Spend = len(runs), campaign.SpendOf(runs)
	reply.Reviews, err = review.Standings(s.Campaign)
	found.Take(err)
	return found.Err()
}

// parseSince reads a duration before now, or a local time that has passed. "" is the zero time.
func parseSince(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	today := func(hour, minute int) time.Time {
		return time.Date(now.Year(), now.Month(), now.Day(), hour, minute, 0, 0, now.Location())
	}
	if daysAgo := slices.Index([]string{"today", "yesterday"}, text); daysAgo >= 0 {
		return today(0, 0).AddDate(0, 0, -daysAgo), nil
	}
	if ago, err := str2duration.ParseDuration(text); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	if clock, err := time.Parse("15:04", text); err == nil {
		at := today(clock.Hour(), clock.Minute())
		if at.After(now) {
			at = at.AddDate(0, 0, -1)
		}
		return at, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02 15:04", "2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil && !at.After(now) {
			return at, nil
		}
	}
	return time.Time{}, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status --since 12h",
		"--since takes a time that has passed, such as 12h, 3d, yesterday, 18:00 or %s, and not %.100q", now.Format(time.DateOnly), text))
}
