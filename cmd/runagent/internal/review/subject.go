package review

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/roles"
)

// untilSuperseded ends a context when the review does, in whichever process, so that no judge works for nothing.
func (e *Engine) untilSuperseded(ctx context.Context, t *task) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		for tick := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-tick {
			if s, err := e.journal.read(t.pull.Ref); err == nil && !s.running(t.id) {
				cancel()
			}
		}
	}()
	return ctx, cancel
}

// source is a subject with no change yet: a repository, and its default branch.
func (e *Engine) source(ctx context.Context, repo string) (subject, error) {
	remote, err := e.forge.Remote(ctx, repo)
	return subject{
		kind: e.settings.Kind, mirror: repo, remote: remote.Remote,
		trusted: revision{ref: "refs/heads/" + remote.DefaultBranch},
	}, err
}

// change is a subject with a pull request's commits, and none of what was said about them. own may be nil.
func (e *Engine) change(ctx context.Context, pull forge.Pull, own *own) (subject, error) {
	s, err := e.source(ctx, pull.Repo)
	s.facts = policy.Facts{Pull: pull, Bots: e.bots()}
	s.head, s.base = revision{pull.Head, fmt.Sprintf("refs/pull/%d/head", pull.Number)}, revision{ref: "refs/heads/" + pull.Base}
	if own != nil {
		s.facts.Contract = own.s.ID
	}
	return s, err
}

// subject asks the forge for what the rules and the judge need. The review may have waited for its turn, so nothing is kept from its start.
func (e *Engine) subject(ctx context.Context, t *task) (s subject, err error) {
	if _, err := e.confirm(ctx, t); err != nil {
		return s, err
	}
	ref := t.pull.Ref
	if s, err = e.change(ctx, t.pull, t.own); err != nil {
		return s, err
	}
	s.id, s.fork = t.id, forkOf(t.pull)
	if t.own != nil {
		s.provenance = t.own.provenance()
		s.facts.Proved = s.provenance != nil
	}
	s.mergeable = func(ctx context.Context, _ string) (forge.Mergeable, error) { return e.mergeable(ctx, ref) }
	s.confirm = func(ctx context.Context) error {
		_, err := e.confirm(ctx, t)
		return err
	}
	// Reactions only make a review wait, and on GitHub they take a permission of their own.
	if s.facts.Reactions, err = e.forge.Reactions(ctx, ref); err != nil && !errors.Is(err, forge.ErrForbidden) {
		return s, err
	}
	if s.facts.Checks, err = e.checksRule(ctx, t.pull); err != nil {
		return s, err
	}
	if s.lineComments, err = e.lineComments(ctx, t.pull); err != nil {
		return s, err
	}
	reviews, err := e.forge.Reviews(ctx, ref)
	if err != nil {
		return s, err
	}
	for _, r := range reviews {
		if !e.ours(r.Author) {
			s.facts.Reviews = append(s.facts.Reviews, r)
		}
	}
	comments, err := e.forge.Comments(ctx, ref)
	for _, c := range comments {
		if !e.ours(c.Author) {
			s.comments = append(s.comments, roles.Note{Title: "comment by " + c.Author.Login, Text: c.Body})
		}
	}
	return s, err
}

func (e *Engine) lineComments(ctx context.Context, pull forge.Pull) (notes []roles.Note, err error) {
	comments, err := e.forge.LineComments(ctx, pull.Ref)
	for _, c := range comments {
		marks, place := age(c.Commit, pull.Head), c.Path
		if c.Resolved {
			marks += ", marked as resolved"
		}
		if c.Line > 0 {
			place = fmt.Sprintf("%s:%d", c.Path, c.Line)
		}
		// A long title is cut, so the path comes last.
		notes = append(notes, roles.Note{Title: fmt.Sprintf("comment by %s (%s) on %s", c.Author.Login, marks, place), Text: c.Body})
	}
	return notes, err
}

// age tells the judge whether something was said about the head.
func age(commit, head string) string {
	if commit == head {
		return "current"
	}
	return "older"
}

// mergeable gives the forge a few seconds to finish the check that follows a push.
func (e *Engine) mergeable(ctx context.Context, ref forge.Ref) (forge.Mergeable, error) {
	for asked := 1; ; asked++ {
		pull, err := e.forge.Pull(ctx, ref)
		if err != nil || asked == 6 || pull.Mergeable == forge.Clean || pull.Mergeable == forge.Conflicted {
			return pull.Mergeable, err
		}
		pause(ctx, time.Second)
	}
}

// trusted reads what a repository's default branch says about reviews.
func (e *Engine) trusted(ctx context.Context, repo string) (material, error) {
	s, err := e.source(ctx, repo)
	if err != nil {
		return material{}, err
	}
	return e.assessor.gather(ctx, s)
}
