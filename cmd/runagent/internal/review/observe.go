package review

import (
	"context"
	"errors"
	"time"

	"github.com/runagent/runagent/internal/forge"
)

// calm is how long after a pull request's last change a list of its reviews is taken to be
// complete. A review in the same second as that change leaves its time as it was.
const calm = time.Minute

// observe brings the ledger up to date with an open pull request's reviews, and dismisses what is
// void. checked says that the branches have just been found where the ledger has them.
func (e *Engine) observe(ctx context.Context, pull forge.Pull, checked bool) error {
	swept, err := e.sweepAndNote(ctx, pull, checked)
	return errors.Join(swept, err)
}

// sweepAndNote is observe with two errors. Only the first means that a void approval of ours may still stand.
func (e *Engine) sweepAndNote(ctx context.Context, pull forge.Pull, checked bool) (sweepErr, err error) {
	ref, began := pull.Ref, e.now()
	before, err := e.journal.read(ref)
	if err != nil {
		return err, nil
	}
	reviews, sweepErr := e.sweep(ctx, ref)
	if reviews == nil && sweepErr != nil {
		return sweepErr, nil
	}
	err = e.noteEndorsements(ctx, pull, before, reviews) // Its failure must not keep our own approval from being checked.
	s, readErr := e.locked(ctx, ref)
	if readErr != nil || !s.seen.shows(pull.Head, pull.Base) {
		return sweepErr, errors.Join(err, readErr)
	}
	if s.unexplained != 0 {
		err = errors.Join(err, e.explain(ctx, ref, s.unexplained))
	}
	if s.hasApproval() && (!checked || len(s.endorsements) > len(before.endorsements) || len(s.approvals) > len(before.approvals)) {
		err = errors.Join(err, e.recheck(ctx, pull, s))
		if sweepErr == nil {
			sweepErr = e.retract(ctx, ref)
		}
	}
	if err == nil && !pull.Updated.Equal(s.listed) && began.Sub(pull.Updated) > calm {
		err = e.record(ctx, ref, listed{pull.Updated})
	}
	return sweepErr, err
}

// explain finds out who dismissed an approval of ours. The forge's own dismissal calls for a new
// review. A person's must not be undone, and where the forge will not tell, it counts as that.
func (e *Engine) explain(ctx context.Context, ref forge.Ref, id int64) error {
	stale, err := e.forge.DismissedAsStale(ctx, ref, id)
	if err != nil && !errors.Is(err, forge.ErrForbidden) && !errors.Is(err, forge.ErrNotFound) {
		return err
	}
	return e.record(ctx, ref, dismissed{ID: id, Displaced: stale})
}
