package forgetest

import (
	"net/http"
	"slices"

	"github.com/google/go-github/v88/github"

	"github.com/runagent/runagent/internal/forge"
)

// Protect implements World. It takes no pattern for the branch.
func (g *FakeGitHub) Protect(repo, branch string, rule Rule) {
	defer g.lock()()
	g.repo(repo).rules[branch] = rule
}

// allows reports whether the protection of its base lets a pull request be merged.
func (g *FakeGitHub) allows(p *hubPull) bool {
	rule := p.repo.rules[p.base]
	latest := map[string]string{}
	for _, review := range p.reviews {
		if review.state != "COMMENTED" && review.state != "PENDING" && g.canWrite(p.repo, review.author) {
			latest[review.author] = review.state
		}
	}
	approvals := 0
	for _, state := range latest {
		if state == "CHANGES_REQUESTED" && rule.Approvals > 0 {
			return false
		} else if state == "APPROVED" {
			approvals++
		}
	}
	switch {
	case approvals < rule.Approvals,
		slices.ContainsFunc(rule.Checks, func(name string) bool { return !p.repo.passes(p.head, name) }),
		rule.UpToDate && len(rule.Checks) > 0 && !p.repo.git.contains(p.head, p.repo.branches[p.base]),
		rule.SignedCommits && !p.repo.git.signed(p.head):
		return false
	}
	return true
}

// TryMerge implements World.
func (g *FakeGitHub) TryMerge(ref forge.Ref, squash bool) bool {
	defer g.lock()()
	p := g.pull(ref)
	if !p.open || p.draft || !g.allows(p) {
		return false
	}
	clean, err := p.repo.git.merges(g.tip(p.repo, p.base), p.head)
	g.must(err)
	if clean {
		g.merge(p, squash)
	}
	return clean
}

// classic returns a branch's protection rule, as opposed to its rulesets.
func (r *hubRepo) classic(branch string) (rule Rule, protected bool) {
	rule, protected = r.rules[branch]
	if rule.Ruleset {
		rule, protected = Rule{}, false
	}
	return rule, protected || r.dismissers != nil && !r.byRuleset && branch == "main"
}

func (g *FakeGitHub) getBranch(c *hubCall) (any, error) {
	name := c.PathValue("branch")
	if c.repo.branches[name] == "" {
		return nil, hubRefusal{http.StatusNotFound, "Branch not found"}
	}
	var shown struct {
		Name       string                  `json:"name"`
		Commit     github.RepositoryCommit `json:"commit"`
		Protected  bool                    `json:"protected"`
		Protection struct {
			Enabled bool `json:"enabled"`
			Checks  struct {
				Level    string   `json:"enforcement_level"`
				Contexts []string `json:"contexts"`
			} `json:"required_status_checks"`
		} `json:"protection"`
	}
	rule, protected := c.repo.classic(name)
	shown.Name, shown.Commit.SHA = name, new(c.repo.branches[name])
	shown.Protected, shown.Protection.Enabled = protected || c.repo.rules[name].Ruleset, protected
	shown.Protection.Checks.Level, shown.Protection.Checks.Contexts = "off", append([]string{}, rule.Checks...)
	if len(rule.Checks) > 0 {
		shown.Protection.Checks.Level = "non_admins"
	}
	return shown, nil
}

func (g *FakeGitHub) getProtection(c *hubCall) (any, error) {
	rule, protected := c.repo.classic(c.PathValue("branch"))
	switch admin := g.right(c.repo, c.login) == "admin"; {
	case !admin && isBot(c.login):
		return nil, errHubIntegration
	case !admin:
		return nil, errHubNotFound
	case !protected:
		return nil, hubRefusal{http.StatusNotFound, "Branch not protected"}
	}
	var shown struct {
		Reviews    github.PullRequestReviewsEnforcement `json:"required_pull_request_reviews"`
		Checks     *github.RequiredStatusChecks         `json:"required_status_checks,omitempty"`
		Signatures github.SignaturesProtectedBranch     `json:"required_signatures"`
	}
	shown.Reviews.RequiredApprovingReviewCount, shown.Reviews.DismissStaleReviews = rule.Approvals, rule.DismissStale
	shown.Signatures.Enabled = new(rule.SignedCommits)
	if len(rule.Checks) > 0 {
		shown.Checks = &github.RequiredStatusChecks{Strict: rule.UpToDate, Contexts: new(slices.Clone(rule.Checks))}
	}
	if c.repo.dismissers == nil || c.repo.byRuleset {
		return shown, nil
	}
	allowed := &github.DismissalRestrictions{Users: []*github.User{}, Teams: []*github.Team{}, Apps: []*github.App{}}
	for _, login := range c.repo.dismissers {
		if login == hubAppLogin {
			allowed.Apps = append(allowed.Apps, g.showApp())
		} else {
			allowed.Users = append(allowed.Users, g.showUser(login))
		}
	}
	shown.Reviews.DismissalRestrictions = allowed
	return shown, nil
}

// hubRule is one rule of a ruleset.
type hubRule struct {
	Type       string `json:"type"`
	RulesetID  int64  `json:"ruleset_id"`
	Parameters any    `json:"parameters,omitempty"`
}

// listRules puts the rules that matter behind a full page of others.
func (g *FakeGitHub) listRules(c *hubCall) (any, error) {
	var rules []hubRule
	if c.repo.byRuleset && c.PathValue("branch") == "main" {
		rules = append(rules, g.dismissalRule(c.repo))
	}
	if rule := c.repo.rules[c.PathValue("branch")]; rule.Ruleset {
		reviews := github.PullRequestRuleParameters{RequiredApprovingReviewCount: rule.Approvals, DismissStaleReviewsOnPush: rule.DismissStale}
		checks := github.RequiredStatusChecksRuleParameters{StrictRequiredStatusChecksPolicy: rule.UpToDate}
		for _, name := range rule.Checks {
			checks.RequiredStatusChecks = append(checks.RequiredStatusChecks, &github.RuleStatusCheck{Context: name})
		}
		if rules = append(rules, hubRule{"pull_request", 3, reviews}); len(rule.Checks) > 0 {
			rules = append(rules, hubRule{"required_status_checks", 3, checks})
		}
		if rule.SignedCommits {
			rules = append(rules, hubRule{Type: "required_signatures", RulesetID: 3})
		}
	}
	if rules != nil {
		rules = append(slices.Repeat([]hubRule{{Type: "creation", RulesetID: 2}}, 100), rules...)
	}
	return hubPage(c, rules, func(r hubRule) hubRule { return r }), nil
}

func (g *FakeGitHub) dismissalRule(repo *hubRepo) hubRule {
	type actor struct {
		ID   int64  `json:"id"`
		Type string `json:"type"`
	}
	var parameters struct {
		github.PullRequestRuleParameters
		Dismissal struct {
			Enabled bool    `json:"enabled"`
			Allowed []actor `json:"allowed_actors,omitempty"`
		} `json:"dismissal_restriction"`
	}
	parameters.Dismissal.Enabled = true
	for _, login := range repo.dismissers {
		allowed := actor{g.users[login], "User"}
		if login == hubAppLogin {
			allowed = actor{g.installation, "IntegrationInstallation"}
		}
		parameters.Dismissal.Allowed = append(parameters.Dismissal.Allowed, allowed)
	}
	return hubRule{"pull_request", 1, parameters}
}
