package review

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/runagent/runagent/internal/forge"
)

// marker names, in an approval's body, what it is about. The forge's own commit id can move.
type marker struct{ head, base, mergeBase string }

// A branch's name may hold "-->", so the base is written in hex. The merge base has a comment of its
// own, which older versions neither write nor mind.
func (m marker) String() string {
	return fmt.Sprintf("<!-- runagent:approval v1 head=%s base=%x --><!-- merge-base=%s -->", m.head, m.base, m.mergeBase)
}

var markerForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^<!-- runagent:approval v1 head=([0-9a-f]+) base=([0-9a-f]+) -->(?:<!-- merge-base=([0-9a-f]+) -->)?`)
})

// markerOf reads only the start of a body, which no quoted text can reach.
func markerOf(body string) (m marker) {
	if found := markerForm().FindStringSubmatch(body); found != nil {
		m.head, m.mergeBase = found[1], found[3]
		_, _ = fmt.Sscanf(found[2], "%x", &m.base)
	}
	return m
}

// ours is true of the configured login alone, and of nobody if there is none. Logins ignore case.
func (e *Engine) ours(who forge.User) bool {
	return e.settings.Login != "" && strings.EqualFold(who.Login, e.settings.Login)
}

// sweep dismisses every void approval: first those in the ledger, then those that the forge lists.
// What it could not dismiss stays pending in the ledger. It returns the list.
func (e *Engine) sweep(ctx context.Context, ref forge.Ref) ([]forge.Review, error) {
	first := e.retract(ctx, ref)
	began := e.now()
	listed, err := e.forge.Reviews(ctx, ref)
	if err != nil {
		return nil, errors.Join(first, err)
	}
	for i := range listed {
		if err := e.note(ctx, ref, listed[i], listed[i+1:]); err != nil {
			return nil, err
		}
	}
	if _, err := e.journal.update(ctx, ref, func(s *state) entry {
		if s.owesSweep() {
			return swept{began}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	return listed, e.retract(ctx, ref)
}

// note brings the ledger up to date with one listed review. An approval of ours that names the
// running review's head, base and merge base is adopted, if that review has come as far as approving.
func (e *Engine) note(ctx context.Context, ref forge.Ref, r forge.Review, later []forge.Review) error {
	if r.State != forge.Dismissed && (r.State != forge.Approved || !e.ours(r.Author)) {
		return nil
	}
	_, err := e.journal.update(ctx, ref, func(s *state) entry {
		known := s.approval(r.ID) != nil
		switch {
		case r.State == forge.Dismissed && known:
			displaced := slices.ContainsFunc(later, func(o forge.Review) bool { return e.ours(o.Author) })
			return dismissed{ID: r.ID, Displaced: displaced, Unexplained: !displaced && !s.approval(r.ID).void}
		case r.State == forge.Dismissed || known:
			return nil
		}
		m := markerOf(r.Body)
		found := saved{ID: r.ID, Head: m.head, Base: m.base, MergeBase: m.mergeBase}
		if last := s.last(); last != nil && last.Result == Running && !last.posted.IsZero() && m == (marker{last.Head, last.Base, last.MergeBase}) {
			found.Review = last.ID
		}
		return found
	})
	return err
}

// retract dismisses the void approvals that the ledger knows, each whether or not another fails.
func (e *Engine) retract(ctx context.Context, ref forge.Ref) error {
	s, err := e.locked(ctx, ref)
	if err != nil {
		return err
	}
	var errs []error
	for _, id := range s.pending() {
		err := e.forge.Dismiss(ctx, ref, id, "runagent withdraws this approval: it does not cover the pull request as it is now.")
		if err != nil {
			errs = append(errs, fmt.Errorf("a void approval still stands (`runagent doctor` checks the right to dismiss): %w", err))
			continue
		}
		e.log.Info("dismissed", "pull", ref.String(), "approval", id)
		_, err = e.journal.update(ctx, ref, func(s *state) entry {
			if s.approval(id) == nil {
				return nil
			}
			return dismissed{ID: id}
		})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// withdraw takes back what the ledger has found void: the status and the approval, each whether or not the other fails.
func (e *Engine) withdraw(ctx context.Context, ref forge.Ref) error {
	return errors.Join(e.retract(ctx, ref), e.publish(ctx, ref))
}

// locked reads the state under its lock.
func (e *Engine) locked(ctx context.Context, ref forge.Ref) (*state, error) {
	return e.journal.update(ctx, ref, func(*state) entry { return nil })
}
