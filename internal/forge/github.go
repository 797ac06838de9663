package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/google/go-github/v88/github"
)

// gitHub is github.com, or GitHub Enterprise.
type gitHub struct {
	web, api string
	http     *http.Client
	logs     logReader
	// Either token and user are set, or app.
	token string
	user  *github.Client
	app   *gitHubApp
	// resolved has the answers of resolvedThreads, and refused GitHub's refusals to show a branch's rules.
	resolved recent[map[int64]bool]
	refused  recent[error]
}

var fullPage = github.ListOptions{PerPage: 100}

func newGitHub(o Options, client *http.Client) (Forge, error) {
	g := &gitHub{http: client, logs: newLogReader(o.Timeout), token: o.Token}
	var err error
	if g.web, g.api, err = gitHubURLs(o.URL); err != nil {
		return nil, err
	}
	if o.Token != "" {
		g.user, err = g.as(o.Token)
	} else {
		g.app, err = newGitHubApp(o, g)
	}
	if err != nil {
		return nil, err
	}
	return g, nil
}

func (g *gitHub) Remote(ctx context.Context, repo string) (Remote, error) {
	remote := Remote{Remote: withToken(g.web, repo, g.token)}
	err := g.in(ctx, repo, "read "+repo, func(c *github.Client, owner, name string) error {
		r, _, err := c.Repositories.Get(ctx, owner, name)
		if err != nil {
			return err
		}
		if remote.DefaultBranch = r.GetDefaultBranch(); remote.DefaultBranch == "" {
			return errors.New("the forge names no default branch")
		}
		if g.app != nil {
			t, err := g.app.token(ctx, owner, name, nil)
			if err != nil {
				return err
			}
			remote.Password = t.secret
		}
		return nil
	})
	if err != nil {
		return Remote{}, err
	}
	return remote, nil
}

func (g *gitHub) CanWrite(ctx context.Context, repo, login string) (can bool, err error) {
	if login == "" {
		return false, nil
	}
	err = g.in(ctx, repo, fmt.Sprintf("read the permission of %q in %s", login, repo), func(c *github.Client, owner, name string) error {
		level, _, err := c.Repositories.GetPermissionLevel(ctx, owner, name, url.PathEscape(login))
		if statusOf(err) == http.StatusNotFound { // No such user, or no such repository.
			_, _, err = c.Repositories.Get(ctx, owner, name)
		}
		can = level.GetPermission() == "admin" || level.GetPermission() == "write"
		return err
	})
	return can, err
}

