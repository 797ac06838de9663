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

// identity is who we are on GitHub: a user, an App, or with neither a job of GitHub Actions.
type identity struct {
	user *github.User
	app  *github.App
}

func (who identity) login() string {
	if who.app != nil {
		return who.app.GetSlug() + "[bot]"
	}
	return who.user.GetLogin()
}

func (g *gitHub) identity(ctx context.Context) (who identity, err error) {
	if g.app != nil {
		who.app, _, err = g.app.self.Apps.Get(ctx, "")
		return who, err
	}
	who.user, _, err = g.user.Users.Get(ctx, "")
	if statusOf(err) == http.StatusForbidden && strings.Contains(err.Error(), "integration") {
		return who, nil // "Resource not accessible by integration"
	}
	return who, err
}

// findings collects what Access has to say.
type findings struct{ lacks, unproved []string }

func (f *findings) lack(format string, a ...any) {
	f.lacks = append(f.lacks, fmt.Sprintf(format, a...))
}

func (f *findings) doubt(format string, a ...any) {
	f.unproved = append(f.unproved, fmt.Sprintf(format, a...))
}

func (g *gitHub) Access(ctx context.Context, repo string) (Access, error) {
	who, err := g.identity(ctx)
	if err == nil && who != (identity{}) && who.user.GetLogin()+who.app.GetSlug() == "" {
		err = errors.New("the forge's answer names nobody")
	}
	if err != nil {
		return Access{}, fmt.Errorf("ask GitHub who we are: %w", plain(err))
	}
	var found findings
	err = g.in(ctx, repo, "read our rights in "+repo, func(c *github.Client, owner, name string) error {
		found = findings{}
		r, answer, err := c.Repositories.Get(ctx, owner, name)
		if err != nil {
			return err
		}
		if r.GetArchived() {
			found.lack("%s is archived: unarchive it", repo)
		}
		switch {
		case who.app != nil:
			err = found.appRights(ctx, g.app, owner, name)
		case who.user != nil:
			found.userRights(who.login(), repo, r, answer.Header)
		default:
			found.doubt("GitHub does not tell a job's token its login or its rights: the job needs `pull-requests: write`, " +
				`and the repository the setting "Allow GitHub Actions to create and approve pull requests"`)
		}
		if err != nil || len(found.lacks) > 0 {
			return err
		}
		if err := found.protection(ctx, c, who, owner, name, r); err != nil {
			return err
		}
		return found.rulesets(ctx, c, who, owner, name, r.GetDefaultBranch())
	})
	switch {
	case statusOf(err) == http.StatusNotFound && who.app != nil:
		found.lack("%s does not exist, or the App is not installed on it: check the name, and install the App there", repo)
	case statusOf(err) == http.StatusNotFound:
		found.lack("%s does not exist, or the token cannot see it: check the name, and give the token and its user write access to it", repo)
	case statusOf(err) == http.StatusForbidden:
		found.lack("%v", err)
	case err != nil:
		return Access{}, err
	}
	return Access{Login: who.login(), Lacks: strings.Join(found.lacks, "; "), Unproved: strings.Join(found.unproved, "; ")}, nil
}

func (f *findings) appRights(ctx context.Context, app *gitHubApp, owner, name string) error {
	installation, _, err := app.self.Apps.GetRepositoryInstallation(ctx, owner, name)
	if err != nil {
		return err
	}
	if installation.GetPermissions().GetPullRequests() != "write" {
		f.lack(`the App may not write to pull requests: give it the permission "Pull requests: Read and write"`)
	}
	switch installation.GetPermissions().GetContents() {
	case "write":
	case "read":
		f.doubt(`the App's approvals may not count as required reviews without the permission "Contents: Read and write"`)
	default:
		f.lack(`the App may not fetch the repository: give it the permission "Contents: Read and write"`)
	}
	return nil
}

