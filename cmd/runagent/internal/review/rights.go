package review

import (
	"context"
	"fmt"

	"github.com/runagent/runagent/internal/forge"
	"github.com/runagent/runagent/launch"
)

// noteRights reports the rights that the approver lacks in a repository, and without which it still reviews.
func (e *Engine) noteRights(ctx context.Context, repo string, report func(launch.Finding)) {
	for _, wanted := range []struct {
		right forge.Right
		what  string
	}{
		{forge.WriteStatuses, "set the status " + forge.ReviewStatus},
		{forge.ReadChecks, "read CI's checks"},
		{forge.ReadReactions, "read reactions, by which it waits for other reviewing bots"},
	} {
		may, err := e.forge.May(ctx, repo, wanted.right)
		if err != nil {
			may.Unproved = e.failure(err).Reason
		}
		note := launch.Finding{Subject: "the approver's rights in " + repo, Note: true}
		switch {
		case may.Lacks != "":
			note.Detail = fmt.Sprintf("it may not %s: %s", wanted.what, may.Lacks)
		case may.Unproved != "":
			note.Detail = fmt.Sprintf("not checked: whether it may %s (%s)", wanted.what, may.Unproved)
		default:
			continue
		}
		report(note)
	}
}
