package review

import (
	"context"
	"errors"
	"slices"

	"github.com/runagent/runagent/cmd/runagent/internal/review/policy"
	"github.com/runagent/runagent/internal/forge"
)

// checksGate returns nil unless a check of the head has failed, our own status aside. A token that
// may not read checks finds none: the forge's protection still holds the merge back.
func (e *Engine) checksGate(ctx context.Context, pull forge.Pull) (*policy.Gate, error) {
	checks, err := e.forge.Checks(ctx, pull.Repo, pull.Head)
	if errors.Is(err, forge.ErrForbidden) {
		return nil, nil
	}
	failed := slices.DeleteFunc(checks, func(c forge.Check) bool { return c.State != forge.CheckFailed || c.Name == forge.ReviewStatus })
	if err != nil || len(failed) == 0 {
		return nil, err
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
