package state

import (
	"slices"
	"time"

	"github.com/runagent/runagent/internal/core/config"
)

// TurnedAway reports whether a run ended over its provider's trouble, which is not the agent's failure.
func TurnedAway(r *Run) bool {
	return r.Outcome != Complete && (r.RateLimited || r.Unavailable || r.Exhausted || r.Unauthorized)
}

// StopsRole reports whether a run was turned away for a cause that only a person can mend.
func StopsRole(r *Run) bool { return TurnedAway(r) && (r.Exhausted || r.Unauthorized || r.Unreachable) }

// served reports whether a run has ended, and shows that its provider was in order.
func (r *Run) served() bool {
	return r.Outcome == Complete || r.Outcome != Running && !TurnedAway(r) && !r.Interrupted && !r.Stopped && !r.Redirected && !r.Interactive
}

// maxTurnedAway bounds the runs in a row that are [Run.rationed].
const maxTurnedAway = 20

// rationed is true of a run that met a rate limit, and of one that was turned away after it had done paid work.
// A run that only found its provider down, or its account empty, may be repeated for as long as that lasts.
func (r *Run) rationed() bool {
	paid := r.Changed || r.CostUSD != nil && *r.CostUSD > 0 || r.Tokens != nil && r.Tokens.Output > 0
	return TurnedAway(r) && (paid || !StopsRole(r) && !r.Unavailable)
}

// Outage is a role's trouble with its provider. It lasts until a run that began after it is served.
type Outage struct {
	// First and Last are the first and the last run that were turned away.
	First, Last *Run
	// Until is when one run may try again.
	Until time.Time
	// Probe is a live run that is trying, or nil.
	Probe *Run
}

// The pause after a run that was turned away doubles from the first to the longest, which is shorter
// for a stopped role, since a person is waiting then. Trouble after a quiet time is a new outage.
const (
	firstPause          = 5 * time.Second
	longestPause        = 30 * time.Minute
	longestStoppedPause = 5 * time.Minute
	quietTime           = time.Hour
)

// Outages returns, by role, the outages that these runs show. They may be of any contracts, in any order.
// A run with another runner or model than its role has now says nothing about that role.
func Outages(cfg config.Config, runs []*Run) map[string]Outage {
	outages := map[string]Outage{}
	if !slices.ContainsFunc(runs, TurnedAway) {
		return outages
	}
	byRole := map[string][]*Run{}
	for _, run := range runs {
		if role, known := cfg.Roles[run.Role]; known && role.Runner == run.Runner && role.Model == run.Model {
			byRole[run.Role] = append(byRole[run.Role], run)
		}
	}
	for role, own := range byRole {
		if outage := outageOf(own); outage.Last != nil {
			outages[role] = outage
		}
	}
	return outages
}

// outageOf takes the runs of one role, and returns the zero value if it has no outage.
func outageOf(runs []*Run) (o Outage) {
	var served time.Time
	for _, run := range runs {
		if run.served() && run.Started.After(served) {
			served = run.Started
		}
	}
	refused := slices.DeleteFunc(slices.Clone(runs), func(r *Run) bool { return !TurnedAway(r) || r.Ended.Before(served) })
	slices.SortStableFunc(refused, func(a, b *Run) int { return a.Ended.Compare(b.Ended) })
	retries := 0
	for _, run := range refused {
		switch {
		case o.Last == nil || run.Started.Sub(o.Until) > quietTime:
			o, retries = Outage{First: run}, 0
		case !run.Started.Before(o.Last.Ended): // Runs that failed side by side were one try.
			o.Until = time.Time{}
			retries++
		}
		if until := retryAfter(run, retries); until.After(o.Until) {
			o.Until = until
		}
		o.Last = run
	}
	for _, run := range runs {
		if o.Last != nil && run.Outcome == Running && !run.Interactive && !run.Started.Before(o.First.Ended) {
			o.Probe = run
		}
	}
	return o
}

// retryAfter is never before the time that the provider named, except for an account, which a person may top
// up sooner. Only the first such time is taken as it is: a provider may say "in a second" all night.
func retryAfter(run *Run, retries int) time.Time {
	pause := min(firstPause<<min(retries, 10), longestPause)
	named := run.RetryAt != nil && run.RetryAt.After(run.Started)
	switch {
	case run.Exhausted, run.Unreachable:
		pause = min(pause, longestStoppedPause)
	case run.Unauthorized:
		pause = longestStoppedPause
	case named && (retries == 0 || run.RetryAt.After(run.Ended.Add(pause))):
		return *run.RetryAt
	}
	return run.Ended.Add(pause)
}

// Parked returns the role whose last run here met a rate limit or found its provider unavailable, and when
// to try it again: at the time that the provider named, or else after a pause that doubles from 5 seconds to
// 30 minutes. It knows this contract's runs alone, and those of others may park the role for longer.
func (s *State) Parked() (role string, until time.Time) {
	if len(s.Runs) == 0 {
		return "", until
	}
	last := s.Runs[len(s.Runs)-1]
	if !TurnedAway(last) || StopsRole(last) {
		return "", until
	}
	return last.Role, outageOf(slices.DeleteFunc(slices.Clone(s.Runs), func(r *Run) bool { return r.Role != last.Role })).Until
}
