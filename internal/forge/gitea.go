package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// giteaForge is a Gitea server. Its url is where people browse it, without a slash at the end.
type giteaForge struct {
	url, token string
	client     *http.Client
	logs       logReader
	reviewers  []string
}

func newGitea(o Options, client *http.Client) Forge {
	return &giteaForge{strings.TrimSuffix(strings.TrimRight(o.URL, "/"), "/api/v1"), o.Token, client, newLogReader(o.Timeout), o.Reviewers}
}

func (g *giteaForge) Installed(context.Context) ([]string, error) { return nil, nil }

func (g *giteaForge) Remote(ctx context.Context, repo string) (Remote, error) {
	c, err := g.call(ctx, repo)
	if err != nil {
		return Remote{}, err
	}
	r, err := c.repository()
	if err != nil {
		return Remote{}, err
	}
	// The token goes only to the configured host, whatever the answer names.
	return Remote{withToken(g.url, repo, g.token), r.DefaultBranch}, nil
}

func (g *giteaForge) CanWrite(ctx context.Context, repo, login string) (bool, error) {
	c, err := g.call(ctx, repo)
	if err != nil || login == "" {
		return false, err
	}
	right, resp, err := c.CollaboratorPermission(c.owner, c.name, login)
	if err = c.failed(fmt.Sprintf("read the permission of %q in %s", login, repo), resp, err); errors.Is(err, ErrNotFound) {
		// If the repository is there, the user is not.
		_, err = c.repository()
		return false, err
	}
	if err != nil || right == nil {
		return false, err
	}
	return slices.Contains([]gitea.AccessMode{gitea.AccessModeWrite, gitea.AccessModeAdmin, gitea.AccessModeOwner}, right.Permission), nil
}

// OpenPulls can give an older Head than Pull does. Gitea lists refs/pull/N/head, which follows a push
// a little later, and does not follow one made while the pull request was closed.
func (g *giteaForge) OpenPulls(ctx context.Context, repo string) ([]Pull, error) {
	c, err := g.call(ctx, repo)
	if err != nil {
		return nil, err
	}
	listed, err := giteaPages(c, "list the pull requests of "+repo, func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		// Oldest first, so that one opened meanwhile moves no other to the next page.
		return c.ListRepoPullRequests(c.owner, c.name, gitea.ListPullRequestsOptions{ListOptions: page, State: gitea.StateOpen, Sort: "oldest"})
	})
	var pulls []Pull
	for _, p := range listed {
		if p.Index <= 0 || p.Head == nil || p.Base == nil {
			return nil, fmt.Errorf("list the pull requests of %s: the answer lacks a number, head or base", repo)
		}
		pulls = append(pulls, giteaPull(repo, p))
	}
	return pulls, err
}

func (g *giteaForge) Pull(ctx context.Context, ref Ref) (Pull, error) {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return Pull{}, err
	}
	p, resp, err := c.GetPullRequest(c.owner, c.name, int64(ref.Number))
	if err == nil && (p.Index != int64(ref.Number) || p.Head == nil || p.Base == nil) {
		err = errors.New("the answer is not that pull request")
	}
	if err != nil {
		return Pull{}, c.failed("read "+ref.String(), resp, err)
	}
	pull := giteaPull(ref.Repo, p)
	if g.reviewers == nil || slices.ContainsFunc(g.reviewers, pull.Asks) {
		pull.Reviewers, err = c.requested(ref, pull.Reviewers)
	}
	if err == nil && !pull.Open {
		pull.Head, err = c.lastHead(ref, p)
	}
	if err != nil {
		return Pull{}, err
	}
	return pull, nil
}

func (g *giteaForge) Propose(ctx context.Context, repo, branch, base, title, body string) (Pull, error) {
	c, err := g.call(ctx, repo)
	if err != nil {
		return Pull{}, err
	}
	what := fmt.Sprintf("open a pull request from %s in %s", branch, repo)
	if err := checkBranch(branch); err != nil {
		return Pull{}, c.failed(what, nil, err)
	}
	p, resp, err := c.CreatePullRequest(c.owner, c.name, gitea.CreatePullRequestOption{Head: branch, Base: base, Title: title, Body: body})
	if err == nil && (p.Index <= 0 || p.Head == nil || p.Base == nil) {
		err = errors.New("the answer is no pull request")
	}
	if err != nil {
		return Pull{}, c.failed(what, resp, err)
	}
	return giteaPull(repo, p), nil
}

