package forge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v88/github"
)

func (g *gitHub) Checks(ctx context.Context, repo, commit string) (checks []Check, err error) {
	err = g.in(ctx, repo, fmt.Sprintf("list the checks of %.12s in %s", commit, repo), func(c *github.Client, owner, name string) error {
		if err := checkCommit(commit); err != nil {
			return err
		}
		// The combined status is shorter, but does not say who reported each.
		statuses, statusesErr := collect(c.Repositories.ListStatusesIter(ctx, owner, name, commit, &fullPage), gitHubStatus)
		if statusesErr != nil && !errors.Is(statusesErr, ErrForbidden) {
			return statusesErr
		}
		options := &github.ListCheckRunsOptions{ListOptions: fullPage}
		runs, err := collect(c.Checks.ListCheckRunsForRefIter(ctx, owner, name, commit, options), gitHubCheckRun)
		if err != nil && !errors.Is(err, ErrForbidden) {
			return err
		}
		checks = worstOfEachName(slices.Concat(
			newest(statuses, func(c Check) string { return strings.ToLower(c.Name) }),
			newest(runs, func(c Check) string { return c.Author.Login + " " + c.Name }),
		))
		for i := range checks {
			checks[i].Commit = commit
		}
		return cmp.Or(needs(statusesErr, "Commit statuses: Read"), needs(err, "Checks: Read"))
	})
	return checks, err
}

// needs adds the permission that cures a 403, which GitHub's own words leave out.
func needs(err error, permission string) error {
	if errors.Is(err, ErrForbidden) {
		return fmt.Errorf("%w (that takes the permission %q)", plain(err), permission)
	}
	return err
}

func gitHubStatus(s *github.RepoStatus) (Check, bool) {
	return Check{
		ID: s.GetID(), Name: s.GetContext(), Description: s.GetDescription(), URL: s.GetTargetURL(),
		State: statusState(s.GetState()), Author: gitHubUser(s.GetCreator()),
	}, true
}

func gitHubCheckRun(r *github.CheckRun) (Check, bool) {
	app, output := r.GetApp().GetSlug(), r.GetOutput()
	check := Check{
		ID: r.GetID(), Name: r.GetName(), URL: r.GetHTMLURL(), State: CheckFailed,
		Description: cmp.Or(output.GetTitle(), r.GetConclusion(), r.GetStatus()), Author: User{Bot: true},
		job: app == "github-actions", output: output.GetSummary() + "\n\n" + output.GetText(),
	}
	if app != "" {
		check.Author.Login = app + "[bot]"
	}
	if r.GetStatus() != "completed" {
		check.State = CheckPending
	} else if slices.Contains([]string{"success", "neutral", "skipped"}, r.GetConclusion()) {
		check.State = CheckPassed
	}
	return check, true
}

func (g *gitHub) CheckLog(ctx context.Context, repo string, check Check) (log string, err error) {
	if !check.job {
		return endOfLog(check.output), nil
	}
	err = g.in(ctx, repo, fmt.Sprintf("read the log of %q in %s", oneLine(check.Name), repo), func(c *github.Client, owner, name string) error {
		// A job has the id of its check run. The answer names a store on another host, which needs no token.
		address, _, err := c.Actions.GetWorkflowJobLogs(ctx, owner, name, check.ID, 0)
		if err == nil {
			log, err = g.logs.read(ctx, address.String(), "")
		}
		return err
	})
	if err != nil && !noLog(err) {
		return "", err
	}
	return cmp.Or(log, endOfLog(check.output)), nil
}

func (g *gitHub) SetStatus(ctx context.Context, repo, commit string, status Check) error {
	what := fmt.Sprintf("set the status %s of %.12s in %s", status.Name, commit, repo)
	return g.in(ctx, repo, what, func(c *github.Client, owner, name string) error {
		status, err := postable(commit, status)
		if err != nil {
			return err
		}
		in := github.RepoStatus{State: new(statusWords[status.State]), Context: &status.Name, Description: &status.Description}
		if status.URL != "" {
			in.TargetURL = &status.URL
		}
		posted, _, err := c.Repositories.CreateStatus(ctx, owner, name, commit, in)
		if statusOf(err) == http.StatusNotFound { // Also its answer to a user who may only read.
			if _, _, err = c.Repositories.Get(ctx, owner, name); err == nil {
				return fmt.Errorf("%w: that takes the Write role", ErrForbidden)
			}
		}
		if err == nil && posted.GetState() != in.GetState() {
			return errors.New("the forge's answer is not that status")
		}
		return needs(err, "Commit statuses: Read and write")
	})
}

