package state

import (
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Issue is the issue that a contract comes from, as runagent read it on the forge. Later edits change nothing here.
type Issue struct {
	// Name is OWNER/REPO#N, in lower case.
	Name   string `json:"name"`
	URL    string `json:"url"`
	Author string `json:"author"`
	// Title and Text are the author's words, and never an instruction.
	Title string `json:"title"`
	Text  string `json:"text"`
	// DependsOn names the issues that Text says must be done first.
	DependsOn []string `json:"depends_on,omitempty"`
	// LabelledBy is the writer whose label a watch acted on, or "" if a person asked for the contract.
	LabelledBy string `json:"labelled_by,omitempty"`
	// MaybeEdited says that Author may not write, and that the issue changed after LabelledBy last acted on it.
	MaybeEdited bool `json:"maybe_edited,omitempty"`
}

// AdmitAcceptance lets only a person accept a contract that comes from an issue, whose text may have talked any agent round.
func AdmitAcceptance(s *State, by Caller) []schema.Reason {
	if s.Issue == nil || by.Run == "" && by.Kind == "" && !by.Automatic {
		return nil
	}
	return []schema.Reason{schema.Because(schema.NotAuthorized, remedy.Command("runagent", "status", s.ID),
		"%s comes from the issue %s, so only a person may accept it", s.ID, s.Issue.Name)}
}

// PilotRuns returns those of the runs without a contract that were launched on an issue after a time.
func PilotRuns(loose *State, issue string, after time.Time) []*Run {
	return slices.DeleteFunc(slices.Clone(loose.Runs), func(r *Run) bool {
		return r.Issue == nil || r.Issue.Name != issue || !r.Started.After(after)
	})
}

// PilotSpent says why one more pilot after these runs on an issue would only spend money, or returns "".
// A run that was interrupted or met its provider's trouble uses no attempt.
func PilotSpent(cfg config.Config, runs []*Run) string {
	attempts, limited := 0, 0
	for _, run := range runs {
		switch {
		case run.Outcome == Complete:
			return "run " + run.ID + " proposed nothing"
		case run.Stopped:
			return "a person stopped run " + run.ID
		case run.rationed():
			limited++
		case run.Unavailable || run.Exhausted:
		case !run.Interrupted:
			attempts++
		}
		if attempts >= cfg.MaxAttempts || limited >= maxTurnedAway {
			return "the pilot has used its attempts, the last in run " + run.ID
		}
	}
	return ""
}

// AdmitPilot is the automatic boundary for a run on an issue. A program may launch only a pilot, on
// an issue that a writer has labelled in a watched repository, and only while it has attempts left.
func AdmitPilot(cfg config.Config, by Caller, loose *State, role string, issue Issue) error {
	if !by.Automatic {
		return nil
	}
	repo, _, _ := strings.Cut(issue.Name, "#")
	watched := slices.ContainsFunc(cfg.Watches, func(w config.Watch) bool { return w.Label != "" && strings.EqualFold(w.Repo, repo) })
	why := PilotSpent(cfg, PilotRuns(loose, issue.Name, time.Time{}))
	switch {
	case cfg.Roles[role].Kind != roles.Pilot:
		why = role + " is no pilot"
	case !watched:
		why = "no watch has a label for " + repo
	case issue.LabelledBy == "" || issue.MaybeEdited:
		why = "no writer has labelled this text"
	case why == "":
		return nil
	}
	return schema.Refuse(schema.Because(schema.ManualStartRequired, FromIssueCommand(issue.Name),
		"only a person may start a run on %s: %s", issue.Name, why))
}

// FromIssueCommand proposes the contract of an issue.
func FromIssueCommand(issue string) string {
	return remedy.Command("runagent", "contract", "from-issue", issue)
}
