package review

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/schema"
)

// Engine reviews the pull requests of one forge. It is safe for concurrent use, also beside other processes.
type Engine struct {
	settings    campaign.Forge
	maxAttempts int
	forge       forge.Forge
	account     account.Account
	journal     journal
	// enabled lists what people have enabled by a command.
	enabled  func() []enabled
	assessor *assessor
	// assess runs the gates and the judge. It writes nothing to the forge.
	assess func(context.Context, *task) Outcome
	// scrub makes a text safe to store and to post.
	scrub func(string) string
	now   func() time.Time
	log   *slog.Logger
}

// task is a review that has begun, and whose earlier approvals are dismissed.
type task struct {
	id   string
	pull forge.Pull
	// own is nil unless the pull request is the campaign's.
	own *own
	// early is the outcome, if it was settled before the gates.
	early   *Outcome
	release func()
}

// hear stores a delivery's hint, and reports whether it was news. What it makes void is dismissed by the next look.
func (e *Engine) hear(ctx context.Context, event forge.Event) (news bool, err error) {
	_, err = e.journal.update(ctx, event.Pull.Ref, func(s *state) entry {
		if slices.Contains(s.deliveries, event.Delivery) || event.Pull.Updated.Before(s.lastEvent) {
			return nil
		}
		news = true
		return delivered{event.Delivery, event.Action, e.sight(*event.Pull)}
	})
	return news, err
}

// Review reviews a pull request now, whatever was decided before. The review has no id if none could begin.
func (e *Engine) Review(ctx context.Context, ref forge.Ref) (*Review, error) {
	t, err := e.begin(ctx, ref, true)
	if err != nil {
		return &Review{Pull: ref.String(), Outcome: e.failure(err)}, err
	}
	return e.finish(ctx, t)
}

// errOvertaken means that the pull request changed between reading it and recording that.
var errOvertaken = errors.New("the pull request keeps changing")

// begin reads a pull request and retracts what no longer holds. If a review is due or forced it
// begins one, which the caller must finish; otherwise the task is nil.
func (e *Engine) begin(ctx context.Context, ref forge.Ref, force bool) (t *task, err error) {
	for range 5 {
		if t, err = e.tryBegin(ctx, ref, force); !errors.Is(err, errOvertaken) {
			break
		}
	}
	return t, err
}

func (e *Engine) tryBegin(ctx context.Context, ref forge.Ref, force bool) (*task, error) {
	pull, s, err := e.look(ctx, ref)
	if err != nil {
		return nil, err
	}
	if !force && !s.due(e.maxAttempts) {
		return nil, e.tidy(ctx, ref, s)
	}
	_ = e.retract(ctx, ref) // At once, as intake takes time. The sweep below tries again, and reports.
	t := &task{pull: pull, own: e.owned(pull)}
	t.early = e.intake(ctx, pull, t.own)
	if err := e.start(ctx, t, s.turn); err != nil {
		return nil, err
	}
	if _, err := e.sweep(ctx, ref); err != nil {
		t.early = new(e.failure(err))
	}
	return t, nil
}

// look closes a review whose process died, then reads the pull request and records any change.
func (e *Engine) look(ctx context.Context, ref forge.Ref) (forge.Pull, *state, error) {
	before, err := e.journal.read(ref)
	if err == nil && e.abandoned(before) {
		before, err = e.journal.update(ctx, ref, func(s *state) entry {
			if !e.abandoned(s) {
				return nil
			}
			return ended{s.last().ID, abandonment()}
		})
	}
	if err != nil {
		return forge.Pull{}, nil, err
	}
	pull, err := e.forge.Pull(ctx, ref)
	if err != nil {
		if len(before.pending()) > 0 {
			err = errors.Join(err, e.retract(ctx, ref))
		}
		return pull, nil, err
	}
	overtaken := false
	s, err := e.journal.update(ctx, ref, func(s *state) entry {
		now := e.sight(pull)
		if overtaken = s.turn != before.turn; overtaken || now.like(s.seen) {
			return nil
		}
		return seen{now}
	})
	if overtaken {
		err = errOvertaken
	}
	return pull, s, err
}

func abandonment() Outcome {
	o := because(Error, "runagent ended before the review did")
	o.Interrupted = true
	return o
}

func (e *Engine) abandoned(s *state) bool {
	last := s.last()
	return last != nil && last.Result == Running && !e.journal.held(last.ID)
}

// start records a review, which supersedes any other, unless the ledger has moved on since turn.
func (e *Engine) start(ctx context.Context, t *task, turn int) error {
	refused := errOvertaken
	_, err := e.journal.update(ctx, t.pull.Ref, func(s *state) entry {
		if s.turn != turn {
			return nil
		}
		t.id = fmt.Sprintf("%s.v%d", t.pull.Ref, len(s.reviews)+1)
		if t.release, refused = e.journal.hold(t.id); refused != nil {
			return nil
		}
		return started{t.id, e.sight(t.pull), t.early != nil && t.early.Result != Refused}
	})
	if err != nil && refused == nil {
		t.release()
	}
	if err != nil {
		return err
	}
	return refused
}

// tidy does what earlier reviews left undone.
func (e *Engine) tidy(ctx context.Context, ref forge.Ref, s *state) (err error) {
	if s.seen.Open && s.owesSweep() {
		_, err = e.sweep(ctx, ref)
		if now, _ := e.journal.read(ref); err == nil && now != nil && now.again {
			return errOvertaken // A late approval displaced the valid one.
		}
	} else {
		err = e.retract(ctx, ref)
	}
	if last := s.last(); last != nil && s.seen.Open && !e.journal.held(last.ID) { // A live review reports by itself.
		err = errors.Join(err, e.report(ctx, ref, last.ID))
	}
	return err
}

// failure is the outcome for an error, with no secret in it.
func (e *Engine) failure(err error) Outcome {
	return because(Error, "").failed(e.account.Explain(err), e.scrub)
}

func (e *Engine) warn(message string, err error, about ...any) {
	for _, reason := range schema.Reasons(e.Failed(err)) {
		e.log.Warn(message, append(about, "error", reason.Message)...)
	}
}

// Retract brings one pull request's approval and status up to date, and starts no judge.
// What it cannot do stays pending for the next sync.
func (e *Engine) Retract(ctx context.Context, ref forge.Ref) error {
	_, s, err := e.look(ctx, ref)
	if err != nil {
		return err
	}
	return e.tidy(ctx, ref, s)
}
