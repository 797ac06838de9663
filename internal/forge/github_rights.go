package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-github/v88/github"
)

// gitHubRights are the permissions that each right takes, by their names in GitHub's settings.
var gitHubRights = map[Right]string{
	Push:          `"Contents: Read and write"`,
	PushWorkflows: `"Workflows: Read and write"`,
	ReadChecks:    `"Commit statuses: Read" and "Checks: Read"`,
	ReadReactions: `"Issues: Read"`,
	WriteStatuses: `"Commit statuses: Read and write"`,
	WriteComments: `"Pull requests: Read and write"`,
}

func (g *gitHub) May(ctx context.Context, repo string, right Right) (p Permission, err error) {
	err = g.in(ctx, repo, "read our rights in "+repo, func(c *github.Client, owner, name string) (err error) {
		if g.app != nil {
			p, err = g.app.may(ctx, owner, name, right)
		} else {
			p, err = g.tokenMay(ctx, c, owner, name, right)
		}
		return err
	})
	return p, err
}

// may goes by the installation, which tells all of its permissions.
func (a *gitHubApp) may(ctx context.Context, owner, name string, right Right) (Permission, error) {
	installation, _, err := a.self.Apps.GetRepositoryInstallation(ctx, owner, name)
	has := installation.GetPermissions()
	granted := map[Right]bool{
		Push:          has.GetContents() == "write",
		PushWorkflows: has.GetWorkflows() == "write",
		ReadChecks:    has.GetStatuses() != "" && has.GetChecks() != "",
		ReadReactions: has.GetIssues() != "",
		WriteStatuses: has.GetStatuses() == "write",
		WriteComments: has.GetPullRequests() == "write",
	}
	if err != nil || granted[right] {
		return Permission{}, err
	}
	return Permission{Lacks: "give the App " + gitHubRights[right] + ", and accept that in its installation"}, nil
}

// tokenMay goes by the scopes of a classic token. The other kinds tell nothing, and have to be tried.
func (g *gitHub) tokenMay(ctx context.Context, c *github.Client, owner, name string, right Right) (Permission, error) {
	r, answer, err := c.Repositories.Get(ctx, owner, name)
	if err != nil {
		return Permission{}, err
	}
	scopes, classic := scopesOf(answer.Header)
	lacks := func(cure string) (Permission, error) { return Permission{Lacks: cure}, nil }
	// A job's token has no role, not even that of a reader.
	role := r.GetPermissions()
	reader := role.GetPull() && !role.GetPush() && !role.GetAdmin()
	switch writes := right == Push || right == PushWorkflows || right == WriteStatuses; {
	case writes && r.GetArchived():
		return lacks("the repository is archived: unarchive it")
	case writes && reader:
		return lacks("give the account the Write role")
	case classic && right == PushWorkflows && !slices.Contains(scopes, "workflow"):
		return lacks(`give the token the scope "workflow"`)
	case classic && (writes || right == WriteComments || r.GetPrivate()) && !reaches(scopes, r):
		return lacks(`give the token the scope "repo"`)
	case right == Push:
		admitted, refusal, err := admitsPush(ctx, g.http, withToken(g.web, owner+"/"+name, g.token))
		if admitted || err != nil {
			return Permission{}, err
		}
		return lacks(fmt.Sprintf("give the account the Write role, and the token %s (%s)", gitHubRights[Push], refusal))
	case classic:
		return Permission{}, nil
	}
	switch err := try(ctx, c, owner, name, r.GetDefaultBranch(), right); {
	case errors.Is(err, errNoTrial):
		return Permission{Unproved: "GitHub does not tell whether the token has " + gitHubRights[right]}, nil
	case errors.Is(err, ErrForbidden) && right == ReadChecks:
		return lacks("give the token " + gitHubRights[right] + `, or use a classic token: a fine-grained one cannot have "Checks"`)
	case errors.Is(err, ErrForbidden):
		return lacks("give the token " + gitHubRights[right])
	default:
		return Permission{}, err
	}
}

var errNoTrial = errors.New("the right cannot be tried without changing something")

// try makes a request that takes a right, and changes nothing.
func try(ctx context.Context, c *github.Client, owner, name, branch string, right Right) error {
	one := github.ListOptions{PerPage: 1}
	switch right {
	case ReadChecks:
		_, _, err := c.Repositories.ListStatuses(ctx, owner, name, branch, &one)
		if err == nil {
			_, _, err = c.Checks.ListCheckRunsForRef(ctx, owner, name, branch, &github.ListCheckRunsOptions{ListOptions: one})
		}
		return err
	case ReadReactions:
		pulls, _, err := c.PullRequests.List(ctx, owner, name, &github.PullRequestListOptions{State: "all", ListOptions: one})
		if statusOf(err) != 0 || err == nil && len(pulls) == 0 {
			return errNoTrial
		} else if err == nil {
			_, _, err = c.Reactions.ListIssueReactions(ctx, owner, name, pulls[0].GetNumber(), &github.ListReactionOptions{ListOptions: one})
		}
		return err
	case WriteStatuses:
		// No commit has this id, and GitHub checks the permission before it looks for one.
		status := github.RepoStatus{State: new("pending"), Context: new(ReviewStatus)}
		if _, _, err := c.Repositories.CreateStatus(ctx, owner, name, strings.Repeat("0", 40), status); statusOf(err) != http.StatusUnprocessableEntity {
			return err
		}
		return nil
	}
	return errNoTrial
}

// scopesOf reads the scopes that come with every answer to a classic token.
func scopesOf(header http.Header) (scopes []string, classic bool) {
	listed, classic := header["X-Oauth-Scopes"]
	return strings.FieldsFunc(strings.Join(listed, ","), func(r rune) bool { return r == ',' || r == ' ' }), classic
}

// reaches reports whether scopes let a classic token write to a repository.
func reaches(scopes []string, r *github.Repository) bool {
	return slices.Contains(scopes, "repo") || !r.GetPrivate() && slices.Contains(scopes, "public_repo")
}
