package review

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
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
	// assess runs the rules and the judge. It writes nothing to the forge.
	assess func(context.Context, *task) Outcome
	// branches and measure ask git about a repository. They write nothing to the forge either.
	branches func(ctx context.Context, repo string) (branches, error)
	measure  func(context.Context, question) (measurement, error)
	// byPerson says that a call of Review is a person's act, and inJob that a CI job makes it.
	byPerson, inJob bool
	// barred has the repositories where the token was forbidden to write a status, since the last sync began.
	barred sync.Map
	// minded has each forge.Branch on which an approval has depended.
	minded sync.Map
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
	// early is the outcome, if it was settled before the rules.
	early *Outcome
	// limited is the rate limit that it met as it began, if it did.
	limited error
	release func()
}

// request says how to look at a pull request.
type request struct {
	// force reviews it whatever was decided before, and byPerson says that a person asked for that.
	force, byPerson bool
	// noJudge begins only a review that tells of a withdrawn offer.
	noJudge bool
	// checked says that a sync has just found the branches where the ledger has them.
	checked bool
	// unlisted says that the forge has just listed the open pull requests, without this one.
	unlisted bool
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
	return e.review(ctx, ref, request{force: true, byPerson: e.byPerson})
}

// ReviewAgain is [Engine.Review] after a wait. It is no person's act, as the head may be another by now.
func (e *Engine) ReviewAgain(ctx context.Context, ref forge.Ref) (*Review, error) {
	return e.review(ctx, ref, request{force: true})
}

func (e *Engine) review(ctx context.Context, ref forge.Ref, asked request) (*Review, error) {
	t, err := e.begin(ctx, ref, asked)
	if err != nil {
		return &Review{Pull: ref.String(), Outcome: e.failure(err)}, err
	}
	return e.finish(ctx, t)
}

// Retract brings one pull request's approval and status up to date, and says there why its offer
// is withdrawn, if it is. It starts no judge. What it cannot do stays pending for the next sync.
func (e *Engine) Retract(ctx context.Context, ref forge.Ref) error {
	t, err := e.begin(ctx, ref, request{noJudge: true})
	if t == nil {
		return err
	}
	r, err := e.finish(ctx, t)
	if err == nil && r.Result == Error {
		err = r.Err("runagent review sync")
	}
	return errors.Join(err, r.unpublished)
}

// errOvertaken means that the pull request changed between reading it and recording that.
var errOvertaken = errors.New("the pull request keeps changing")

// begin reads a pull request and retracts what no longer holds. If a review is due or forced it
// begins one, which the caller must finish; otherwise the task is nil.
func (e *Engine) begin(ctx context.Context, ref forge.Ref, asked request) (t *task, err error) {
	for range 5 {
		if t, err = e.tryBegin(ctx, ref, asked); !errors.Is(err, errOvertaken) {
			break
		}
	}
	return t, err
}

func (e *Engine) tryBegin(ctx context.Context, ref forge.Ref, asked request) (*task, error) {
	pull, s, err := e.look(ctx, ref, asked.unlisted)
	if err != nil {
		if !errors.Is(err, errOvertaken) { // A delivery may have told enough.
			err = errors.Join(err, e.withdraw(ctx, ref))
		}
		return nil, err
	}
	t := &task{pull: pull, own: e.owned(pull)}
	mayBegin := !asked.noJudge || t.own != nil && t.own.withdrawn != ""
	due := asked.force || s.due(e.maxAttempts, e.now())
	var checksErr error
	if !due && mayBegin && s.mayLift() {
		due, checksErr = e.lifted(ctx, pull, s)
	}
	if !due || !mayBegin {
		err := errors.Join(checksErr, e.tidy(ctx, pull, s, asked.checked))
		if now, readErr := e.journal.read(ref); mayBegin && readErr == nil && now.again && now.seen.Open {
			return nil, errOvertaken // The approval turned out to be void, or displaced.
		}
		return nil, err
	}
	if !asked.force || len(s.pending()) > 0 {
		_ = e.withdraw(ctx, ref) // At once, as intake takes time. What follows tries again, and reports.
	}
	t.early = e.intake(ctx, pull, t.own, asked.byPerson || s.personsHead == pull.Head)
	if err := e.start(ctx, t, s.turn, asked.byPerson); err != nil {
		return nil, err
	}
	_ = e.publish(ctx, ref) // The review's end tries again, and reports.
	sweepErr, err := e.sweepAndNote(ctx, pull, false)
	if sweepErr != nil {
		t.early = new(e.failure(sweepErr))
		if errors.Is(sweepErr, forge.ErrRateLimited) {
			t.limited = sweepErr
		}
	} else if err != nil {
		e.warn("left for the next sync", err, "review", t.id)
	}
	if t.early == nil {
		_ = e.publish(ctx, ref) // Another's approval need not wait for the judge.
	}
	return t, nil
}

// look closes a review whose process died, then reads the pull request and records any change.
// One that is unlisted and not found was deleted, and counts as closed.
func (e *Engine) look(ctx context.Context, ref forge.Ref, unlisted bool) (forge.Pull, *state, error) {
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
	if last := before.seen; unlisted && last.Head != "" && errors.Is(err, forge.ErrNotFound) {
		pull = forge.Pull{Ref: ref, Head: last.Head, Base: last.Base, Merged: last.Merged, Title: last.Title, URL: last.URL, Updated: last.Updated}
	} else if err != nil {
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
func (e *Engine) start(ctx context.Context, t *task, turn int, byPerson bool) error {
	refused := errOvertaken
	_, err := e.journal.update(ctx, t.pull.Ref, func(s *state) entry {
		if s.turn != turn {
			return nil
		}
		t.id = fmt.Sprintf("%s.v%d", t.pull.Ref, len(s.reviews)+1)
		if t.release, refused = e.journal.hold(t.id); refused != nil {
			return nil
		}
		return started{t.id, e.sight(t.pull), t.early != nil && t.early.Result != Refused, byPerson}
	})
	if err != nil && refused == nil {
		t.release()
	}
	if err != nil {
		return err
	}
	return refused
}

// tidy does what earlier reviews left undone, and finds what others have done since.
func (e *Engine) tidy(ctx context.Context, pull forge.Pull, s *state, checked bool) (err error) {
	ref := pull.Ref
	if s.seen.Open {
		err = e.observe(ctx, pull, checked)
	} else {
		err = e.retract(ctx, ref)
	}
	err = errors.Join(err, e.publish(ctx, ref))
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
