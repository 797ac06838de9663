package candidate

import (
	"context"
	"fmt"
	"slices"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// CleanedSubject tells this contract from one of the same id in another campaign on the repository.
func CleanedSubject(s *state.State) string {
	return fmt.Sprintf("Work on %s (%.12s)", s.ID, s.First())
}

// CleanedRefs returns the refs that hold the contract's work, oldest first, and a name for the next.
func CleanedRefs(ctx context.Context, checkout site.Checkout, s *state.State) (own []git.Ref, free string, err error) {
	first := "refs/runagent/cleaned/" + s.ID
	refs, err := checkout.Refs(ctx, first, first+"+*")
	if err != nil {
		return nil, "", fmt.Errorf("list the saved work of %s: %w", s.ID, err)
	}
	free = first
	for n := 2; slices.ContainsFunc(refs, func(ref git.Ref) bool { return ref.Name == free }); n++ {
		free = fmt.Sprintf("%s+%d", first, n)
	}
	return slices.DeleteFunc(refs, func(ref git.Ref) bool { return ref.Subject != CleanedSubject(s) }), free, nil
}