func (g *giteaForge) Describe(ctx context.Context, ref Ref, body string) error {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return err
	}
	p, resp, err := c.EditPullRequest(c.owner, c.name, int64(ref.Number), gitea.EditPullRequestOption{Body: &body})
	if err == nil && p.Index != int64(ref.Number) {
		err = errors.New("the answer is not that pull request")
	}
	return c.failed("describe "+ref.String(), resp, err)
}

func (g *giteaForge) RequestReview(ctx context.Context, ref Ref, logins []string) error {
	c, err := g.call(ctx, ref.Repo)
	if err != nil || len(logins) == 0 {
		return err
	}
	resp, err := c.CreateReviewRequests(c.owner, c.name, int64(ref.Number), gitea.PullReviewRequestOptions{Reviewers: logins})
	return c.failed(fmt.Sprintf("ask %s to review %s", strings.Join(logins, ", "), ref), resp, err)
}

func (g *giteaForge) RemoveLabel(ctx context.Context, ref Ref, label string) error {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return err
	}
	what := fmt.Sprintf("remove the label %q from %s", label, ref)
	labels, resp, err := c.GetIssueLabels(c.owner, c.name, int64(ref.Number), gitea.ListLabelsOptions{})
	if err != nil {
		return c.failed(what, resp, err)
	}
	// Names are not unique: a repository and its organisation can each have the label.
	for _, l := range labels {
		if l == nil || !strings.EqualFold(l.Name, label) {
			continue
		}
		// 422 says that the label itself was deleted meanwhile.
		resp, err := c.DeleteIssueLabel(c.owner, c.name, int64(ref.Number), l.ID)
		if err = c.failed(what, resp, err); err != nil && statusOf(err) != http.StatusUnprocessableEntity {
			return err
		}
	}
	return nil
}

func (g *giteaForge) Reviews(ctx context.Context, ref Ref) ([]Review, error) {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return nil, err
	}
	listed, err := c.reviews(ref)
	var reviews []Review
	for _, r := range listed {
		if review, submitted := giteaReview(r); submitted {
			reviews = append(reviews, review)
		}
	}
	return reviews, err
}

func (c giteaCall) reviews(ref Ref) ([]*gitea.PullReview, error) {
	return giteaPages(c, "list the reviews of "+ref.String(), func(page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		return c.ListPullReviews(c.owner, c.name, int64(ref.Number), gitea.ListPullReviewsOptions{ListOptions: page})
	})
}

func (g *giteaForge) Approve(ctx context.Context, ref Ref, head, body string) (Review, error) {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return Review{}, err
	}
	// Without a commit, Gitea would approve whatever is the head by then.
	if !isCommit(head) {
		return Review{}, fmt.Errorf("approve %s: %q is not a commit id", ref, head)
	}
	r, resp, err := c.CreatePullReview(c.owner, c.name, int64(ref.Number), gitea.CreatePullReviewOptions{State: gitea.ReviewStateApproved, CommitID: head, Body: body})
	if err != nil {
		return Review{}, c.failed("approve "+ref.String(), resp, err)
	}
	review, _ := giteaReview(r)
	if review.State != Approved || review.ID == 0 {
		return Review{}, c.failed("approve "+ref.String(), resp, fmt.Errorf("the answer is no standing approval (state %q)", oneLine(string(r.State))))
	}
	return review, nil
}

func (g *giteaForge) Dismiss(ctx context.Context, ref Ref, id int64, message string) error {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return err
	}
	what := fmt.Sprintf("dismiss review %d of %s", id, ref)
	resp, err := c.DismissPullReview(c.owner, c.name, int64(ref.Number), id, gitea.DismissPullReviewOptions{Message: message})
	if errors.Is(err, ErrRateLimited) {
		return c.failed(what, resp, err)
	}
	// Only the list can tell: a refusal may be about a review that was dismissed before,
	// and 404 means a deleted review as well as a repository that we may no longer see.
	reviews, listErr := g.Reviews(ctx, ref)
	switch {
	case listErr == nil && !slices.ContainsFunc(reviews, func(r Review) bool { return r.ID == id && r.State != Dismissed }):
		return nil
	case err != nil:
		return c.failed(what, resp, err)
	case listErr != nil:
		return fmt.Errorf("%s: %w", what, listErr)
	}
	return fmt.Errorf("%s: the forge accepted the dismissal, but the review still stands", what)
}

func (g *giteaForge) Comments(ctx context.Context, ref Ref) ([]Comment, error) {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return nil, err
	}
	listed, err := giteaPages(c, "list the comments of "+ref.String(), func(page gitea.ListOptions) ([]*gitea.Comment, *gitea.Response, error) {
		return c.ListIssueComments(c.owner, c.name, int64(ref.Number), gitea.ListIssueCommentOptions{ListOptions: page})
	})
	var comments []Comment
	for _, comment := range listed {
		comments = append(comments, Comment{ID: comment.ID, Author: giteaUser(comment.Poster), Body: comment.Body})
	}
	return comments, err
}

