package forge

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// giteaJobPage matches the end of the address at which people see a job of Gitea Actions.
var giteaJobPage = regexp.MustCompile(`/actions/runs/\d+/jobs/\d+$`)

func (g *giteaForge) Checks(ctx context.Context, repo, commit string) ([]Check, error) {
	c, err := g.call(ctx, repo)
	if err != nil {
		return nil, err
	}
	what := fmt.Sprintf("list the checks of %.12s in %s", commit, repo)
	if err := checkCommit(commit); err != nil {
		return nil, c.failed(what, nil, err)
	}
	listed, err := giteaPages(c, what, func(page gitea.ListOptions) (statuses []*gitea.Status, resp *gitea.Response, err error) {
		// The SDK cannot sort. The default order is by whole seconds, so its pages could leave a status out.
		resp, err = c.get(fmt.Sprintf("commits/%s/statuses?sort=highestindex&page=%d&limit=%d", commit, page.Page, page.PageSize), &statuses)
		return statuses, resp, err
	})
	var checks []Check
	for _, s := range listed {
		check := Check{
			ID: s.ID, Name: s.Context, Description: s.Description, URL: s.TargetURL,
			State: statusState(string(s.State)), Author: giteaUser(s.Creator), Commit: commit,
		}
		// Actions has no account, and shows as nobody or under a negative id.
		if check.job = (s.Creator == nil || s.Creator.ID < 0) && giteaJobPage.MatchString(s.TargetURL); check.job {
			check.Author = User{Login: "gitea-actions", Bot: true}
		}
		checks = append(checks, check)
	}
	return newest(checks, func(c Check) string { return c.Name }), err
}

func (g *giteaForge) CheckLog(ctx context.Context, repo string, check Check) (string, error) {
	c, err := g.call(ctx, repo)
	if err != nil || !check.job {
		return "", err
	}
	what := fmt.Sprintf("read the log of %q in %s", oneLine(check.Name), repo)
	var log string
	job, err := c.jobOf(what, check)
	if job != 0 {
		log, err = g.logs.read(ctx, c.address(fmt.Sprintf("actions/jobs/%d/logs", job)), g.token)
		err = c.failed(what, nil, err)
	}
	if noLog(err) {
		return "", nil
	}
	return log, err
}

// jobOf finds the id of the job that reported a check, or 0. The status names only the job's page, by other numbers.
// Gitea 1.25 lists runs only for the repository's owners, and answers 403 even to an admin.
func (c giteaCall) jobOf(what string, check Check) (int64, error) {
	runs, resp, err := c.ListRepoActionRuns(c.owner, c.name, gitea.ListRepoActionRunsOptions{ListOptions: gitea.ListOptions{PageSize: 50}, HeadSHA: check.Commit})
	if err != nil {
		return 0, c.failed(what, resp, err)
	}
	page := giteaJobPage.FindString(check.URL)
	runPage, _, _ := strings.Cut(page, "/jobs/")
	i := slices.IndexFunc(runs.WorkflowRuns, func(r *gitea.ActionWorkflowRun) bool { return r != nil && strings.HasSuffix(r.HTMLURL, runPage) })
	if i < 0 {
		return 0, nil
	}
	for n, seen := 1, 0; ; n++ {
		options := gitea.ListRepoActionJobsOptions{ListOptions: gitea.ListOptions{Page: n, PageSize: 50}}
		list, resp, err := c.ListRepoActionRunJobs(c.owner, c.name, runs.WorkflowRuns[i].ID, options)
		if err != nil {
			return 0, c.failed(what, resp, err)
		}
		for _, job := range list.Jobs {
			if job != nil && strings.HasSuffix(job.HTMLURL, page) {
				return job.ID, nil
			}
		}
		if seen += len(list.Jobs); len(list.Jobs) == 0 || int64(seen) >= list.TotalCount {
			return 0, nil
		}
	}
}

func (g *giteaForge) SetStatus(ctx context.Context, repo, commit string, status Check) error {
	c, err := g.call(ctx, repo)
	if err != nil {
		return err
	}
	what := fmt.Sprintf("set the status %s of %.12s in %s", status.Name, commit, repo)
	if status, err = postable(commit, status); err != nil {
		return c.failed(what, nil, err)
	}
	state := gitea.StatusState(statusWords[status.State])
	in := gitea.CreateStatusOption{State: state, Context: status.Name, Description: status.Description, TargetURL: status.URL}
	posted, resp, err := c.CreateStatus(c.owner, c.name, commit, in)
	if err == nil && posted.State != state {
		err = errors.New("the answer is not that status")
	}
	return c.failed(what, resp, err)
}

// Protection leaves it to Gitea to say which rule applies: several can match a branch by their patterns.
func (g *giteaForge) Protection(ctx context.Context, repo, branch string) (Protection, error) {
	c, err := g.call(ctx, repo)
	if err != nil {
		return Protection{}, err
	}
	what := fmt.Sprintf("read the protection of %s in %s", branch, repo)
	shown, resp, err := c.GetRepoBranch(c.owner, c.name, branch)
	if err = c.failed(what, resp, err); errors.Is(err, ErrForbidden) {
		return Protection{}, nil
	} else if err != nil {
		return Protection{}, err
	}
	p := Protection{Known: true, Patterns: true}
	if !shown.Protected {
		return p, nil
	}
	if shown.EnableStatusCheck {
		if p.RequiredChecks = shown.StatusCheckContexts; len(p.RequiredChecks) == 0 {
			p.RequiredChecks = []string{"*"} // Gitea then wants every status to pass.
		}
	}
	if p.AdminOnly = shown.EffectiveBranchProtectionName == ""; p.AdminOnly {
		return p, nil
	}
	var rule gitea.BranchProtection
	if resp, err = c.get("branch_protections/"+url.PathEscape(shown.EffectiveBranchProtectionName), &rule); err != nil {
		return Protection{}, c.failed(what, resp, err)
	}
	p.SignedCommits, p.UpToDate = rule.RequireSignedCommits, rule.BlockOnOutdatedBranch
	return p, nil
}
