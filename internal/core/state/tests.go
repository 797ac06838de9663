package state

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Names are some tests, or some files. A record holds only the first of a long list.
type Names struct {
	Count int      `json:"count"`
	First []string `json:"first"`
}

// The most names that a record holds of one list, and that a message quotes.
const (
	recordedNames = 100
	quotedNames   = 10
)

// NamesOf sorts some names, and keeps as many as a record holds.
func NamesOf(all []string) Names {
	if len(all) == 0 {
		return Names{}
	}
	sorted := slices.Compact(slices.Sorted(slices.Values(all)))
	return Names{Count: len(sorted), First: slices.Clone(sorted[:min(len(sorted), recordedNames)])}
}

// quote gives the first names, and counts the others.
func (n Names) quote() string {
	shown := n.First[:min(len(n.First), quotedNames)]
	quoted := make([]string, len(shown))
	for i, name := range shown {
		quoted[i] = fmt.Sprintf("%.200q", name)
	}
	if rest := n.Count - len(shown); rest > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), rest)
	}
	return strings.Join(quoted, ", ")
}

// TestResults is what one report said.
type TestResults struct {
	// Problem says why there is no usable report. Nothing is then known of the tests.
	Problem string `json:"problem,omitempty"`
	Passed  int    `json:"passed,omitempty"`
	Skipped int    `json:"skipped,omitempty"`
	Failed  Names  `json:"failed,omitzero"`
	// Broken are the packages and files that did not build or load, or whose run was cut short.
	Broken Names `json:"broken,omitzero"`
}

// BaselineResult is the result of a criterion's command on the baseline. It is never evidence about the work.
type BaselineResult struct {
	By        Caller `json:"by"`
	Criterion string `json:"criterion"`
	// Key is the digest of the files, the command, `setup`, `copy`, `env` and the inputs. One run serves every contract with that key.
	Key string `json:"key"`
	// Commits are the baseline's, by repository. For the tree that lands they are the tips.
	Commits map[string]string `json:"commits"`
	// WithNewTests says that the work's tests were laid over the baseline, for `fails_before`.
	WithNewTests bool `json:"with_new_tests,omitempty"`
	Passed       bool `json:"passed"`
	Exit         int  `json:"exit"`
	TimedOut     bool `json:"timed_out,omitempty"`
	// SetupFailed says that the command did not run.
	SetupFailed bool         `json:"setup_failed,omitempty"`
	Tests       *TestResults `json:"tests,omitempty"`
	// Log names the output for campaign.Campaign.LogFile.
	Log       string    `json:"log"`
	LogDigest string    `json:"log_digest"`
	Time      time.Time `json:"time,omitzero"`
}

func (r BaselineResult) apply(s *State, at time.Time) {
	r.Time = at
	s.BaselineResults = append(s.BaselineResults, r)
}

// NextBaselineLog names the log of the contract's next result on the baseline. The caller holds the scratch checkout.
func NextBaselineLog(s *State) string { return Serial(s.ID, "b", len(s.BaselineResults)+1) }

// BaselineResultOf returns the result that has this log, or nil.
func BaselineResultOf(s *State, log string) *BaselineResult {
	if i := slices.IndexFunc(s.BaselineResults, func(r BaselineResult) bool { return r.Log == log }); i >= 0 {
		return &s.BaselineResults[i]
	}
	return nil
}

// Comparison is how a criterion's result on the work stands beside the baseline's.
type Comparison struct {
	// Commits are the baseline's, by repository.
	Commits map[string]string `json:"commits"`
	// Baseline is the log of the [BaselineResult] that it was compared with, and WithNewTests that of the one for `fails_before`.
	Baseline     string `json:"baseline,omitempty"`
	WithNewTests string `json:"with_new_tests,omitempty"`
	// ProvesNothing says that a criterion with `fails_before` passed there.
	ProvesNothing bool `json:"proves_nothing,omitempty"`
	// Inherited says that the criterion fails, and only where the baseline does.
	Inherited bool `json:"inherited,omitempty"`

	// Added are new, and Fixed failed on the baseline. Both pass now.
	Added Names `json:"added,omitzero"`
	Fixed Names `json:"fixed,omitzero"`
	// Dropped passed or failed on the baseline, and are skipped or absent now.
	Dropped Names `json:"dropped,omitzero"`
	// Varying differ between two runs of the baseline, and are left out.
	Varying Names `json:"varying,omitzero"`
	// OldTests is nil unless the work changes tests.
	OldTests *OldTests `json:"old_tests,omitempty"`
	// EditsTests says that the contract lets old tests change or go, so neither Dropped nor OldTests refuses the work.
	EditsTests bool `json:"edits_tests,omitempty"`
	// Unknown says why the baseline's tests are not all known.
	Unknown string `json:"unknown,omitempty"`
	// Doubt says why a pass may hide a dropped test, or rests on a run that was never made. The work then needs a person's approval.
	Doubt string `json:"doubt,omitempty"`
}

// OldTests is how the work's source did under the baseline's tests.
type OldTests struct {
	Passed bool `json:"passed"`
	// Unbuilt says that they only failed to build, as after a rename. That is left to the reviewer.
	Unbuilt bool `json:"unbuilt,omitempty"`
	// Unpassed are the tests that did not pass, and the parts that did not build.
	Unpassed Names `json:"unpassed,omitzero"`
	// Files are those of the work, as REPO/PATH, that were put back or left out.
	Files Names `json:"files"`
}