func (g *giteaForge) Comment(ctx context.Context, ref Ref, id int64, body string) (int64, error) {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return 0, err
	}
	var comment *gitea.Comment
	var resp *gitea.Response
	if id == 0 {
		comment, resp, err = c.CreateIssueComment(c.owner, c.name, int64(ref.Number), gitea.CreateIssueCommentOption{Body: body})
	} else {
		comment, resp, err = c.EditIssueComment(c.owner, c.name, id, gitea.EditIssueCommentOption{Body: body})
	}
	if err == nil && comment.ID == 0 {
		err = errors.New("the answer is no comment")
	}
	if err != nil {
		return 0, c.failed("comment on "+ref.String(), resp, err)
	}
	return comment.ID, nil
}

func (g *giteaForge) Reactions(ctx context.Context, ref Ref) ([]Reaction, error) {
	c, err := g.call(ctx, ref.Repo)
	if err != nil {
		return nil, err
	}
	listed, err := giteaPages(c, "list the reactions to "+ref.String(), func(page gitea.ListOptions) ([]*gitea.Reaction, *gitea.Response, error) {
		return c.ListIssueReactions(c.owner, c.name, int64(ref.Number), gitea.ListIssueReactionsOptions{ListOptions: page})
	})
	var reactions []Reaction
	for _, r := range listed {
		reactions = append(reactions, Reaction{Author: giteaUser(r.User), Content: r.Reaction, Created: r.Created})
	}
	return reactions, err
}

func giteaPull(repo string, p *gitea.PullRequest) Pull {
	pull := Pull{
		Ref: Ref{Repo: strings.ToLower(repo), Number: int(p.Index)},
		URL: p.HTMLURL, Title: p.Title, Body: p.Body, Author: giteaUser(p.Poster),
		Open: p.State == gitea.StateOpen, Draft: p.Draft, Merged: p.HasMerged,
		MaintainersMayPush: p.AllowMaintainerEdit, Mergeable: ConflictedOrChecking,
	}
	if p.HasMerged && p.MergedCommitID != nil {
		pull.MergeCommit = *p.MergedCommitID
	}
	if p.Mergeable {
		pull.Mergeable = Clean
	}
	for _, label := range p.Labels {
		if label != nil {
			pull.Labels = append(pull.Labels, label.Name)
		}
	}
	for _, u := range p.RequestedReviewers {
		if login := giteaUser(u).Login; login != "" {
			pull.Reviewers = append(pull.Reviewers, login)
		}
	}
	if p.Head != nil {
		// The label keeps the branch's name when it is deleted; ref does not.
		pull.Head, pull.HeadBranch = p.Head.Sha, p.Head.Name
		switch {
		case pull.HeadBranch == "": // AGit, which is open to any reader and shows the base repository as the head's.
		case p.Base != nil && p.Base.RepoID > 0 && p.Head.RepoID == p.Base.RepoID:
			pull.HeadRepo = pull.Repo // Also where a renamed repository answers under its old name.
		case p.Head.Repository != nil && !strings.EqualFold(p.Head.Repository.FullName, repo):
			pull.HeadRepo = strings.ToLower(p.Head.Repository.FullName)
		}
	}
	if p.Base != nil {
		pull.Base = p.Base.Ref
	}
	if p.HasMerged && p.Merged != nil {
		pull.MergedAt = *p.Merged
	}
	if p.Updated != nil {
		pull.Updated = *p.Updated
	}
	return pull
}

// giteaReview tells reviews from the pending ones and the requests for one, which share their list.
func giteaReview(r *gitea.PullReview) (review Review, submitted bool) {
	review = Review{ID: r.ID, Author: giteaUser(r.Reviewer), Body: r.Body, Commit: r.CommitID}
	switch r.State {
	case gitea.ReviewStateApproved:
		review.State = Approved
	case gitea.ReviewStateRequestChanges:
		review.State = ChangesRequested
	case gitea.ReviewStateComment:
		review.State = Commented
	default:
		return Review{}, false
	}
	if r.Dismissed {
		review.WasApproval = review.State == Approved
		review.State = Dismissed
	}
	return review, true
}

func giteaUser(u *gitea.User) User {
	// A deleted account shows as "Ghost", with this id.
	if u == nil || u.ID == -1 {
		return User{}
	}
	return User{Login: u.UserName}
}
