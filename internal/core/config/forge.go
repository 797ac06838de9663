package config

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/forge/forgename"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Forge is where the approver works, and as whom. Its Kind is "" if there is none.
type Forge struct {
	Kind      string   `json:"kind"`
	URL       string   `json:"url,omitempty"`
	TokenEnv  string   `json:"token_env,omitempty"`
	TokenFile string   `json:"token_file,omitempty"`
	App       ForgeApp `json:"app,omitzero"`
	// Login is the only author whose approvals are taken for ours.
	Login             string  `json:"login,omitempty"`
	WebhookSecretEnv  string  `json:"webhook_secret_env,omitempty"`
	WebhookSecretFile string  `json:"webhook_secret_file,omitempty"`
	Builder           Builder `json:"builder,omitzero"`
	// Reviewer names the role that judges.
	Reviewer string `json:"reviewer,omitempty"`
	// Repos are the enabled repositories, by OWNER/NAME.
	Repos map[string]ForgeRepo `json:"repos,omitempty"`
	// OptedIn are the reviewers who want the campaign's own pull requests judged.
	OptedIn []string `json:"opted_in,omitempty"`
	// Timeout bounds one request.
	Timeout Duration `json:"timeout,omitempty"`
}

// ForgeApp is a GitHub App.
type ForgeApp struct {
	ID      int64  `json:"id"`
	KeyFile string `json:"key_file"`
}

// Builder is the account that opens the campaign's pull requests. It counts as a bot.
type Builder struct {
	Login     string `json:"login"`
	TokenEnv  string `json:"token_env,omitempty"`
	TokenFile string `json:"token_file,omitempty"`
}

// ForgeRepo says which pull requests of a repository are reviewed.
type ForgeRepo struct {
	// Repo is the repository's name in the campaign, if it has one.
	Repo string `json:"repo,omitempty"`
	// Mode is "label" for those with Label, and otherwise all are.
	Mode  string `json:"mode,omitempty"`
	Label string `json:"label,omitempty"`
}

// Watch turns the pull requests that ask for one person's review into review contracts, or
// the issues that have a label into proposed contracts.
type Watch struct {
	// Repo is OWNER/NAME, and Reviewer a login.
	Repo     string `json:"repo"`
	Reviewer string `json:"reviewer"`
	// Label, in place of Reviewer, asks for the issues on which a writer has put it.
	Label string `json:"label,omitempty"`
	// Role reviews the pull requests, or reads the issues; "" is the usual reviewer, or pilot.
	Role string `json:"role"`
}

// DigestSettings say how approved merges are told to Slack. They have no token if they are not.
type DigestSettings struct {
	TokenEnv  string   `json:"token_env"`
	TokenFile string   `json:"token_file,omitempty"`
	URL       string   `json:"url"`
	Every     Duration `json:"every"`
}

// LocalRepo returns the campaign's name for a repository of the forge, or "". Unless forge.repos
// gives it, that is the same name without its owner.
func (cfg Config) LocalRepo(forgeRepo string) string {
	for name, repo := range cfg.Forge.Repos {
		if strings.EqualFold(name, forgeRepo) && repo.Repo != "" {
			return repo.Repo
		}
	}
	for _, name := range cfg.RepoNames() {
		if strings.EqualFold(name, path.Base(forgeRepo)) {
			return name
		}
	}
	return ""
}

// ForgeRepo returns the OWNER/NAME, in lower case, that forge.repos has for a repository of the campaign, or "".
func (cfg Config) ForgeRepo(name string) string {
	for _, repo := range slices.Sorted(maps.Keys(cfg.Forge.Repos)) {
		if cfg.LocalRepo(repo) == name {
			return strings.ToLower(repo)
		}
	}
	return ""
}

// Judge names the role that judges pull requests and local branches, or returns "".
func (cfg Config) Judge() string { return cmp.Or(cfg.Forge.Reviewer, RoleOf(cfg, roles.Reviewer)) }

