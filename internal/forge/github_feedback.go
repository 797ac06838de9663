package forge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v88/github"
)

func (g *gitHub) LineComments(ctx context.Context, ref Ref) (comments []LineComment, err error) {
	err = g.in(ctx, ref.Repo, "list the line comments of "+ref.String(), func(c *github.Client, owner, name string) error {
		options := &github.PullRequestListCommentsOptions{ListOptions: fullPage}
		listed, err := collect(c.PullRequests.ListCommentsIter(ctx, owner, name, ref.Number, options), keep)
		if err != nil || len(listed) == 0 {
			return err
		}
		submitted, err := collect(c.PullRequests.ListReviewsIter(ctx, owner, name, ref.Number, &fullPage), gitHubReview)
		if err != nil {
			return err
		}
		key := fmt.Sprint(ref, len(listed), listed[len(listed)-1].GetID()) // A new comment is asked about at once.
		resolved, known := g.resolved.get(key)
		if !known {
			if resolved, err = g.resolvedThreads(ctx, c, owner, name, ref.Number); err != nil {
				return err
			}
			g.resolved.put(key, resolved, time.Minute)
		}
		for _, shown := range listed {
			comment := gitHubLineComment(shown)
			comment.Resolved = resolved[cmp.Or(shown.GetInReplyTo(), shown.GetID())]
			if comment.Review == 0 || slices.ContainsFunc(submitted, func(r Review) bool { return r.ID == comment.Review }) {
				comments = append(comments, comment)
			}
		}
		return nil
	})
	return comments, err
}

func keep[T any](item T) (T, bool) { return item, true }

// gitHubLineComment takes the place at which it was written. GitHub moves "line" and "commit_id" along with the head.
func gitHubLineComment(c *github.PullRequestComment) LineComment {
	return LineComment{
		ID: c.GetID(), Review: c.GetPullRequestReviewID(), Author: gitHubUser(c.GetUser()), Body: c.GetBody(),
		Path: c.GetPath(), Line: cmp.Or(c.GetOriginalLine(), c.GetLine()), Commit: c.GetOriginalCommitID(),
	}
}

// markApprovals sets WasApproval. That takes a request, so it is done only if it may answer a request for changes.
func (g *gitHub) markApprovals(ctx context.Context, ref Ref, reviews []Review) error {
	asking, matters := map[string]bool{}, false
	for _, review := range reviews {
		matters = matters || review.State == Dismissed && asking[review.Author.Login]
		asking[review.Author.Login] = asking[review.Author.Login] || review.State == ChangesRequested
	}
	if !matters {
		return nil
	}
	return g.in(ctx, ref.Repo, "read what the dismissed reviews of "+ref.String()+" were", func(c *github.Client, owner, name string) error {
		for event, err := range c.Issues.ListIssueEventsIter(ctx, owner, name, ref.Number, &fullPage) {
			if err != nil {
				return err
			}
			was := event.GetDismissedReview()
			if i := slices.IndexFunc(reviews, func(r Review) bool { return r.ID == was.GetReviewID() }); i >= 0 {
				reviews[i].WasApproval = strings.EqualFold(was.GetState(), "approved")
			}
		}
		return nil
	})
}

// mergeBaseChanged is what GitHub gives as the reason when it dismisses a review although the head is the same.
const mergeBaseChanged = "The merge-base changed after approval."

// DismissedAsStale cannot go by the event's actor: that is whoever pushed or merged.
func (g *gitHub) DismissedAsStale(ctx context.Context, ref Ref, id int64) (stale bool, err error) {
	err = g.in(ctx, ref.Repo, fmt.Sprintf("read why review %d of %s was dismissed", id, ref), func(c *github.Client, owner, name string) error {
		for event, err := range c.Issues.ListIssueEventsIter(ctx, owner, name, ref.Number, &fullPage) {
			if err != nil {
				return err
			}
			if why := event.GetDismissedReview(); event.GetEvent() == "review_dismissed" && why.GetReviewID() == id {
				// A person must give a message.
				stale = why.GetDismissalCommitID() != "" || why.GetDismissalMessage() == "" || why.GetDismissalMessage() == mergeBaseChanged
				return nil
			}
		}
		return nil
	})
	return stale, err
}
