package forge

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"

	"code.gitea.io/sdk/gitea"
)

// These correct what Gitea shows of a single pull request.

// requested keeps those whose request is open. Gitea also names everyone who has reviewed, asked or not.
// The requests are in the list of reviews, which a review by that person takes them out of.
func (c giteaCall) requested(ref Ref, logins []string) (open []string, err error) {
	if len(logins) == 0 {
		return nil, nil
	}
	reviews, err := c.reviews(ref)
	for _, r := range reviews {
		if login := giteaUser(r.Reviewer).Login; r.State == gitea.ReviewStateRequestReview && slices.Contains(logins, login) && !slices.Contains(open, login) {
			open = append(open, login)
		}
	}
	return open, err
}

// lastHead is the head with which it was closed or merged. Gitea shows the branch's tip of today.
func (c giteaCall) lastHead(ref Ref, p *gitea.PullRequest) (string, error) {
	what := "read the last head of " + ref.String()
	var head string
	r, resp, err := c.GetRepoRef(c.owner, c.name, fmt.Sprintf("pull/%d/head", ref.Number))
	if err = c.failed(what, resp, err); err != nil && !errors.Is(err, ErrNotFound) {
		return "", err
	} else if err == nil && r.Object != nil {
		head = r.Object.SHA
	}
	if !p.HasMerged || p.MergedCommitID == nil {
		return cmp.Or(head, p.Head.Sha), nil
	}
	if head == "" || head == *p.MergedCommitID {
		return *p.MergedCommitID, nil
	}
	if head, resp, err = c.mergedHead(p.Index, head, *p.MergedCommitID); err != nil {
		return "", c.failed(what, resp, err)
	}
	return head, nil
}

// mergedHead checks head, which is from refs/pull/N/head. That misses a push made while the pull request
// was closed, until the next one, and yet the merge takes the branch. If it was reopened since the last
// push, only the merge commit can tell.
func (c giteaCall) mergedHead(number int64, head, merge string) (string, *gitea.Response, error) {
	// With no page, Gitea gives all of it.
	timeline, resp, err := c.ListIssueTimeline(c.owner, c.name, number, gitea.ListIssueCommentOptions{ListOptions: gitea.ListOptions{Page: -1}})
	var doubtful bool
	for _, entry := range timeline {
		if entry != nil && (entry.Type == "reopen" || entry.Type == "pull_push") {
			doubtful = entry.Type == "reopen"
		}
	}
	if err != nil || !doubtful {
		return head, resp, err
	}
	commit, resp, err := c.GetSingleCommit(c.owner, c.name, merge)
	if err != nil {
		return "", resp, err
	}
	if len(commit.Parents) == 2 && commit.Parents[1] != nil {
		return commit.Parents[1].SHA, resp, nil
	}
	var landed []byte
	offered, resp, err := c.GetPullRequestDiff(c.owner, c.name, number, gitea.PullRequestDiffOptions{})
	if err == nil {
		landed, resp, err = c.GetCommitDiff(c.owner, c.name, merge)
	}
	if err == nil && bytes.Equal(offered, landed) {
		return head, resp, nil
	}
	if errors.Is(err, errTooLarge) {
		err = nil
	}
	return merge, resp, err
}