func (c *reader) checkForge() (reasons []schema.Reason) {
	f := c.Config.Forge
	if f.Kind == "" && len(c.Config.Watches) > 0 {
		return []schema.Reason{c.invalid([]string{"watches"}, "watches need `forge`: add it")}
	} else if f.Kind == "" && SlackToken(c.Config).Given() {
		return []schema.Reason{c.invalid([]string{"digest"}, "the digest needs `forge`: add it")}
	} else if f.Kind == "" {
		return nil
	}
	unless := func(ok bool, at []string, format string, args ...any) {
		if !ok {
			reasons = append(reasons, c.invalid(append([]string{"forge"}, at...), format, args...))
		}
	}
	unless(f.URL != "" || f.Kind == forgename.GitHub, nil, "Gitea needs its url, such as https://gitea.example.com")
	unless(ForgeToken(c.Config).Given() != (f.App.ID != 0), nil, "the forge needs one identity: token_env or token_file, or on GitHub an app")
	unless(f.App.ID == 0 || f.Kind == forgename.GitHub, []string{"app"}, "only GitHub has Apps: use token_env")
	unless(f.Login == "" || !strings.EqualFold(f.Login, f.Builder.Login), []string{"builder"}, "the builder and the approver must differ: nobody may approve their own pull request")
	if role, known := c.Config.Roles[f.Reviewer]; f.Reviewer != "" {
		unless(known, []string{"reviewer"}, "%s", Unknown("role", f.Reviewer, c.Config.RoleNames()))
		unless(!known || role.Kind.May(roles.Judge), []string{"reviewer"}, "%s is a %s, which gives no verdicts: name a reviewer", f.Reviewer, role.Kind)
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(f.Repos)) {
		repo, at := f.Repos[name], []string{"repos", name}
		_, known := c.Config.Repos[repo.Repo]
		unless(forgename.ValidRepo(name), at, "%q is not a repository's name: write OWNER/NAME", name)
		unless(!seen[strings.ToLower(name)], at, "%s is listed twice, as forges ignore case: keep one", name)
		unless(known || repo.Repo == "", at, "%s", Unknown("repository", repo.Repo, c.Config.RepoNames()))
		unless((repo.Mode == "label") == (repo.Label != ""), at, "`mode: label` and `label` go together: give both, or neither to review all pull requests")
		seen[strings.ToLower(name)] = true
	}
	for _, name := range c.Config.RoleNames() {
		for i, variable := range c.Config.Roles[name].Env {
			if slices.Contains(c.Config.Secrets(), variable) {
				reasons = append(reasons, c.invalid([]string{"roles", name, "env", strconv.Itoa(i)}, "%s would let an agent act as the approver: take it out of env", variable))
			}
		}
	}
	return append(reasons, c.checkWatches()...)
}

func (c *reader) checkWatches() (reasons []schema.Reason) {
	for i, w := range c.Config.Watches {
		invalid := func(key, format string, args ...any) {
			reasons = append(reasons, c.invalid([]string{"watches", strconv.Itoa(i), key}, format, args...))
		}
		if !forgename.ValidRepo(w.Repo) {
			invalid("repo", "%q is not a repository's name: write OWNER/NAME", w.Repo)
		} else if c.Config.LocalRepo(w.Repo) == "" {
			invalid("repo", "%s", NoCheckout(w.Repo))
		}
		if (w.Reviewer == "") == (w.Label == "") {
			reasons = append(reasons, c.invalid([]string{"watches", strconv.Itoa(i)},
				"a watch has either `reviewer`, for pull requests, or `label`, for issues: give one, or make two watches"))
		}
		if role, known := c.Config.Roles[w.Role]; w.Role != "" && !known {
			invalid("role", "%s", Unknown("role", w.Role, c.Config.RoleNames()))
		} else if known && w.Label != "" && role.Kind != roles.Pilot {
			invalid("role", "%s is a %s: name a pilot, which can only propose", w.Role, role.Kind)
		} else if known && w.Label == "" && role.Kind != roles.Reviewer {
			invalid("role", "%s is a %s: name a reviewer, as a review contract writes nothing", w.Role, role.Kind)
		}
	}
	return reasons
}

// NoCheckout words a repository of the forge that [Config.LocalRepo] does not find.
func NoCheckout(forgeRepo string) string {
	return fmt.Sprintf("the campaign has no checkout of %s: list a clone under `repos` as %s, or give its name there as `repo` in forge.repos", forgeRepo, path.Base(forgeRepo))
}
