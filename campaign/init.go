package campaign

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/project"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/samples"
	"github.com/runagent/runagent/schema"
)

// InitOptions shape the configuration of a new campaign. All are optional.
type InitOptions struct {
	// Repos are further repositories: paths from the home repository, by name.
	Repos         map[string]string
	Runner, Model string
	// Env names the variables that every role is passed.
	Env []string
}

// Created says what [Init] did. Its files are relative to the home repository.
type Created struct {
	Written []string `json:"written"`
	Kept    []string `json:"kept"`
	Notes   []string `json:"notes"`
	// Next submits the example contract.
	Next string `json:"next"`
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// Init writes a configuration and an example contract into the home repository. The configuration has
// the setup, tests and commit conventions that it recognises in each repository's HEAD. In an
// existing campaign it restores a missing roles/KIND.md that a role names. It overwrites nothing,
// and writes nothing if the result would be refused.
func Init(ctx context.Context, home string, o InitOptions) (*Created, error) {
	if at, ok := site.Locate(home); ok && at.Contract != "" {
		home = at.Home // Never a second campaign inside a candidate.
	} else if ok && at.Home != home && lists(at.Home, home) {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status",
			"this repository is part of the campaign in %s, which a second one here would hide: "+
				"use that, or remove it from `repos` there", at.Home))
	}
	created := &Created{Written: []string{}, Kept: []string{}, Notes: []string{}}
	c := campaignAt(site.New(home))
	if err := c.site.Store.CheckPresent(); err != nil {
		return nil, c.site.Corrupt(err)
	}
	if from := c.site.Committed(ctx); from != nil {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status",
			"this repository has a campaign already, on the branch %s: every command reads it from there", from.Branch))
	}
	configFile := cmp.Or(config.File(home), filepath.Join(home, "campaign", "campaign.yaml"))
	text, err := os.ReadFile(configFile)
	if os.IsNotExist(err) {
		text, err = c.newConfig(ctx, o, created)
	} else if err == nil {
		err = c.tryConfig(ctx, "campaign/"+filepath.Base(configFile), text)
		if o.Runner != "" || o.Model != "" || len(o.Repos)+len(o.Env) > 0 {
			created.Notes = append(created.Notes,
				"The flags were not applied, as "+configFile+" exists: edit it, or remove it and run this again.")
		}
	}
	if err != nil {
		return nil, err
	}
	example := filepath.Join(c.Dir(), "contracts", "example.yaml")
	files := c.defaultPromptFiles()
	files[configFile] = text
	files[example] = samples.Contract(cmp.Or(c.HomeRepo(), c.Config.RepoNames()[0]))
	if err := created.writeMissing(home, files); err != nil {
		return nil, err
	}
	if _, err := sandbox.Available(); err != nil && c.Config.Sandbox != confine.NoSandbox {
		created.Notes = append(created.Notes, offerNoSandbox(err, configFile))
	}
	if here, err := os.Getwd(); err == nil {
		example, _ = filepath.Rel(here, example)
	}
	created.Next = Command("runagent", "contract", "submit", example)
	advice := "`runagent doctor` checks that every role would start."
	if len(c.Config.Criteria) > 0 {
		advice = "`runagent doctor --checks` checks that every role would start, and that the tests pass and notice broken code."
	}
	created.Notes = append(created.Notes, advice+" For a contract of your own writing, edit "+example+" and submit it with `runagent contract submit`.")
	if err := c.site.Store.Prepare(); err != nil {
		return nil, err
	}
	return created, c.announce(ctx)
}

// tryConfig makes text the campaign's configuration, and checks its repositories. name is "" for
// a text that is not written yet, and so has no lines to point at.
func (c *Campaign) tryConfig(ctx context.Context, name string, text []byte) error {
	err := c.site.ParseConfig(name, bytes.NewReader(text))
	if err == nil {
		err = c.CheckRepos(ctx)
	}
	if refusal, ok := errors.AsType[schema.Refusal](err); ok && name == "" {
		return aboutOptions(refusal)
	}
	return err
}

// defaultPromptFiles returns, by path, the built-in prompt for each roles/KIND.md that a role names.
func (c *Campaign) defaultPromptFiles() map[string][]byte {
	files := map[string][]byte{}
	for _, role := range c.Config.Roles {
		for _, kind := range roles.Kinds() {
			if name := filepath.Join("roles", string(kind)+".md"); filepath.Clean(role.Prompt) == name {
				files[filepath.Join(c.Dir(), name)] = []byte(roles.DefaultPrompt(kind))
			}
		}
	}
	return files
}

// writeMissing writes those of the files, which are by absolute path, that do not exist.
func (created *Created) writeMissing(home string, files map[string][]byte) error {
	for _, path := range slices.Sorted(maps.Keys(files)) {
		name := strings.TrimPrefix(path, home+"/")
		if _, err := os.Lstat(path); err == nil {
			created.Kept = append(created.Kept, name)
		} else if err := disk.WriteFile(path, files[path]); err != nil {
			return err
		} else {
			created.Written = append(created.Written, name)
		}
	}
	return nil
}

