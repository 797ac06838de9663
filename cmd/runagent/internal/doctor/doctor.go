// Package doctor probes a machine and a campaign, and gives the fix for what would not work.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/account"
	"github.com/runagent/runagent/cmd/runagent/internal/cluster"
	"github.com/runagent/runagent/cmd/runagent/internal/offer"
	"github.com/runagent/runagent/cmd/runagent/internal/review"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/launch"
	"github.com/runagent/runagent/promotion"
	"github.com/runagent/runagent/schema"
)

// exam pairs what is reported with the reasons that are gathered.
type exam struct {
	schema.Findings
	report func(launch.Finding)
}

func (e *exam) probe(subject, detail string, err error) bool {
	if e.Take(err); err != nil {
		detail = "see below"
	}
	e.report(launch.Finding{Subject: subject, OK: err == nil, Detail: detail})
	return err == nil
}

// Examine reports each finding as it is made. open is called only once git is known to work.
// With checks, it also runs the standing criteria.
func Examine(ctx context.Context, open func() (*campaign.Campaign, error), checks bool, report func(launch.Finding)) error {
	e := &exam{report: report}
	version, err := gitVersion(ctx)
	if !e.probe("git", version, err) {
		return e.Err()
	}
	// A missing sandbox is a fault only of the roles that ask for one.
	kernel, err := sandbox.Available()
	if err != nil {
		kernel = "none: " + err.Error()
	}
	report(launch.Finding{Subject: "sandbox", OK: err == nil, Note: err != nil, Detail: kernel})
	c, err := open()
	if err != nil {
		e.probe("campaign", "", err)
		return e.Err()
	}
	by, err := c.Person(ctx)
	e.probe("person", by.Person, err)
	whole := e.probe("repositories", strings.Join(c.Config.RepoNames(), ", "), c.CheckRepos(ctx))
	e.packages(c)
	if whole && err == nil {
		for _, name := range c.Config.RepoNames() {
			e.commit(ctx, c, name, by)
		}
		e.attestation(ctx, c)
	}
	if address := c.Config.Cluster.Address; address != "" {
		if e.probe("cluster", "Temporal at "+address+" answers; each machine checks a role when it is given one", cluster.Check(ctx, c)) {
			e.machines(ctx, c)
		}
	} else if whole {
		e.Take(launch.Diagnose(ctx, c, report))
		e.addresses(c)
		e.sealed(ctx, c)
	}
	if whole {
		e.tools(ctx, c)
	}
	e.forge(ctx, c)
	e.secretFiles(c)
	if checks && whole && err == nil {
		e.Take(promotion.ProveChecks(ctx, c, func(claim promotion.Claim) {
			report(launch.Finding{Subject: "checks", OK: claim.OK && !claim.Note, Note: claim.Note, Detail: claim.Text})
		}))
	}
	return e.Err()
}

// machines only warns of a cluster with none, since they come and go.
func (e *exam) machines(ctx context.Context, c *campaign.Campaign) {
	listing, err := cluster.List(ctx, c)
	if len(listing.Notes) > 0 {
		e.report(launch.Finding{Subject: "machines", Note: true, Detail: listing.Notes[0]})
	} else {
		e.probe("machines", fmt.Sprintf("%d joined", listing.Able()), err)
	}
}

// packages warns where a checkout's installed packages would be missing from every worktree and check.
func (e *exam) packages(c *campaign.Campaign) {
	for _, name := range c.Config.RepoNames() {
		repo := c.Config.Repos[name]
		if _, err := os.Stat(filepath.Join(repo.Dir(), "node_modules")); err == nil && !repo.Prepared() {
			e.report(launch.Finding{Subject: "repository " + name, Note: true, Detail: fmt.Sprintf(
				"agents and checks get no ignored files: if they need node_modules, write `%s: {path: %s, copy: [node_modules]}`, or give it a `setup`. "+
					"For a contract that has begun, `rebase` then brings the copy", name, repo.Path)})
		}
	}
}