func (g *gitHub) OpenPulls(ctx context.Context, repo string) (pulls []Pull, err error) {
	err = g.in(ctx, repo, "list the pull requests of "+repo, func(c *github.Client, owner, name string) error {
		// Newest first: one that is opened meanwhile repeats an entry on the next page, and hides none.
		options := &github.PullRequestListOptions{State: "open", Sort: "created", Direction: "desc", ListOptions: fullPage}
		seen := map[int]bool{}
		pulls, err = collect(c.PullRequests.ListIter(ctx, owner, name, options), func(p *github.PullRequest) (Pull, bool) {
			repeated := seen[p.GetNumber()]
			seen[p.GetNumber()] = true
			return gitHubPull(repo, p), !repeated
		})
		for _, p := range pulls {
			if err := checkGitHubPull(p); err != nil {
				return err
			}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return pulls, nil
}

func (g *gitHub) Pull(ctx context.Context, ref Ref) (pull Pull, err error) {
	err = g.in(ctx, ref.Repo, "read "+ref.String(), func(c *github.Client, owner, name string) error {
		p, _, err := c.PullRequests.Get(ctx, owner, name, ref.Number)
		if err != nil {
			return err
		}
		pull = gitHubPull(ref.Repo, p)
		return checkGitHubPull(pull)
	})
	return pull, err
}

func (g *gitHub) Propose(ctx context.Context, repo, branch, base, title, body string) (pull Pull, err error) {
	err = g.in(ctx, repo, fmt.Sprintf("open a pull request from %s in %s", branch, repo), func(c *github.Client, owner, name string) error {
		if err := checkBranch(branch); err != nil {
			return err
		}
		p, _, err := c.PullRequests.Create(ctx, owner, name, &github.NewPullRequest{Head: &branch, Base: &base, Title: &title, Body: &body})
		if err != nil {
			return err
		}
		pull = gitHubPull(repo, p)
		return checkGitHubPull(pull)
	})
	return pull, err
}

func (g *gitHub) Describe(ctx context.Context, ref Ref, body string) error {
	return g.in(ctx, ref.Repo, "describe "+ref.String(), func(c *github.Client, owner, name string) error {
		p, _, err := c.PullRequests.Edit(ctx, owner, name, ref.Number, &github.PullRequest{Body: &body})
		if err != nil {
			return err
		}
		return checkGitHubPull(gitHubPull(ref.Repo, p))
	})
}

func (g *gitHub) RequestReview(ctx context.Context, ref Ref, logins []string) error {
	if len(logins) == 0 {
		return nil
	}
	return g.in(ctx, ref.Repo, fmt.Sprintf("ask %s to review %s", strings.Join(logins, ", "), ref), func(c *github.Client, owner, name string) error {
		p, _, err := c.PullRequests.RequestReviewers(ctx, owner, name, ref.Number, github.ReviewersRequest{Reviewers: logins})
		if err != nil {
			return err
		}
		return checkGitHubPull(gitHubPull(ref.Repo, p))
	})
}

// checkGitHubPull keeps an empty answer from passing for a closed pull request.
func checkGitHubPull(p Pull) error {
	if p.Number <= 0 || p.Head == "" || p.Base == "" {
		return errors.New("the forge's answer lacks a pull request's number, head or base")
	}
	return nil
}

func gitHubPull(repo string, p *github.PullRequest) Pull {
	pull := Pull{
		Ref: Ref{Repo: strings.ToLower(repo), Number: p.GetNumber()},
		URL: p.GetHTMLURL(), Title: p.GetTitle(), Body: p.GetBody(), Author: gitHubUser(p.GetUser()),
		Open: p.GetState() == "open", Draft: p.GetDraft(), Merged: p.GetMerged(),
		Head: p.GetHead().GetSHA(), Base: p.GetBase().GetRef(), HeadRepo: strings.ToLower(p.GetHead().GetRepo().GetFullName()),
		HeadBranch: p.GetHead().GetRef(), MaintainersMayPush: p.GetMaintainerCanModify(), Updated: p.GetUpdatedAt().Time,
	}
	if pull.Merged { // Until then it names a trial merge.
		pull.MergeCommit = p.GetMergeCommitSHA()
		pull.MergedAt = p.GetMergedAt().Time
	}
	// A renamed repository answers under its old name, and its own branches are still no fork.
	if pull.HeadRepo != "" && strings.EqualFold(pull.HeadRepo, p.GetBase().GetRepo().GetFullName()) {
		pull.HeadRepo = pull.Repo
	} else if pull.HeadRepo == pull.Repo {
		pull.HeadRepo = ""
	}
	for _, u := range p.GetRequestedReviewers() {
		if login := gitHubUser(u).Login; login != "" {
			pull.Reviewers = append(pull.Reviewers, login)
		}
	}
	for _, label := range p.GetLabels() {
		pull.Labels = append(pull.Labels, label.GetName())
	}
	if p.GetMergeable() {
		pull.Mergeable = Clean
	} else if p != nil && p.Mergeable != nil {
		pull.Mergeable = Conflicted
	}
	return pull
}

// gitHubUser knows both ways in which GitHub shows a deleted account: as null, and as "ghost".
func gitHubUser(u *github.User) User {
	if u.GetLogin() == "ghost" {
		return User{}
	}
	return User{Login: u.GetLogin(), Bot: u.GetType() == "Bot"}
}

func (g *gitHub) RemoveLabel(ctx context.Context, ref Ref, label string) error {
	return g.in(ctx, ref.Repo, fmt.Sprintf("remove the label %q from %s", label, ref), func(c *github.Client, owner, name string) error {
		if label == "" || label == "." { // The address would be that of all its labels.
			return errors.New("no label can have that name")
		}
		_, err := c.Issues.RemoveLabelForIssue(ctx, owner, name, ref.Number, url.PathEscape(label))
		if statusOf(err) != http.StatusNotFound {
			return err
		}
		// GitHub also answers 404 for what we may not see or touch.
		p, _, readErr := c.PullRequests.Get(ctx, owner, name, ref.Number)
		for _, l := range p.GetLabels() {
			if strings.EqualFold(l.GetName(), label) {
				return err
			}
		}
		return readErr
	})
}

func (g *gitHub) Reviews(ctx context.Context, ref Ref) (reviews []Review, err error) {
	err = g.in(ctx, ref.Repo, "list the reviews of "+ref.String(), func(c *github.Client, owner, name string) error {
		reviews, err = collect(c.PullRequests.ListReviewsIter(ctx, owner, name, ref.Number, &fullPage), gitHubReview)
		if slices.ContainsFunc(reviews, func(r Review) bool { return r.ID == 0 }) {
			return errors.New("the forge's answer lacks a review's id")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if err := g.markApprovals(ctx, ref, reviews); err != nil && !errors.Is(err, ErrForbidden) {
		return nil, err
	}
	return reviews, nil
}

var gitHubStates = map[string]State{"APPROVED": Approved, "CHANGES_REQUESTED": ChangesRequested, "COMMENTED": Commented, "DISMISSED": Dismissed}

// gitHubReview reports false for a pending review. The list of states is open: an unknown one is a comment.
func gitHubReview(r *github.PullRequestReview) (Review, bool) {
	word := strings.ToUpper(r.GetState())
	state, known := gitHubStates[word]
	if !known {
		state = Commented
	}
	return Review{ID: r.GetID(), Author: gitHubUser(r.GetUser()), State: state, Body: r.GetBody(), Commit: r.GetCommitID()}, word != "PENDING"
}

func (g *gitHub) Approve(ctx context.Context, ref Ref, head, body string) (review Review, err error) {
	err = g.in(ctx, ref.Repo, "approve "+ref.String(), func(c *github.Client, owner, name string) error {
		if head == "" { // GitHub would approve whatever is the head by then.
			return errors.New("no commit is named")
		}
		r, _, err := c.PullRequests.CreateReview(ctx, owner, name, ref.Number,
			&github.PullRequestReviewRequest{CommitID: &head, Body: &body, Event: new("APPROVE")})
		if err != nil {
			return err
		}
		posted, _ := gitHubReview(r)
		if posted.State != Approved || posted.ID == 0 {
			return fmt.Errorf("the forge answered with review %d in state %q, not with an approval", posted.ID, oneLine(r.GetState()))
		}
		review = posted
		return nil
	})
	return review, err
}

func (g *gitHub) Dismiss(ctx context.Context, ref Ref, id int64, message string) error {
	if strings.TrimSpace(message) == "" {
		message = "Dismissed." // GitHub demands one.
	}
	err := g.in(ctx, ref.Repo, fmt.Sprintf("dismiss review %d of %s", id, ref), func(c *github.Client, owner, name string) error {
		r, _, err := c.PullRequests.DismissReview(ctx, owner, name, ref.Number, id, &github.PullRequestReviewDismissalRequest{Message: &message})
		if err == nil && !strings.EqualFold(r.GetState(), "DISMISSED") {
			return fmt.Errorf("the forge accepted the dismissal, but left the review %q", oneLine(r.GetState()))
		}
		return err
	})
	if err == nil || errors.Is(err, ErrRateLimited) {
		return err
	}
	// Someone else, or an attempt whose answer was lost, may have been first. A 404 for the review
	// alone would not tell a deleted one from a repository that we can no longer see; the list does.
	reviews, readErr := g.Reviews(ctx, ref)
	if errors.Is(readErr, context.Canceled) {
		return readErr
	}
	i := slices.IndexFunc(reviews, func(r Review) bool { return r.ID == id })
	if readErr == nil && (i < 0 && statusOf(err) == http.StatusNotFound || i >= 0 && reviews[i].State == Dismissed) {
		return nil
	}
	return err
}

func (g *gitHub) Comments(ctx context.Context, ref Ref) (comments []Comment, err error) {
	err = g.in(ctx, ref.Repo, "list the comments of "+ref.String(), func(c *github.Client, owner, name string) error {
		pages := c.Issues.ListCommentsIter(ctx, owner, name, ref.Number, &github.IssueListCommentsOptions{ListOptions: fullPage})
		comments, err = collect(pages, func(c *github.IssueComment) (Comment, bool) {
			return Comment{ID: c.GetID(), Author: gitHubUser(c.GetUser()), Body: c.GetBody()}, true
		})
		return err
	})
	return comments, err
}

func (g *gitHub) Comment(ctx context.Context, ref Ref, id int64, body string) (int64, error) {
	var posted *github.IssueComment
	err := g.in(ctx, ref.Repo, "comment on "+ref.String(), func(c *github.Client, owner, name string) (err error) {
		if id == 0 {
			posted, _, err = c.Issues.CreateComment(ctx, owner, name, ref.Number, &github.IssueComment{Body: &body})
		} else {
			posted, _, err = c.Issues.EditComment(ctx, owner, name, id, &github.IssueComment{Body: &body})
		}
		if err == nil && posted.GetID() == 0 {
			return errors.New("the forge's answer lacks the comment's id")
		}
		return err
	})
	return posted.GetID(), err
}

func (g *gitHub) Reactions(ctx context.Context, ref Ref) (reactions []Reaction, err error) {
	err = g.in(ctx, ref.Repo, "list the reactions to "+ref.String(), func(c *github.Client, owner, name string) error {
		pages := c.Reactions.ListIssueReactionsIter(ctx, owner, name, ref.Number, &github.ListReactionOptions{ListOptions: fullPage})
		reactions, err = collect(pages, func(r *github.Reaction) (Reaction, bool) {
			return Reaction{Author: gitHubUser(r.GetUser()), Content: r.GetContent(), Created: r.GetCreatedAt().Time}, true
		})
		return needs(err, "Issues: Read")
	})
	return reactions, err
}