// offerNoSandbox leaves the choice to the user, because the configuration travels to other machines.
func offerNoSandbox(cause error, configFile string) string {
	return "There is no sandbox here: " + cause.Error() + ". Launches and checks are refused until you let them run " +
		"with all your own rights, by putting the line `sandbox: none` in " + configFile + "."
}

// lists reports whether the campaign in home has dir among its repositories.
func lists(home, dir string) bool {
	c, err := Open(home)
	return err == nil && slices.ContainsFunc(slices.Collect(maps.Values(c.Config.Repos)), func(r Repo) bool { return r.Dir() == dir })
}

// roleKey is a key that one flag sets in every role.
var roleKey = regexp.MustCompile(`^roles\.\w+\.(runner|model|env)`)

// aboutOptions leads from a configuration that was never written to the flags that shaped it.
func aboutOptions(refusal schema.Refusal) error {
	var found schema.Refusal
	for _, reason := range refusal {
		if reason.Remedy == remedy.KindEdit {
			reason = remedy.Run("runagent init --help").For(reason)
			reason.Message = roleKey.ReplaceAllString(reason.Message, "--$1")
			if strings.HasPrefix(reason.Message, "--runner cannot be") {
				reason.Message += ", gemini, qwen, copilot" // The flag takes these, though a role's key does not.
			}
		}
		if !slices.ContainsFunc(found, func(r schema.Reason) bool { return r.Message == reason.Message }) {
			found = append(found, reason)
		}
	}
	return found
}

// newConfig returns the text of a first configuration, which c then has.
func (c *Campaign) newConfig(ctx context.Context, o InitOptions, created *Created) ([]byte, error) {
	config := startingRoles(o, created)
	config.Repos = startingRepos(c.Home, o.Repos)
	// The repositories are looked into only once they are known to be repositories.
	if err := c.tryConfig(ctx, "", config.YAML()); err != nil {
		return nil, err
	}
	for i := range config.Repos {
		repo := &config.Repos[i]
		if err := repo.Inspect(ctx, c.Config.Repos[repo.Name].Dir()); err != nil {
			return nil, err
		}
		created.Notes = append(created.Notes, repo.Report()...)
	}
	created.Notes = append(created.Notes, config.Report()...)
	if config.Servers = offeredServers(ctx, c.Home); config.Servers != nil {
		created.Notes = append(created.Notes, "The worker can have the MCP servers of .mcp.json: uncomment them in campaign/campaign.yaml.")
	}
	text := config.YAML()
	return text, c.tryConfig(ctx, "", text)
}

// startingRepos lists the given repositories and the home repository, by name.
func startingRepos(home string, given map[string]string) (repos []project.Repo) {
	paths := map[string]string{}
	maps.Copy(paths, given)
	if !slices.ContainsFunc(slices.Collect(maps.Values(paths)), func(path string) bool { return filepath.Clean(path) == "." }) {
		name := strings.Trim(unsafeInName.ReplaceAllString(filepath.Base(home), "-"), "-_")
		if name == "" || len(name) > 64 || paths[name] != "" {
			name = "home"
		}
		paths[name] = "."
	}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		repos = append(repos, project.Repo{Name: name, Path: paths[name]})
	}
	return repos
}

// startingRoles returns a configuration with a role of each kind, and notes what it chose for them.
func startingRoles(o InitOptions, created *Created) project.Config {
	cli, found := agent.Find()
	if o.Runner != "" {
		cli = agent.Survey(o.Runner)
	} else if !found {
		cli = agent.Survey("opencode")
		created.Notes = append(created.Notes, "No agent CLI is on PATH: install one before the first launch.")
	}
	o.Runner, o.Model = cli.Runner, cmp.Or(o.Model, cli.Model)
	note := "The roles use " + strings.TrimSpace(cmp.Or(cli.Command, o.Runner)+" "+o.Model)
	if len(o.Env) == 0 && cli.Credential != "" {
		o.Env = cli.Env
		note += ", with " + cli.Credential
	} else if len(o.Env) == 0 && cli.Command != "" {
		o.Env = cli.Env
		note += ", with the key that you export in " + cli.Env[0]
	}
	note += ": check that in campaign/campaign.yaml"
	if len(o.Env) == 0 && o.Runner != "command" && cli.Credential == "" {
		note += ", and log in to the CLI or name your API key's variable under `env`"
	}
	created.Notes = append(created.Notes, note+".")
	config := project.Config{Runner: o.Runner, Command: cli.Command, Model: o.Model, Env: o.Env}
	for _, kind := range roles.Kinds() {
		config.Kinds = append(config.Kinds, string(kind))
	}
	return config
}
