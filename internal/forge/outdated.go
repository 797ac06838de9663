package forge

import (
	"context"
	"fmt"
	"slices"

	"github.com/google/go-github/v88/github"
)

// gitHubChanges are the events of a timeline after which a pull request has another head, base or merge base.
var gitHubChanges = []string{"committed", "head_ref_force_pushed", "base_ref_changed", "base_ref_force_pushed", "automatic_base_change_succeeded"}

func (g *gitHub) Outdated(ctx context.Context, ref Ref) (outdated []int64, err error) {
	err = g.in(ctx, ref.Repo, "list the events of "+ref.String(), func(c *github.Client, owner, name string) error {
		var reviews []int64
		for event, err := range c.Issues.ListIssueTimelineIter(ctx, owner, name, ref.Number, new(fullPage)) {
			switch {
			case err != nil:
				return err
			case event.GetEvent() == "reviewed":
				reviews = append(reviews, event.GetID())
			case slices.Contains(gitHubChanges, event.GetEvent()):
				outdated = reviews
			}
		}
		return nil
	})
	return outdated, err
}

func (g *giteaForge) Outdated(ctx context.Context, ref Ref) (outdated []int64, err error) {
	timeline, err := g.timeline(ctx, ref)
	if err != nil {
		return nil, fmt.Errorf("list the events of %s: %w", ref, plain(err))
	}
	var reviews []int64
	for _, event := range timeline {
		switch event.Type {
		case "review":
			reviews = append(reviews, event.Review)
		case "change_target_branch":
			outdated = reviews
		}
	}
	return outdated, nil
}
