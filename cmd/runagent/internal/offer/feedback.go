package offer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/forge"
)

// The most that is kept of a person's text, and of the end of a check's log, in bytes.
const (
	maxText = 6000
	maxLog  = 5000
)

// readOpen gathers an open pull request's feedback and its obstacles. After an error it has some of them.
func (l *look) readOpen(ctx context.Context) error {
	l.readState()
	for _, read := range []func(context.Context) error{l.readConflict, l.readChecks, l.readReviews} {
		if err := read(ctx); err != nil {
			l.hold("not all of it could be read: %s", l.a.Scrub(firstLine(err.Error())))
			return err
		}
	}
	return nil
}

func (l *look) key(kind state.FeedbackKind, id any) string {
	return fmt.Sprintf("%s %s %v", l.now.Name, kind, id)
}

func (l *look) add(f state.Feedback, id any) {
	f.Pull = l.now.Name
	f.Key = l.key(f.Kind, id)
	f.About = fmt.Sprintf("%.1000s", l.a.Scrub(f.About))
	l.feedback = append(l.feedback, f)
}

// text makes what a person or a check wrote fit for the ledger.
func (l *look) text(text string) string {
	if text = l.a.Scrub(text); len(text) > maxText {
		text = text[:maxText] + "\n(The rest is not shown.)"
	}
	return strings.ToValidUTF8(text, "")
}

// addFailure keeps a failed check of runagent's own head. A forge takes a check's result only from
// those whom the repository allows. One that fails again on the same head is no news.
func (l *look) addFailure(ctx context.Context, check forge.Check) {
	if l.forge.Head != l.now.Head || l.now.Pushed != "" {
		return
	}
	l.add(state.Feedback{Kind: state.FailedCheck, About: check.Name, Text: l.text(check.Description)}, l.forge.Head+" "+check.Name)
	added := &l.feedback[len(l.feedback)-1]
	if state.HasHeard(l.s, added.Key) || !l.s.Offered() {
		return
	}
	log, err := l.a.CheckLog(ctx, l.forge.Repo, check)
	if err != nil { // The name and the description may be enough.
		log = "(It could not be read: " + firstLine(err.Error()) + ")"
	}
	if log = l.a.Scrub(log); log != "" {
		added.Text = fmt.Sprintf("%.500s\nThe end of its log:\n%s", added.Text, strings.ToValidUTF8(log[max(len(log)-maxLog, 0):], ""))
	}
}

// readReviews keeps the requests for changes that stand, and the line comments that are not resolved.
func (l *look) readReviews(ctx context.Context) error {
	reviews, err := l.a.Reviews(ctx, l.forge.Ref)
	if err != nil || len(reviews) == 0 {
		return err
	}
	comments, err := l.a.LineComments(ctx, l.forge.Ref)
	if err != nil {
		return err
	}
	writers := writers{look: l, known: map[string]bool{}}
	for i, review := range reviews {
		decidedLater := slices.ContainsFunc(reviews[i+1:], func(later forge.Review) bool {
			return strings.EqualFold(later.Author.Login, review.Author.Login) && (later.State == forge.Approved || later.State == forge.Dismissed)
		})
		if review.State == forge.ChangesRequested && !decidedLater && writers.has(ctx, review.Author) {
			l.add(state.Feedback{Kind: state.ChangesRequested, Author: review.Author.Login, Text: l.text(review.Body)}, review.ID)
			l.hold("%s has asked for changes, and has not approved since", review.Author.Login)
		}
	}
	introduced := map[int64]bool{}
	for _, comment := range comments {
		i := slices.IndexFunc(reviews, func(review forge.Review) bool { return review.ID == comment.Review })
		// A remark that comes with an approval asks for nothing, and a push would void that approval.
		// A dismissed review may have been one.
		approves := i >= 0 && (reviews[i].State == forge.Approved || reviews[i].State == forge.Dismissed)
		if approves && !state.HasHeard(l.s, l.key(state.LineComment, comment.ID)) || comment.Resolved || !writers.has(ctx, comment.Author) {
			continue
		}
		text := comment.Body
		if i >= 0 && reviews[i].State == forge.Commented && reviews[i].Body != "" && !introduced[comment.Review] {
			introduced[comment.Review] = true
			text += "\n\nOf the whole, the same review says:\n" + reviews[i].Body
		}
		about := fmt.Sprintf("%s:%d", comment.Path, comment.Line)
		l.add(state.Feedback{Kind: state.LineComment, Author: comment.Author.Login, About: about, Text: l.text(text)}, comment.ID)
	}
	return writers.err
}

// writers finds out, once for each login, whose words may reach a worker.
type writers struct {
	look  *look
	known map[string]bool
	err   error
}

// has is true of a person who may write to the repository. It is false of runagent's own accounts, and
// of anyone whose right cannot be read.
func (w *writers) has(ctx context.Context, user forge.User) bool {
	settings, login := w.look.c.Config.Forge, strings.ToLower(user.Login)
	if user.Bot || login == "" || strings.EqualFold(login, settings.Login) || strings.EqualFold(login, settings.Builder.Login) {
		return false
	}
	may, known := w.known[login]
	if !known {
		var err error
		if may, err = w.look.a.CanWrite(ctx, w.look.forge.Repo, user.Login); err != nil {
			w.err = errors.Join(w.err, fmt.Errorf("only the approver's token may be able to tell whether %s may write: %w", user.Login, err))
		}
		w.known[login] = may
	}
	return may
}

func firstLine(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	return line
}
