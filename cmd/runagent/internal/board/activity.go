package board

import (
	"os"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/state"
)

// activity is a run, or a check on the work or on the baseline, with the end of its log.
type activity struct {
	ID       string
	At       time.Time
	Run      *run
	Check    *campaign.CheckResult
	Baseline *campaign.BaselineResult
	// Checking says what a check runs on that has no result yet.
	Checking string
	Log      log
}

// Live reports whether its log is still growing.
func (a activity) Live() bool {
	return a.Checking != "" || a.Run != nil && a.Run.Outcome == campaign.Running
}

// shownLogs bounds the runs and checks whose logs are shown.
const shownLogs = 16

// activitiesOf has the newest first, and shares room bytes among their logs.
func activitiesOf(s *snapshot, k *contract, room int) (all []activity) {
	for _, r := range k.runs(s.Now) {
		all = append(all, activity{ID: r.ID, At: r.Started, Run: &r})
	}
	for _, check := range state.CheckResults(k.State, k.State.Evidence) {
		all = append(all, activity{ID: check.Log, At: check.Time, Check: &check})
	}
	for _, before := range k.State.BaselineResults {
		all = append(all, activity{ID: before.Log, At: before.Time, Baseline: &before})
	}
	if k.checking {
		all = append(all, runningChecks(s.c, k)...)
	}
	slices.SortStableFunc(all, func(a, b activity) int { return b.At.Compare(a.At) })
	var sizes []int
	for i, a := range all {
		if all[i].Log.Cut = true; i < shownLogs {
			all[i].Log = readLog(s.c, k, a)
			sizes = append(sizes, all[i].Log.wants)
		}
	}
	share := fairShare(sizes, room)
	for i := range sizes {
		all[i].Log.fit(share)
	}
	return all
}

// runningChecks finds the logs that no record cites yet: those of the commands on the work, and after them that of a run on the baseline.
func runningChecks(c *campaign.Campaign, k *contract) (all []activity) {
	var last time.Time
	add := func(id, on string) bool {
		info, err := os.Stat(c.LogFile(id))
		if err != nil || info.ModTime().Before(last) {
			return false
		}
		last = info.ModTime()
		all = append(all, activity{ID: id, At: last, Checking: on})
		return true
	}
	for n := len(k.State.Evidence) + 1; add(state.Serial(k.ID, "c", n), "the work"); n++ {
	}
	if all != nil {
		add(state.ComparedLog(k.ID), "the baseline")
	}
	return all
}