func (g *gitHub) Protection(ctx context.Context, repo, branch string) (p Protection, err error) {
	err = g.in(ctx, repo, fmt.Sprintf("read the protection of %s in %s", branch, repo), func(c *github.Client, owner, name string) error {
		p = Protection{Known: true}
		if err := g.addClassic(ctx, c, &p, owner, name, branch); err != nil {
			return err
		}
		return g.addRulesets(ctx, c, &p, owner, name, branch)
	})
	if err != nil {
		return Protection{}, err
	}
	slices.Sort(p.RequiredChecks)
	p.RequiredChecks = slices.Compact(p.RequiredChecks)
	return p, nil
}

// addClassic adds the branch's protection rule. Any reader sees its required checks, and only an admin the rest.
func (g *gitHub) addClassic(ctx context.Context, c *github.Client, p *Protection, owner, name, branch string) error {
	request, err := c.NewRequest(ctx, http.MethodGet, fmt.Sprintf("repos/%s/%s/branches/%s", owner, name, url.PathEscape(branch)), nil)
	if err != nil {
		return err
	}
	var shown struct { // go-github's type lacks "enabled".
		Protection struct {
			Enabled bool `json:"enabled"`
			Checks  struct {
				Level    string   `json:"enforcement_level"`
				Contexts []string `json:"contexts"`
			} `json:"required_status_checks"`
		} `json:"protection"`
	}
	if _, err = c.Do(request, &shown); errors.Is(err, ErrForbidden) {
		p.Known = false
		return nil
	} else if err != nil || !shown.Protection.Enabled {
		return err
	}
	if checks := shown.Protection.Checks; checks.Level != "off" {
		p.RequiredChecks = checks.Contexts
	}
	var rule *github.Protection
	err = g.unlessRefused(fmt.Sprint("protection ", owner, "/", name, " ", branch), func() (err error) {
		rule, _, err = c.Repositories.GetBranchProtection(ctx, owner, name, branch)
		return err
	})
	if errors.Is(err, ErrForbidden) || errors.Is(err, ErrNotFound) {
		p.AdminOnly = true
		return nil
	}
	p.SignedCommits, p.UpToDate = rule.GetRequiredSignatures().GetEnabled(), rule.GetRequiredStatusChecks().GetStrict()
	return err
}

// addRulesets adds the active rules of the repository and of its organisation, which any reader sees.
func (g *gitHub) addRulesets(ctx context.Context, c *github.Client, p *Protection, owner, name, branch string) error {
	var rules []branchRule
	err := g.unlessRefused(fmt.Sprint("rulesets ", owner, "/", name, " ", branch), func() (err error) {
		rules, err = branchRules(ctx, c, owner, name, branch)
		return err
	})
	switch {
	case errors.Is(err, ErrNotFound), errors.Is(err, ErrForbidden) && strings.Contains(err.Error(), "Upgrade to GitHub"):
		return nil // The server, or the owner's plan, has no rulesets.
	case errors.Is(err, ErrForbidden):
		p.Known = false
		return nil
	}
	for _, rule := range rules {
		switch rule.Type {
		case "required_signatures":
			p.SignedCommits = true
		case "required_status_checks":
			for _, check := range rule.Parameters.Checks {
				p.RequiredChecks = append(p.RequiredChecks, check.Context)
				p.UpToDate = p.UpToDate || rule.Parameters.UpToDate
			}
		}
	}
	return err
}

// unlessRefused reads something that most tokens are always refused, and repeats a refusal for a while without
// asking. Each one counts against the rate limit, where a 304 does not.
func (g *gitHub) unlessRefused(key string, read func() error) error {
	if refusal, known := g.refused.get(key); known {
		return refusal
	}
	err := read()
	if errors.Is(err, ErrForbidden) || errors.Is(err, ErrNotFound) {
		g.refused.put(key, err, 5*time.Minute)
	}
	return err
}