// userRights judges both the user's role and the token, which can allow less.
func (f *findings) userRights(login, repo string, r *github.Repository, header http.Header) {
	if !r.GetPermissions().GetPush() && !r.GetPermissions().GetAdmin() {
		f.lack("%s cannot write to %s, so its approvals do not count and it cannot dismiss them: give it the Write role", login, repo)
	}
	if scopes, classic := scopesOf(header); !classic {
		f.doubt(`GitHub does not tell what a fine-grained token may do: it needs "Pull requests: Read and write" and "Contents: Read"`)
	} else if !reaches(scopes, r) {
		f.lack(`the token lacks the scope "repo": add it`)
	}
}

// protection reads who may dismiss under the default branch's protection. Admins always may.
func (f *findings) protection(ctx context.Context, c *github.Client, who identity, owner, name string, r *github.Repository) error {
	if who.user != nil && r.GetPermissions().GetAdmin() {
		return nil
	}
	branch := r.GetDefaultBranch()
	p, _, err := c.Repositories.GetBranchProtection(ctx, owner, name, branch)
	switch status := statusOf(err); {
	case status == http.StatusNotFound && strings.Contains(err.Error(), "Branch not protected"):
		return nil
	case status == http.StatusNotFound || status == http.StatusForbidden:
		f.doubt("only admins can read whether the protection of %s restricts who may dismiss reviews", branch)
		return nil
	case err != nil:
		return err
	}
	allowed := p.GetRequiredPullRequestReviews().GetDismissalRestrictions()
	switch {
	case allowed == nil:
	case who.user != nil && slices.ContainsFunc(allowed.Users, func(u *github.User) bool { return u.GetID() == who.user.GetID() }):
	case who.app != nil && slices.ContainsFunc(allowed.Apps, func(a *github.App) bool { return a.GetID() == who.app.GetID() }):
	case who.login() == "" || who.user != nil && len(allowed.Teams) > 0:
		f.doubt("the protection of %s restricts who may dismiss reviews, and does not list us by name", branch)
	default:
		f.lack(`the protection of %s does not let %s dismiss reviews: add it under "Restrict who can dismiss pull request reviews"`, branch, who.login())
	}
	return nil
}

// branchRule is one rule of a ruleset. go-github's type lacks the restriction.
type branchRule struct {
	Type       string `json:"type"`
	RulesetID  int64  `json:"ruleset_id"`
	Parameters struct {
		Dismissal struct {
			Enabled bool        `json:"enabled"`
			Allowed []ruleActor `json:"allowed_actors"`
		} `json:"dismissal_restriction"`
		Checks   []github.RuleStatusCheck `json:"required_status_checks"`
		UpToDate bool                     `json:"strict_required_status_checks_policy"`
	} `json:"parameters"`
}

type ruleActor struct {
	Type string `json:"type"`
	ID   int64  `json:"id"`
}

func branchRules(ctx context.Context, c *github.Client, owner, name, branch string) (all []branchRule, err error) {
	for page := 1; page != 0; {
		address := fmt.Sprintf("repos/%s/%s/rules/branches/%s?per_page=%d&page=%d", owner, name, url.PathEscape(branch), fullPage.PerPage, page)
		request, err := c.NewRequest(ctx, http.MethodGet, address, nil)
		if err != nil {
			return nil, err
		}
		var rules []branchRule
		answer, err := c.Do(request, &rules)
		if err != nil {
			return nil, err
		}
		all, page = append(all, rules...), answer.NextPage
	}
	return all, nil
}

// rulesets reads who may dismiss under the default branch's rulesets. They name teams, roles and
// installations by ids that we cannot resolve, so a restriction proves nothing against us.
func (f *findings) rulesets(ctx context.Context, c *github.Client, who identity, owner, name, branch string) error {
	rules, err := branchRules(ctx, c, owner, name, branch)
	if status := statusOf(err); status == http.StatusNotFound || status == http.StatusForbidden {
		f.doubt("the rulesets of %s cannot be read, and may restrict who can dismiss reviews", branch)
		return nil
	}
	for _, rule := range rules {
		dismissal := rule.Parameters.Dismissal
		listed := who.user != nil && slices.Contains(dismissal.Allowed, ruleActor{"User", who.user.GetID()})
		if rule.Type == "pull_request" && dismissal.Enabled && !listed {
			f.doubt("ruleset %d restricts who may dismiss reviews on %s: check that it lists us", rule.RulesetID, branch)
		}
	}
	return err
}
