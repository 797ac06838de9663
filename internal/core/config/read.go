package config

import (
	"cmp"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/glob"
	"github.com/runagent/runagent/internal/message"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

var fileNames = []string{"campaign.yaml", "campaign.yml", "campaign.json"}

// IsFileName reports whether a file of this name in campaign/ is read as the configuration.
func IsFileName(name string) bool { return slices.Contains(fileNames, strings.ToLower(name)) }

// File returns the configuration file of a home repository, or "" if it has none.
func File(home string) string { return cmp.Or(Files(home)...) }

// Files lists the configuration files of a home repository. A sound campaign has one.
func Files(home string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Join(home, "campaign"))
	for _, name := range fileNames {
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), name) {
				paths = append(paths, filepath.Join(home, "campaign", entry.Name()))
			}
		}
	}
	return paths
}

// reader checks a configuration that is being read.
type reader struct {
	Config   Config
	document *schema.Document
}

func (c *reader) invalid(at []string, format string, args ...any) schema.Reason {
	return c.document.Invalid(at, format, args...)
}

// defaults is the configuration of a home repository before any key is read.
func defaults(home string) Config {
	cfg := Config{Version: 1, HandoffMaxAge: Duration(24 * time.Hour), CheckTimeout: Duration(30 * time.Minute), MaxAttempts: 3, home: home}
	cfg.Digest.Every = Duration(24 * time.Hour)
	return cfg
}

// Parse reads and checks the configuration of a home repository. name is its file, from there, or ""
// for a text that is in no file. The document knows the line of each key.
func Parse(home, name string, text io.Reader) (Config, *schema.Document, error) {
	c := &reader{Config: defaults(home)}
	if name != "" {
		c.Config.file = filepath.Join(home, name)
	}
	var err error
	if c.document, err = schema.Read("campaign", name, text, &c.Config); err == nil {
		err = c.check()
	}
	return c.Config, c.document, err
}

// check refuses what the schema cannot, and resolves the repositories' paths.
func (c *reader) check() error {
	return schema.Refuse(slices.Concat(
		c.checkDurations(),
		c.resolveRepos(),
		c.checkForge(),
		c.checkSecrets(),
		c.checkLand(),
		c.checkEnv(),
		c.checkServers(),
		c.checkFallbacks(),
		CheckCriteria(c.Config, c.document, c.Config.Criteria),
		CheckReviewers(c.Config, c.document, c.Config.Reviewers),
		CheckGlobs(c.Config, c.document, "tests", c.Config.Tests),
		CheckGlobs(c.Config, c.document, "protect", c.Config.Protect),
		CheckGlobs(c.Config, c.document, "manual_approval", c.Config.ManualApproval),
		CheckGlobs(c.Config, c.document, "architecture", c.Config.Architecture),
		CheckGlobs(c.Config, c.document, "exclude", c.Config.Exclude),
	)...)
}

func (c *reader) checkDurations() (reasons []schema.Reason) {
	check := func(d Duration, at ...string) {
		if d <= 0 {
			reasons = append(reasons, c.invalid(at, "%s must be more than zero and less than 290 years: write one such as 30m, or leave it out", strings.Join(at, ".")))
		}
	}
	check(c.Config.HandoffMaxAge, "handoff_max_age")
	check(c.Config.CheckTimeout, "check_timeout")
	check(c.Config.Digest.Every, "digest", "every")
	for _, name := range c.Config.RoleNames() {
		check(c.Config.Roles[name].Timeout, "roles", name, "timeout")
		check(c.Config.Roles[name].MaxSilence, "roles", name, "max_silence")
	}
	return reasons
}

func (c *reader) checkEnv() (reasons []schema.Reason) {
	seen := map[string]bool{}
	for i, entry := range c.Config.Env {
		name, _, _ := strings.Cut(entry, "=")
		at := []string{"env", strconv.Itoa(i)}
		switch {
		case seen[name]:
			reasons = append(reasons, c.invalid(at, "%s is in env twice: keep one", name))
		case name == "TMPDIR" || strings.HasPrefix(name, "RUNAGENT_"):
			reasons = append(reasons, c.invalid(at, "runagent sets %s itself: take it out of env", name))
		case slices.Contains(c.Config.Secrets(), name):
			reasons = append(reasons, c.invalid(at, "%s would let an agent act as the approver: take it out of env", name))
		}
		seen[name] = true
	}
	return reasons
}

