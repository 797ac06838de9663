package forge

import (
	"context"
	"fmt"
	"time"

	"github.com/google/go-github/v88/github"
)

func (g *gitHub) Submitted(ctx context.Context, ref Ref) (map[int64]time.Time, error) {
	times := map[int64]time.Time{}
	err := g.in(ctx, ref.Repo, fmt.Sprint("list the reviews of ", ref), func(c *github.Client, owner, name string) error {
		for r, err := range c.PullRequests.ListReviewsIter(ctx, owner, name, ref.Number, &fullPage) {
			if err != nil {
				return err
			}
			times[r.GetID()] = r.GetSubmittedAt().Time
		}
		return nil
	})
	return times, err
}

func (g *giteaForge) Submitted(ctx context.Context, ref Ref) (map[int64]time.Time, error) {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return nil, err
	}
	listed, err := c.reviews(ref)
	times := map[int64]time.Time{}
	for _, r := range listed {
		times[r.ID] = r.Submitted
	}
	return times, err
}
