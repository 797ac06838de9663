package forge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

func (g *giteaForge) LineComments(ctx context.Context, ref Ref) ([]LineComment, error) {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return nil, err
	}
	reviews, err := c.reviews(ref)
	if err != nil {
		return nil, err
	}
	var comments []LineComment
	for _, r := range reviews {
		if _, submitted := giteaReview(r); !submitted || r.CodeCommentsCount == 0 {
			continue
		}
		listed, resp, err := c.ListPullReviewComments(c.owner, c.name, int64(ref.Number), r.ID) // It has no pages.
		if err != nil {
			return nil, c.failed("list the line comments of "+ref.String(), resp, err)
		}
		for _, comment := range listed {
			if comment == nil {
				continue
			}
			// The comment's own commit is the one that last changed its line, not the head that was reviewed.
			comments = append(comments, LineComment{
				ID: comment.ID, Review: r.ID, Author: giteaUser(comment.Reviewer), Body: comment.Body, Resolved: comment.Resolver != nil,
				Path: comment.Path, Line: int(cmp.Or(comment.LineNum, comment.OldLineNum)), Commit: r.CommitID,
			})
		}
	}
	slices.SortFunc(comments, func(a, b LineComment) int { return cmp.Compare(a.ID, b.ID) })
	resolveReplies(comments)
	return comments, nil
}

// resolveReplies marks the replies in a resolved conversation. Gitea marks only its first comment.
func resolveReplies(oldestFirst []LineComment) {
	type conversation struct {
		review int64
		path   string
		line   int
	}
	resolved := map[conversation]bool{}
	for i, comment := range oldestFirst {
		key := conversation{comment.Review, comment.Path, comment.Line}
		resolved[key] = resolved[key] || comment.Resolved
		oldestFirst[i].Resolved = resolved[key]
	}
}

func (g *giteaForge) DismissedAsStale(ctx context.Context, ref Ref, id int64) (stale bool, err error) {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return false, err
	}
	var timeline []struct { // The SDK's type lacks the review.
		Type   string `json:"type"`
		Review int64  `json:"review_id"`
		Body   string `json:"body"`
	}
	// With no page, Gitea gives all of it.
	resp, err := c.get(fmt.Sprintf("issues/%d/timeline", ref.Number), &timeline)
	for _, entry := range timeline {
		if entry.Type == "dismiss_review" && entry.Review == id { // The last one counts, as an admin can undo a dismissal.
			stale = strings.HasPrefix(entry.Body, "New commits pushed, approval review dismissed automatically")
		}
	}
	return stale, c.failed(fmt.Sprintf("read why review %d of %s was dismissed", id, ref), resp, err)
}
