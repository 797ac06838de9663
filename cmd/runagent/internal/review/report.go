package review

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/internal/forge"
)

const commentMarker = "<!-- runagent:comment v1 -->"

// unreported is true of the last review until its result is on the pull request. A skipped or
// approved one starts no comment, but replaces one that would mislead.
func (s *state) unreported() bool {
	last, shown := s.last(), s.commented
	switch {
	case last == nil || last.reported || last.Result == Running || last.Result == Superseded || last.Interrupted || !s.seen.shows(last.Head, last.Base):
		return false
	case last.Result == Skipped:
		return shown != nil && shown.Result != Skipped && (shown.Head != last.Head || shown.Base != last.Base)
	case shown != nil && (last.Result == Wait || last.Result == Error): // These come again at each sync.
		return shown.Head != last.Head || shown.Result != last.Result || shown.Reason != last.Reason
	}
	return true
}

// report puts a review's result in our one comment, and after a refusal takes the trigger label off.
func (e *Engine) report(ctx context.Context, ref forge.Ref, id string) error {
	current := func() (*state, error) {
		s, err := e.locked(ctx, ref)
		if err != nil || !s.unreported() || s.last().ID != id {
			return nil, err
		}
		return s, nil
	}
	s, err := current()
	if s == nil {
		return err
	}
	r, done := s.last(), reported{Review: id, Comment: s.comment}
	if done.Comment == 0 {
		if done.Comment, err = e.findComment(ctx, ref); err != nil {
			return err
		}
	}
	if done.Comment != 0 || r.Result != Approved {
		if pull, err := e.forge.Pull(ctx, ref); err != nil || pull.Head != r.Head || pull.Base != r.Base {
			return err
		}
		if s, err := current(); s == nil {
			return err
		}
		if done.Comment, err = e.comment(ctx, ref, done.Comment, commentMarker+"\n"+e.describe(id, r.Head, r.Outcome)); err != nil {
			return err
		}
	}
	if label := e.trigger(ref.Repo); label != "" && r.unlabels() {
		if s, err = current(); s != nil {
			err = e.forge.RemoveLabel(ctx, ref, label)
		}
		if done.Unlabelled = s != nil && err == nil; !done.Unlabelled {
			done.Review = "" // Keep the comment's id, and leave the rest to be done.
		}
	}
	_, saveErr := e.journal.update(ctx, ref, func(*state) entry { return done })
	return errors.Join(err, saveErr)
}

// unlabels reports whether it takes a person to ask for the next review. A failed check may turn green by itself.
func (o Outcome) unlabels() bool {
	return (o.Result == Refused || o.Result == Escalated) && o.Contract == "" && o.DecidedBy != policy.ChecksRule
}

func (e *Engine) findComment(ctx context.Context, ref forge.Ref) (int64, error) {
	comments, err := e.forge.Comments(ctx, ref)
	for _, c := range comments {
		if e.ours(c.Author) && strings.HasPrefix(c.Body, commentMarker) {
			return c.ID, nil
		}
	}
	return 0, err
}

func (e *Engine) comment(ctx context.Context, ref forge.Ref, id int64, body string) (int64, error) {
	saved, err := e.forge.Comment(ctx, ref, id, body)
	if id != 0 && errors.Is(err, forge.ErrNotFound) { // Someone deleted it.
		return e.forge.Comment(ctx, ref, 0, body)
	}
	return saved, err
}

var headlines = map[Result]string{
	Approved: "approves", Refused: "does not approve", Escalated: "asks a person to review",
	Wait: "waits before it judges", Skipped: "did not review", Error: "could not review",
}

// describe words an outcome as Markdown. Only its frame is our own: all else is made inert.
func (e *Engine) describe(id, head string, o Outcome) string {
	var text strings.Builder
	fmt.Fprintf(&text, "**runagent %s `%.12s`.**", headlines[o.Result], head)
	if o.DecidedBy != "" {
		fmt.Fprintf(&text, " The rule `%s` decided:", o.DecidedBy)
	}
	fmt.Fprintf(&text, "\n\n%s\n", post.Block(e.scrub(o.Reason)))
	for _, rule := range o.Rules {
		mark := "passed"
		if !rule.Passed {
			mark = "**not passed**"
		}
		if rule.Name == o.DecidedBy {
			fmt.Fprintf(&text, "\n- %s: %s", rule.Name, mark)
		} else {
			fmt.Fprintf(&text, "\n- %s: %s. %s", rule.Name, mark, post.Span(e.scrub(rule.Reason)))
		}
		for _, path := range rule.Paths[:min(len(rule.Paths), 10)] {
			fmt.Fprintf(&text, "\n  - %s", post.Span(e.scrub(path)))
		}
		if more := len(rule.Paths) - 10; more > 0 {
			fmt.Fprintf(&text, "\n  - and %d more", more)
		}
	}
	fmt.Fprintf(&text, "\n\nReview %s. %s\n", post.Span(id), e.advice(id, o))
	return text.String()
}

// advice tells a pull request's author what comes next.
func (e *Engine) advice(id string, o Outcome) string {
	ref, _ := forge.ParseRef(id[:strings.LastIndex(id, ".v")])
	again := "A push asks for a new review."
	switch label := e.trigger(ref.Repo); {
	case o.DecidedBy == offerRule:
		again = "It is reviewed again if the campaign stands behind it again."
	case o.DecidedBy == policy.ChecksRule && e.inJob:
		again = "Run the job again once the checks have passed."
	case o.DecidedBy == policy.ChecksRule:
		again = "It is reviewed again once no required check is failing."
	case label != "" && o.Contract == "":
		again = fmt.Sprintf("Add the label %s again to ask for a new review.", post.Span(label))
	}
	const void = "Any approval of ours that still shows is void. "
	switch {
	case o.Result == Approved:
		return "It holds for this head and base alone."
	case o.Result == Refused || o.Result == Escalated:
		return "A person may still approve. " + again
	case o.Result == Wait && e.inJob:
		return "The job tries again for a while. If it fails, run it again."
	case o.Result == Wait:
		return "It is tried again at the next sync."
	case o.Result == Error && e.inJob:
		return void + "Run the job again."
	case o.Result == Error:
		return fmt.Sprintf(void+"Each sync tries again, and after a judge has failed %d times, with growing pauses.", e.maxAttempts)
	}
	return "Any approval of ours for an earlier head is void."
}
