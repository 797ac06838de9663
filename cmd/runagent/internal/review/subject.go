package review

import (
	"context"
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

// subject asks the forge for what the gates and the judge need. The review may have waited for its turn, so nothing is kept from its start.
func (e *Engine) subject(ctx context.Context, t *task) (s subject, err error) {
	if _, err := e.confirm(ctx, t); err != nil {
		return s, err
	}
	ref := t.pull.Ref
	if s, err = e.source(ctx, ref.Repo); err != nil {
		return s, err
	}
	s.id, s.facts = t.id, policy.Facts{Pull: t.pull, Bots: e.bots()}
	s.head, s.base = revision{t.pull.Head, fmt.Sprintf("refs/pull/%d/head", ref.Number)}, revision{ref: "refs/heads/" + t.pull.Base}
	if t.own != nil {
		s.facts.Contract, s.provenance = t.own.s.ID, t.own.provenance(t.pull)
		s.facts.Proved = s.provenance != nil
	}
	s.mergeable = func(ctx context.Context, _ string) (forge.Mergeable, error) { return e.mergeable(ctx, ref) }
	s.confirm = func(ctx context.Context) error {
		_, err := e.confirm(ctx, t)
		return err
	}
	if s.facts.Reactions, err = e.forge.Reactions(ctx, ref); err != nil {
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
