package review

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/forge"
)

// errSuperseded means that the ledger has already ended a review.
var errSuperseded = errors.New("the review is superseded")

// grace is how long a review may take to clear up, also once it is interrupted.
const grace = 2 * time.Minute

// finish takes a review to its result. The error is the ledger's: the forge's are part of the result.
func (e *Engine) finish(ctx context.Context, t *task) (*Review, error) {
	defer t.release()
	ref := t.pull.Ref
	var o Outcome
	if t.early != nil {
		o = *t.early
	} else {
		o = e.assess(ctx, t)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
	defer cancel()
	if t.own != nil {
		o.Contract = t.own.s.ID
	}
	o = e.conclude(ctx, t, o)

	s, err := e.journal.update(context.WithoutCancel(ctx), ref, func(s *state) entry {
		if !s.running(t.id) {
			return nil
		}
		if valid := s.valid(); o.Result == Approved && (valid == nil || valid.Review != t.id) {
			o = o.failed(errors.New("the approval was dismissed as soon as it was posted"), e.scrub)
		}
		return ended{t.id, o}
	})
	if err != nil {
		return &Review{ID: t.id, Pull: ref.String(), Head: t.pull.Head, Base: t.pull.Base, Outcome: o.failed(err, e.scrub)}, err
	}
	r := s.review(t.id)
	r.Pull = ref.String()
	// Whatever fails from here on is pending in the ledger, for the next sync.
	if r.Result != Approved && !r.skips {
		_, err = e.sweep(ctx, ref)
	}
	r.unpublished = e.publish(ctx, ref)
	if err := errors.Join(err, r.unpublished, e.report(ctx, ref, t.id)); err != nil {
		e.warn("left for the next sync", err, "review", t.id)
	}
	e.log.Info("reviewed", "review", t.id, "head", r.Head, "result", r.Result, "decided_by", r.DecidedBy)
	return r, nil
}

// conclude makes sure that an outcome is still about the pull request, and posts it if it is an approval.
func (e *Engine) conclude(ctx context.Context, t *task, o Outcome) Outcome {
	if o.Result == Skipped || o.Interrupted {
		return o
	}
	_, err := e.confirm(ctx, t)
	if err == nil && o.Result == Approved {
		o, err = e.approve(ctx, t, o)
	}
	if err != nil && o.Result == Approved { // Any other outcome holds for its head, and report checks again.
		o = o.failed(err, e.scrub)
	}
	return o
}

// confirm checks the ledger, then the forge, then the ledger again, since the forge takes time.
// It returns the review as the ledger has it then.
func (e *Engine) confirm(ctx context.Context, t *task) (*Review, error) {
	r, err := e.whileRunning(ctx, t, nil)
	if err != nil {
		return r, err
	}
	pull, err := e.forge.Pull(ctx, t.pull.Ref)
	if err != nil {
		return r, err
	}
	if now := e.sight(pull); !now.like(e.sight(t.pull)) {
		_, err := e.whileRunning(ctx, t, seen{now})
		return r, errors.Join(errSuperseded, err)
	}
	return e.whileRunning(ctx, t, nil)
}

// whileRunning appends a record, which may be nil, only if the review has not ended.
func (e *Engine) whileRunning(ctx context.Context, t *task, data entry) (r *Review, err error) {
	_, err = e.journal.update(ctx, t.pull.Ref, func(s *state) entry {
		if !s.running(t.id) {
			return nil
		}
		r = s.review(t.id)
		return data
	})
	if err == nil && r == nil {
		return nil, errSuperseded
	}
	return r, err
}

// approve adopts or posts the one approval, and reads the head again afterwards.
func (e *Engine) approve(ctx context.Context, t *task, o Outcome) (Outcome, error) {
	ref := t.pull.Ref
	o, err := e.stillPasses(ctx, t, o)
	if err != nil || o.Result != Approved {
		return o, err
	}
	if _, err := e.whileRunning(ctx, t, approving{t.id, o.MergeBase}); err != nil {
		return o, err
	}
	listed, err := e.sweep(ctx, ref)
	if err != nil {
		return o, err
	}
	// Someone may have asked for changes while the judge worked.
	if rule := policy.ChangesRequested(listed); !rule.Passed {
		return o.with(rule, Refused), nil
	}
	if r, err := e.confirm(ctx, t); err != nil || r.Approval != 0 {
		return o, err
	}
	body := marker{t.pull.Head, t.pull.Base, o.MergeBase}.String() + "\n" + e.describe(t.id, t.pull.Head, o)
	posted, err := e.forge.Approve(ctx, ref, t.pull.Head, body)
	if err != nil {
		return o, err
	}
	if err := e.save(ctx, t, posted, o); err != nil {
		// Without a record, nothing else might ever find it.
		return o, errors.Join(err, e.forge.Dismiss(ctx, ref, posted.ID, "runagent could not record this approval."))
	}
	if e.settings.Login != "" && !e.ours(posted.Author) {
		return o, fmt.Errorf("the forge posted the approval as %s, but the login is set to %s: correct it", posted.Author.Login, e.settings.Login)
	}
	_, err = e.confirm(ctx, t)
	return o, err
}

// stillPasses minds what may have changed while the judge worked: the base, the policy and the checks.
func (e *Engine) stillPasses(ctx context.Context, t *task, o Outcome) (Outcome, error) {
	all, err := e.branches(ctx, t.pull.Repo)
	if err != nil {
		return o, err
	}
	if e.tipsOf(t.pull, all) != o.tips {
		found, err := e.measure(ctx, question{pull: t.pull, mergeBase: o.MergeBase, ours: true})
		switch {
		case err != nil:
			return o, err
		case found.reviewed == "":
			return o.with(policy.Rule{Name: "base", Waits: true, Reason: rewritten}, Wait), nil
		case found.undoes:
			return o.with(policy.Rule{Name: "base", Waits: true, Reason: undone}, Wait), nil
		case found.rule != nil && found.rule.Name == policyRule:
			return o.with(*found.rule, Error), nil
		case found.rule != nil:
			return o.with(*found.rule, Refused), nil
		}
		o.tips = found.tips
	}
	rule, err := e.checksRule(ctx, t.pull)
	if rule != nil && !rule.Passed {
		o = o.with(*rule, Refused)
	}
	return o, err
}

// save notes an approval even for a review that has ended meanwhile, so that it is dismissed.
func (e *Engine) save(ctx context.Context, t *task, posted forge.Review, o Outcome) error {
	_, err := e.journal.update(context.WithoutCancel(ctx), t.pull.Ref, func(s *state) entry {
		if s.approval(posted.ID) != nil {
			return nil // A sweep found it first, or a newer review adopted it.
		}
		return saved{posted.ID, t.id, t.pull.Head, t.pull.Base, o.MergeBase, o.tips}
	})
	return err
}

// with lets one rule decide, in place of any earlier finding of the same name.
func (o Outcome) with(rule policy.Rule, result Result) Outcome {
	rules, replaced := make([]policy.Rule, len(o.Rules)), false
	for i, g := range o.Rules {
		if rules[i] = g; g.Name == rule.Name {
			rules[i], replaced = rule, true
		}
	}
	if !replaced {
		rules = append(rules, rule)
	}
	o.Result, o.DecidedBy, o.Reason, o.Paths, o.Rules = result, rule.Name, rule.Reason, rule.Paths, rules
	return o
}
