package launch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
)

// history adds what earlier runs and people left for this one.
func (l *launcher) history(b *roles.Briefing) {
	b.Checkpoint = l.lastCheckpoint()
	b.Feedback, l.start.Feedback = feedbackOn(l.s)
	for _, direction := range state.Directions(l.s) {
		title := "new, from " + direction.By.String()
		if direction.HeardIn != "" {
			title = "from " + direction.By.String() + ", heard in run " + direction.HeardIn
		}
		b.Directions = append(b.Directions, roles.Note{Title: title, Text: direction.Text})
	}
	if b.Interactive = l.Terminal != nil; !b.Interactive { // There, nobody need have read them.
		l.start.Directions = len(b.Directions)
	}
	for _, merge := range state.TakenUp(l.s) {
		text := fmt.Sprintf("%s\nIn %s, the merge made the commit %s", state.Unproved(merge), merge.Repo, merge.Commit)
		b.Merged = append(b.Merged, roles.Note{Title: merge.Name, Text: text})
	}
	for _, u := range l.s.Surprises {
		if u.Resolved {
			b.Decisions = append(b.Decisions, roles.Note{Title: u.ID, Text: fmt.Sprintf("Surprise: %s\nDecision: %s", u.Summary, u.Decision)})
		} else {
			b.Surprises = append(b.Surprises, roles.Note{Title: u.ID, Text: u.Summary})
		}
	}
	latest := map[string]campaign.Evidence{}
	for _, e := range l.s.Evidence {
		latest[e.Criterion] = e
	}
	for _, id := range slices.Sorted(maps.Keys(latest)) {
		e := latest[id]
		current := e.Hook || slices.ContainsFunc(l.s.Contract.Commands(), func(k campaign.Criterion) bool { return k.ID == id })
		if current && !e.Passed {
			failure := e.Failure()
			lines := append([]string{failure.Message}, failure.Paths...)
			for _, remark := range state.Remarks(l.s, &e) {
				lines = append(lines, remark.Text)
			}
			text := strings.Join(append(lines, site.Of(l.c).FailureOutput(e)), "\n")
			b.FailedChecks = append(b.FailedChecks, roles.Note{Title: id, Text: text})
		}
	}
	// An objection to earlier files still tells what to avoid, until a person has approved.
	for _, objection := range state.Evaluate(state.Facts{State: l.s, Config: l.c.Config, Disk: l.snap}).Verdicts {
		if objection.Verdict.Verdict == campaign.Approve || !objection.Counts && objection.Answered {
			continue
		}
		title := fmt.Sprintf("%s by %s", objection.Verdict.Verdict, objection.By)
		if !objection.Counts {
			title += ", though " + objection.Why
		}
		b.Rejections = append(b.Rejections, roles.Note{Title: title, Text: objection.Reason})
	}
}

// feedbackOn gives what the work's pull requests ask for, and the count for the run's record.
func feedbackOn(s *campaign.State) (notes []roles.Note, count int) {
	shown, count := state.ToShow(s)
	for _, heard := range shown {
		title := heard.Title()
		if heard.Handoff != nil {
			title += " (an earlier run has seen this)"
		}
		notes = append(notes, roles.Note{Title: title, Text: strings.TrimSpace(heard.About + "\n" + heard.Text)})
	}
	for _, repo := range s.RepoNames() {
		if _, shared := state.Included(s, repo); shared && len(s.Identity.ByHand) > 0 {
			var files []evidence.Path
			for _, mark := range s.Identity.ByHand {
				files = append(files, mark.File)
			}
			return append(notes, roles.Note{Title: "a person has changed these files: keep their changes", Text: strings.Join(listed(files), "\n")}), count
		}
	}
	return notes, count
}
