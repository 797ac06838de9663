package campaign

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/disk"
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
	Next    string   `json:"next"`
}

// defaultModels holds a starting model for each agent CLI.
var defaultModels = map[string]string{"opencode": "openai/gpt-6-astra", "claude": "claude-sonnet-4-6", "codex": "gpt-6-astra"}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

// Init writes a configuration, a prompt for each kind of role, an example contract and, for editors,
// the schemas that those files name into the home repository. It overwrites nothing, and writes
// nothing if the result would be refused.
func Init(ctx context.Context, home string, o InitOptions) (*Created, error) {
	if at, ok := locate(home); ok && at.Contract != "" {
		home = at.Home // Never a second campaign inside a candidate.
	} else if ok && ConfigFile(home) == "" && lists(at.Home, home) {
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status",
			"this repository is part of the campaign in %s, which a second one here would hide: use that, or remove it from `repos` there", at.Home))
	}
	created := &Created{Written: []string{}, Kept: []string{}, Notes: []string{}}
	configFile := cmp.Or(ConfigFile(home), filepath.Join(home, "campaign", "campaign.yaml"))
	config, err := os.ReadFile(configFile)
	if os.IsNotExist(err) {
		config, err = newConfig(home, o, created), nil
	} else if o.Runner != "" || o.Model != "" || len(o.Repos)+len(o.Env) > 0 {
		created.Notes = append(created.Notes, "The flags were not applied, as "+configFile+" exists: edit it, or remove it and run this again.")
	}
	if err != nil {
		return nil, err
	}
	c := newCampaign(home)
	name := "" // A configuration that is not written yet has no lines to point at.
	if ConfigFile(home) != "" {
		name = "campaign/" + filepath.Base(configFile)
	}
	if err = c.parseConfig(name, bytes.NewReader(config)); err == nil {
		err = c.CheckRepos(ctx)
	}
	if refusal, ok := errors.AsType[schema.Refusal](err); ok && name == "" {
		return nil, aboutOptions(refusal)
	} else if err != nil {
		return nil, err
	}
	example := filepath.Join(c.Dir(), "contracts", "example.yaml")
	files := map[string][]byte{configFile: config, example: samples.Contract(cmp.Or(c.HomeRepo(), c.Config.RepoNames()[0]))}
	for _, kind := range roles.Kinds() {
		files[filepath.Join(c.Dir(), "roles", string(kind)+".md")] = []byte(roles.DefaultPrompt(kind))
	}
	for _, name := range []string{"campaign", "contract"} {
		if files[filepath.Join(c.Dir(), "schemas", name+".schema.json")], err = schema.JSON(name); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(files)) {
		name := strings.TrimPrefix(path, home+"/")
		if _, err := os.Lstat(path); err == nil {
			created.Kept = append(created.Kept, name)
		} else if err := disk.WriteFile(path, files[path]); err != nil {
			return nil, err
		} else {
			created.Written = append(created.Written, name)
		}
	}
	if _, err := sandbox.Available(); err != nil && c.Config.Sandbox != noSandbox {
		created.Notes = append(created.Notes, offerNoSandbox(err, configFile))
	}
	if here, err := os.Getwd(); err == nil {
		example, _ = filepath.Rel(here, example)
	}
	created.Next = Command("runagent", "contract", "submit", example)
	created.Notes = append(created.Notes, "`runagent doctor` checks that every role would start. Describe the first piece of work in "+example+".")
	if err := c.prepare(); err != nil {
		return nil, err
	}
	return created, c.announce(ctx)
}

// offerNoSandbox leaves the choice to the user, because the configuration travels to other machines.
func offerNoSandbox(cause error, configFile string) string {
	return "There is no sandbox here: " + cause.Error() + ". Launches and checks are refused until you let them run " +
		"with all your own rights, by putting the line `sandbox: none` in " + configFile + "."
}

// lists reports whether the campaign in home has dir among its repositories.
func lists(home, dir string) bool {
	c, err := Open(home)
	return err == nil && slices.ContainsFunc(slices.Collect(maps.Values(c.Config.Repos)), func(r Repo) bool { return r.dir == dir })
}

// roleKey is a key that one flag sets in every role.
var roleKey = regexp.MustCompile(`^roles\.\w+\.(runner|model|env)`)

// aboutOptions leads from a configuration that was never written to the flags that shaped it.
func aboutOptions(refusal schema.Refusal) error {
	var found schema.Refusal
	for _, reason := range refusal {
		if reason.Next == "runagent schema campaign" {
			reason.Next, reason.Message = "runagent init --help", roleKey.ReplaceAllString(reason.Message, "--$1")
		}
		if !slices.ContainsFunc(found, func(r schema.Reason) bool { return r.Message == reason.Message }) {
			found = append(found, reason)
		}
	}
	return found
}

func newConfig(home string, o InitOptions, created *Created) []byte {
	repos := map[string]string{}
	maps.Copy(repos, o.Repos)
	if !slices.ContainsFunc(slices.Collect(maps.Values(repos)), func(path string) bool { return filepath.Clean(path) == "." }) {
		name := strings.Trim(unsafeInName.ReplaceAllString(filepath.Base(home), "-"), "-_")
		if name == "" || len(name) > 64 || repos[name] != "" {
			name = "home"
		}
		repos[name] = "."
	}
	for _, cli := range slices.Backward(slices.Sorted(maps.Keys(defaultModels))) {
		if _, err := exec.LookPath(cli); err == nil && o.Runner == "" {
			o.Runner = cli
		}
	}
	if o.Runner == "" {
		o.Runner = "opencode"
		created.Notes = append(created.Notes, "No agent CLI is on PATH: install one before the first launch.")
	}
	o.Model = cmp.Or(o.Model, defaultModels[o.Runner])
	note := "The roles use " + strings.TrimSpace(o.Runner+" "+o.Model) + ": check that in campaign/campaign.yaml"
	if len(o.Env) == 0 {
		note += ", and log in to the CLI or name your API key's variable under `env`"
	}
	created.Notes = append(created.Notes, note+".")
	return samples.Config(repos, o.Runner, o.Model, o.Env...)
}
