package campaign

import (
	"context"

	"github.com/runagent/runagent/internal/core/rebase"
)

// Rebase merges the candidate onto the tips of its target branches and pins them as the
// baseline. Conflicts and hand-made commits are left as uncommitted changes. It makes the
// candidate if there is none, and finishes a rebase that was interrupted. Where the tip changed what
// `setup` installs from, that runs again.
func (c *Campaign) Rebase(ctx context.Context, by Caller, id string) (*State, error) {
	custody, err := c.Take(ctx, id)
	if err != nil {
		return nil, err
	}
	defer custody.Release()
	return rebase.Run(ctx, c.site, by, custody, c.AdmitAutomatic(by, custody.State, "", ToRebase, ToPromote, ToOffer))
}

// FollowPull moves a review contract's candidate to the pull request's head, if it is not there.
// The caller has been admitted to launch.
func (c *Campaign) FollowPull(ctx context.Context, by Caller, custody *Custody) (err error) {
	if custody.State.PullMoved() {
		_, err = rebase.Run(ctx, c.site, by, custody, nil)
	}
	return err
}
