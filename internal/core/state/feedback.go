package state

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/schema"
)

// Feedback is one thing that an offer's pull request asks of the work. Its texts are other people's.
type Feedback struct {
	// Key is the same each time that the forge shows it.
	Key string `json:"key"`
	// Pull is the pull request, as OWNER/REPO#N.
	Pull string       `json:"pull"`
	Kind FeedbackKind `json:"kind"`
	// Author is the login of the person who wrote it. A check has none.
	Author string `json:"author,omitempty"`
	// About is a check's name, or a line comment's PATH:LINE.
	About string `json:"about,omitempty"`
	Text  string `json:"text,omitempty"`
}

// FeedbackKind says where feedback comes from.
type FeedbackKind string

// The kinds of feedback.
const (
	FailedCheck      FeedbackKind = "failed-check"
	ChangesRequested FeedbackKind = "changes-requested"
	LineComment      FeedbackKind = "line-comment"
)

// Title says in a few words what the feedback is.
func (f Feedback) Title() string {
	switch f.Kind {
	case FailedCheck:
		return fmt.Sprintf("the check %.100q failed", f.About)
	case ChangesRequested:
		return f.Author + " asked for changes"
	}
	return fmt.Sprintf("%s commented on %.200q", f.Author, f.About)
}

// FeedbackRecord adds feedback, and names by their keys the entries that no longer need a repair,
// as when a check passes on a second try.
type FeedbackRecord struct {
	Added []Feedback `json:"added,omitempty"`
	Gone  []string   `json:"gone,omitempty"`
}

// RepliedRecord says that a pull request was told what became of the feedback with these keys.
type RepliedRecord struct {
	Keys []string `json:"keys"`
}

// Heard is feedback with what has become of it.
type Heard struct {
	Feedback
	// Reviewed is the binding of the work that was on offer when it was heard.
	Reviewed string
	// Handoff is that of the repair, or nil while one is needed.
	Handoff *Checkpoint
	// runs counts those that had started when it was heard.
	runs int
	// settled means that it is gone, or has had its reply.
	settled bool
}

func (r FeedbackRecord) apply(s *State, _ time.Time) {
	s.dropFeedback(func(f Feedback) bool { return slices.Contains(r.Gone, f.Key) })
	for _, f := range r.Added {
		heard := Heard{Feedback: f, runs: len(s.Runs)}
		if s.Offer != nil {
			heard.Reviewed = s.Offer.Promotion.Reviewed.Binding
		}
		s.feedback = append(s.feedback, heard)
	}
}

func (r RepliedRecord) apply(s *State, _ time.Time) {
	for i, heard := range s.feedback {
		if heard.Handoff != nil && slices.Contains(r.Keys, heard.Key) {
			s.feedback[i].settled = true
		}
	}
}

func (s *State) dropFeedback(gone func(Feedback) bool) {
	for i, heard := range s.feedback {
		if heard.Handoff == nil && gone(heard.Feedback) {
			s.feedback[i].settled = true
		}
	}
}

// repair counts a handoff as the repair of the feedback that its run was shown. A person's covers all.
func (s *State) repair(handoff Checkpoint) {
	shown := len(s.feedback)
	if run := s.Run(handoff.By.Run); run != nil {
		shown = min(run.Feedback, shown)
	}
	for i, heard := range s.feedback[:shown] {
		if heard.Handoff == nil && !heard.settled {
			s.feedback[i].Handoff = &handoff
		}
	}
	// A check that failed meanwhile was about the old files, and runs again on the new ones.
	if s.Offer != nil && handoff.Source.Binding != s.Offer.Promotion.Reviewed.Binding {
		s.dropFeedback(func(f Feedback) bool { return f.Kind == FailedCheck })
	}
}

// HasHeard reports whether the feedback with this key needs no new record.
func HasHeard(s *State, key string) bool {
	return slices.ContainsFunc(s.feedback, func(heard Heard) bool { return heard.Key == key && (heard.Handoff != nil || !heard.settled) })
}

// ToRepair returns the feedback that no handoff covers yet.
func ToRepair(s *State) []Heard {
	return slices.DeleteFunc(slices.Clone(s.feedback), func(heard Heard) bool { return heard.settled || heard.Handoff != nil })
}

// ToReply returns the feedback that is repaired, and has had no reply.
func ToReply(s *State) []Heard {
	return slices.DeleteFunc(slices.Clone(s.feedback), func(heard Heard) bool { return heard.settled || heard.Handoff == nil })
}

// RepairHasBegun reports whether a run has started since the feedback was heard.
func RepairHasBegun(s *State, heard Heard) bool { return len(s.Runs) > heard.runs }

// ChangedFor reports whether the offer has changes that were made for repaired feedback. A rebase alone is none.
func ChangedFor(s *State, heard Heard) bool {
	changed := func(run *Run) bool { return run.Changed }
	return heard.Reviewed != s.Offer.Promotion.Reviewed.Binding &&
		(heard.Handoff.By.Run == "" || slices.ContainsFunc(s.Runs[heard.runs:], changed))
}

// maxFeedbackShown bounds, in bytes, the feedback to repair in one prompt. The rest goes to the next run.
const maxFeedbackShown = 100_000

// ToShow returns the feedback for a run's prompt, and the count for its [RunStart].
func ToShow(s *State) (shown []Heard, count int) {
	size := 0
	for i, heard := range s.feedback {
		if heard.settled {
			continue
		}
		if heard.Handoff == nil {
			if size += len(heard.Text) + len(heard.About); size > maxFeedbackShown {
				return shown, i
			}
		} else if len(shown) >= maxRepairedShown {
			continue
		}
		shown = append(shown, heard)
	}
	return shown, len(s.feedback)
}

// maxRepairedShown bounds the entries that an earlier run has repaired already.
const maxRepairedShown = 20

// repairNeeded says what the forge asks of the work, if anything.
func (s *State) repairNeeded() (reason schema.Reason, needed bool) {
	open := ToRepair(s)
	if len(open) == 0 {
		return reason, false
	}
	const named = 3
	var titles []string
	for _, heard := range open[:min(len(open), named)] {
		titles = append(titles, heard.Title())
	}
	if len(open) > named {
		titles = append(titles, fmt.Sprintf("and %d more", len(open)-named))
	}
	code := schema.VerdictRejected
	if open[0].Kind == FailedCheck {
		code = schema.CheckFailed
	}
	return schema.Because(code, "", "%s needs a repair: %s", open[0].Pull, strings.Join(titles, "; ")), true
}