// addressVariables are those by which an agent CLI is sent to another provider.
var addressVariables = []string{"ANTHROPIC_BASE_URL", "COPILOT_PROVIDER_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "OPENAI_BASE_URL"}

// addresses warns of a provider's address that is no URL. The value is not shown, as it may hold a secret.
func (e *exam) addresses(c *campaign.Campaign) {
	for _, variable := range addressVariables {
		value := strings.TrimSpace(os.Getenv(variable))
		address, err := url.Parse(value)
		if value == "" || err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https") {
			continue
		}
		roles := slices.DeleteFunc(slices.Clone(c.Config.RoleNames()), func(name string) bool {
			return !slices.Contains(c.Config.Roles[name].Env, variable)
		})
		if len(roles) > 0 {
			e.report(launch.Finding{Subject: "provider", Note: true, Detail: fmt.Sprintf(
				"%s, which is passed to %s, is not a URL: export it as https://HOST/PATH, or with http://", variable, strings.Join(roles, ", "))})
		}
	}
}

func (e *exam) sealed(ctx context.Context, c *campaign.Campaign) {
	mayMeetForks := slices.ContainsFunc(c.Config.Watches, func(w campaign.Watch) bool { return w.Reviewer != "" })
	if c.Config.Sandbox == "sealed" || mayMeetForks {
		_, err := confine.Sealed(ctx, site.Of(c), confine.Work{}, "", campaign.SeesNothing)
		e.probe("sealed sandbox", "bubblewrap works", err)
	}
	judge := c.Config.Judge()
	if c.Config.Forge.Kind == "" || judge == "" {
		return
	}
	// Where the configuration names another sandbox, `review pr` still works.
	chosen := cmp.Or(c.Config.Roles[judge].Sandbox, c.Config.Sandbox)
	if err := launch.CheckSealed(ctx, c, judge); err != nil && chosen != "" && chosen != "sealed" {
		e.report(launch.Finding{Subject: "sealed judge", Note: true, Detail: "`review serve` and forks would be refused: " + schema.Reasons(err)[0].Message})
	} else {
		e.probe("sealed judge", judge+" can run sealed", err)
	}
}

func (e *exam) forge(ctx context.Context, c *campaign.Campaign) {
	if c.Config.Forge.Kind != "" {
		e.Take(review.Diagnose(ctx, review.Options{Campaign: c}, e.report))
	}
	if builder := c.Config.Forge.Builder; config.BuilderToken(c.Config).Given() {
		notes, err := offer.Check(ctx, c)
		e.probe("builder", builder.Login+" may push", err)
		for _, note := range notes {
			e.report(launch.Finding{Subject: "the builder", Note: true, Detail: note})
		}
	}
	if token := config.SlackToken(c.Config); token.Given() {
		_, err := account.Secret(token)
		e.probe("digest", token.Source()+" is set; Slack is not asked", err)
	}
}

// secretFiles warns where agents or checks can read runagent's own keys and tokens.
func (e *exam) secretFiles(c *campaign.Campaign) {
	files := confine.KeyFiles(site.Of(c))
	unconfined := c.Config.Sandbox == confine.NoSandbox
	for _, role := range c.Config.Roles {
		unconfined = unconfined || role.Sandbox == confine.NoSandbox
	}
	if unconfined && len(files) > 0 {
		e.report(launch.Finding{Subject: "secrets", Note: true, Detail: "whatever runs with `sandbox: none` can read " + strings.Join(files, ", ")})
	}
}

// gitVersion wants the first git that can merge without a working tree.
func gitVersion(ctx context.Context) (string, error) {
	version, err := git.Version(ctx)
	var major, minor int
	if _, _ = fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil || major*1000+minor < 2038 {
		install := "sudo apt-get install git"
		if runtime.GOOS == "darwin" {
			install = "brew install git"
		}
		return "", schema.Refuse(schema.Because(schema.InvalidInput, install, "git 2.38 or later must be on PATH; found %q", version))
	}
	return version, nil
}
