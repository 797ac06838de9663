package review

import (
	"context"
	"errors"
	"slices"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/forge"
)

// checksGate returns nil if no check of the head has failed, our own status aside. Those that the
// token may not read refuse nothing, since the forge's protection still holds the merge back, but the gate says so.
func (e *Engine) checksGate(ctx context.Context, pull forge.Pull) (*policy.Gate, error) {
	checks, err := e.forge.Checks(ctx, pull.Repo, pull.Head)
	unread := errors.Is(err, forge.ErrForbidden)
	if err != nil && !unread {
		return nil, err
	}
	failed := slices.DeleteFunc(checks, func(c forge.Check) bool { return c.State != forge.CheckFailed || c.Name == forge.ReviewStatus })
	if len(failed) == 0 && unread {
		return &policy.Gate{Name: policy.ChecksGate, Passed: true, Reason: "the token may not read all checks, so one may have failed"}, nil
	} else if len(failed) == 0 {
		return nil, nil
	}
	protection, err := e.forge.Protection(ctx, pull.Repo, pull.Base)
	if err != nil && !errors.Is(err, forge.ErrForbidden) {
		return nil, err
	}
	return new(policy.Checks(failed, protection)), nil
}

// awaitsChecks reports whether only a failed check stood in the way of the last review.
func (s *state) awaitsChecks() bool {
	last := s.last()
	return last != nil && last.DecidedBy == policy.ChecksGate && s.seen.Open && s.seen.Wanted
}