func (c *reader) resolveRepos() (reasons []schema.Reason) {
	names := map[string]string{}
	for _, name := range c.Config.RepoNames() {
		repo := c.Config.Repos[name]
		at := []string{"repos", name}
		dir, err := filepath.EvalSymlinks(Path(c.Config, repo.Path))
		if err != nil {
			reasons = append(reasons, c.invalid(at, "there is no repository at %s: give its path from %s", Path(c.Config, repo.Path), c.Config.home))
			continue
		}
		if other, taken := names[dir]; taken {
			reasons = append(reasons, c.invalid(at, "%q and %q are the same repository: keep one", other, name))
		}
		for i, path := range repo.Copy {
			if !filepath.IsLocal(path) {
				reasons = append(reasons, c.invalid(append(at, "copy", strconv.Itoa(i)), "%q is not a path inside the repository", path))
			}
		}
		for i, written := range repo.SetupInputs {
			if err := glob.Check(written); err != nil {
				reasons = append(reasons, c.invalid([]string{"repos", name, "setup_inputs", strconv.Itoa(i)}, "%v", err))
			}
		}
		if err := message.Check(repo.Commit.Message); err != nil {
			reasons = append(reasons, c.invalid(append(at, "commit", "message"), "%v", err))
		}
		names[dir] = name
		repo.dir = dir
		c.Config.Repos[name] = repo
	}
	return reasons
}

// CheckGlobs refuses the malformed globs and unknown repositories under one key of doc.
func CheckGlobs(cfg Config, doc *schema.Document, key string, byRepo map[string][]string) (reasons []schema.Reason) {
	for _, repo := range slices.Sorted(maps.Keys(byRepo)) {
		if _, ok := cfg.Repos[repo]; !ok {
			reasons = append(reasons, doc.Invalid([]string{key, repo}, "%s", Unknown("repository", repo, cfg.RepoNames())))
		}
		for i, written := range byRepo[repo] {
			if err := glob.Check(written); err != nil {
				reasons = append(reasons, doc.Invalid([]string{key, repo, strconv.Itoa(i)}, "%v", err))
			}
		}
	}
	return reasons
}

// CheckReviewers refuses those of doc's `reviewers` that are unknown, or give no verdicts.
func CheckReviewers(cfg Config, doc *schema.Document, reviewers []string) (reasons []schema.Reason) {
	for i, name := range reviewers {
		at := []string{"reviewers", strconv.Itoa(i)}
		if role, known := cfg.Roles[name]; !known {
			reasons = append(reasons, doc.Invalid(at, "%s", Unknown("role", name, cfg.RoleNames())))
		} else if !role.Kind.May(roles.Judge) {
			reasons = append(reasons, doc.Invalid(at, "%s is a %s, which gives no verdicts: name a reviewer or an architect", name, role.Kind))
		}
	}
	return reasons
}

// CheckCriteria refuses criteria with one id, in a repository that the campaign lacks, or with a key that needs a command.
func CheckCriteria(cfg Config, doc *schema.Document, criteria []Criterion) (reasons []schema.Reason) {
	seen := map[string]bool{}
	for i, criterion := range criteria {
		at := []string{"criteria", strconv.Itoa(i)}
		if seen[criterion.ID] {
			reasons = append(reasons, doc.Invalid(append(at, "id"), "two criteria are named %q: rename one", criterion.ID))
		}
		seen[criterion.ID] = true
		if criterion.Run == "" && (criterion.Report != "" || criterion.FailsBefore) {
			reasons = append(reasons, doc.Invalid(at, "criterion %s has `report` or `fails_before`, but no command: add `run`", criterion.ID))
		}
		if _, ok := cfg.Repos[criterion.Repo]; !ok && criterion.Repo != "" {
			reasons = append(reasons, doc.Invalid(append(at, "repo"), "%s", Unknown("repository", criterion.Repo, cfg.RepoNames())))
		}
	}
	return reasons
}
