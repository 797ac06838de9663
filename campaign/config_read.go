package campaign

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/glob"
	"github.com/runagent/runagent/internal/message"
	"github.com/runagent/runagent/schema"
)

// ConfigFile returns the configuration file of a home repository, or "" if it has none.
func ConfigFile(home string) string { return cmp.Or(configFiles(home)...) }

func configFiles(home string) (paths []string) {
	entries, _ := os.ReadDir(filepath.Join(home, "campaign"))
	for _, name := range []string{"campaign.yaml", "campaign.yml", "campaign.json"} {
		for _, entry := range entries {
			if strings.EqualFold(entry.Name(), name) {
				paths = append(paths, filepath.Join(home, "campaign", entry.Name()))
			}
		}
	}
	return paths
}

func (c *Campaign) readConfig() error {
	paths := configFiles(c.Home)
	if len(paths) == 0 {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent --help",
			"the campaign is no longer in %s: run this command where it is now; `runagent init` there lets its other repositories find it again", c.Home))
	}
	if len(paths) > 1 {
		return schema.Refuse(schema.Because(schema.InvalidInput, Command("mv", "-n", paths[1], paths[1]+".unused"),
			"the campaign has more than one configuration: keep one").About(paths...))
	}
	path := paths[0]
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return schema.Refuse(schema.Because(schema.InvalidInput, Command("ls", "-l", path),
			"cannot read the configuration: %v; correct its permissions, or the link if it is one", err).About(path))
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	err = c.parseConfig("campaign/"+filepath.Base(path), file)
	c.Config.file = path
	return err
}

func (c *Campaign) parseConfig(name string, file io.Reader) (err error) {
	c.Config = Config{HandoffMaxAge: Duration(24 * time.Hour), CheckTimeout: Duration(30 * time.Minute), MaxAttempts: 3}
	c.Config.Digest.Every = Duration(24 * time.Hour)
	if c.document, err = schema.Read("campaign", name, file, &c.Config); err != nil {
		return err
	}
	return schema.Refuse(slices.Concat(
		c.checkDurations(),
		c.resolveRepos(),
		c.checkForge(),
		c.checkEnv(),
		c.checkCriteria(c.document, c.Config.Criteria),
		c.Config.checkGlobs(c.document, "tests", c.Config.Tests),
		c.Config.checkGlobs(c.document, "architecture", c.Config.Architecture),
		c.Config.checkGlobs(c.document, "exclude", c.Config.Exclude),
	)...)
}

func (c *Campaign) checkDurations() (reasons []schema.Reason) {
	check := func(d Duration, at ...string) {
		if d <= 0 {
			reasons = append(reasons, c.Invalid(at, "%s must be more than zero and less than 290 years: write one such as 30m, or leave it out", strings.Join(at, ".")))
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

func (c *Campaign) checkEnv() (reasons []schema.Reason) {
	seen := map[string]bool{}
	for i, entry := range c.Config.Env {
		name, _, _ := strings.Cut(entry, "=")
		at := []string{"env", strconv.Itoa(i)}
		switch {
		case seen[name]:
			reasons = append(reasons, c.Invalid(at, "%s is in env twice: keep one", name))
		case name == "TMPDIR" || strings.HasPrefix(name, "RUNAGENT_"):
			reasons = append(reasons, c.Invalid(at, "runagent sets %s itself: take it out of env", name))
		case slices.Contains(c.Config.Secrets(), name):
			reasons = append(reasons, c.Invalid(at, "%s would let an agent act as the gate: take it out of env", name))
		}
		seen[name] = true
	}
	return reasons
}

func (c *Campaign) resolveRepos() (reasons []schema.Reason) {
	names := map[string]string{}
	for _, name := range c.Config.RepoNames() {
		repo, at := c.Config.Repos[name], []string{"repos", name}
		dir, err := filepath.EvalSymlinks(c.Path(repo.Path))
		if err != nil {
			reasons = append(reasons, c.Invalid(at, "there is no repository at %s: give its path from %s", c.Path(repo.Path), c.Home))
			continue
		}
		if other, taken := names[dir]; taken {
			reasons = append(reasons, c.Invalid(at, "%q and %q are the same repository: keep one", other, name))
		}
		for i, path := range repo.Copy {
			if !filepath.IsLocal(path) {
				reasons = append(reasons, c.Invalid(append(at, "copy", strconv.Itoa(i)), "%q is not a path inside the repository", path))
			}
		}
		if err := message.Check(repo.Commit.Message); err != nil {
			reasons = append(reasons, c.Invalid(append(at, "commit", "message"), "%v", err))
		}
		names[dir], repo.dir = name, dir
		c.Config.Repos[name] = repo
	}
	return reasons
}

func (cfg Config) checkGlobs(doc *schema.Document, key string, byRepo map[string][]string) (reasons []schema.Reason) {
	for _, repo := range slices.Sorted(maps.Keys(byRepo)) {
		if _, ok := cfg.Repos[repo]; !ok {
			reasons = append(reasons, doc.Invalid([]string{key, repo}, "%s", unknown("repository", repo, cfg.RepoNames())))
		}
		for i, written := range byRepo[repo] {
			if err := glob.Check(written); err != nil {
				reasons = append(reasons, doc.Invalid([]string{key, repo, strconv.Itoa(i)}, "%v", err))
			}
		}
	}
	return reasons
}
