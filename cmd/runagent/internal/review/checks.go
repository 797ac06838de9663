package review

import (
	"context"
	"errors"
	"slices"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/forge"
)

// checksRule returns nil if no check of the head has failed, our own status aside. Those that the
// token may not read refuse nothing, since the forge's protection still holds the merge back, but the rule says so.
func (e *Engine) checksRule(ctx context.Context, pull forge.Pull) (*policy.Rule, error) {
	checks, err := e.forge.Checks(ctx, pull.Repo, pull.Head)
	unread := errors.Is(err, forge.ErrForbidden)
	if err != nil && !unread {
		return nil, err
	}
	failed := slices.DeleteFunc(checks, func(c forge.Check) bool { return c.State != forge.CheckFailed || c.Name == forge.ReviewStatus })
	if len(failed) == 0 && unread {
		return &policy.Rule{Name: policy.ChecksRule, Passed: true, Reason: "the token may not read all checks, so one may have failed"}, nil
	} else if len(failed) == 0 {
		return nil, nil
	}
	protection, err := e.forge.Protection(ctx, pull.Repo, pull.Base)
	if err != nil && !errors.Is(err, forge.ErrForbidden) {
		return nil, err
	}
	return new(policy.Checks(failed, protection)), nil
}

// mayLift reports whether the last review was refused for something that can end with no push: a failed
// check or, on an offer, a request for changes. Nobody stands by an offer to ask for its next review.
func (s *state) mayLift() bool {
	last := s.last()
	return last != nil && s.seen.Open && s.seen.Wanted &&
		(last.DecidedBy == policy.ChecksRule || last.DecidedBy == policy.ChangesRule && last.Contract != "")
}

// lifted reads again what [state.mayLift] found, and reports whether it has ended.
func (e *Engine) lifted(ctx context.Context, pull forge.Pull, s *state) (bool, error) {
	if s.last().DecidedBy == policy.ChangesRule {
		reviews, err := e.forge.Reviews(ctx, pull.Ref)
		return err == nil && policy.ChangesRequested(reviews).Passed, err
	}
	rule, err := e.checksRule(ctx, pull)
	return err == nil && (rule == nil || rule.Passed), err
}
