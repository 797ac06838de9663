// Package samples holds example campaigns and contracts, and the starting files
// of a new campaign.
package samples

import (
	"embed"
	"maps"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/project"
	"github.com/runagent/runagent/roles"
)

// FS holds two examples: single, with one repository, and paired, with two. Each
// has a campaign folder and a contracts folder.
//
//go:embed single paired
var FS embed.FS

//go:embed contract.yaml.tmpl
var contractTemplate string

// Config returns a campaign.yaml for repos, which are paths by name. It has one role for each
// kind, with its prompt in roles/KIND.md. An empty model is left out. Roles of the runner
// "command" run a program called agent. Every role is passed env.
func Config(repos map[string]string, runner, model string, env ...string) []byte {
	config := project.Config{Runner: runner, Model: model, Env: env, PromptFiles: true}
	for _, name := range slices.Sorted(maps.Keys(repos)) {
		config.Repos = append(config.Repos, project.Repo{Name: name, Path: repos[name]})
	}
	for _, kind := range roles.Kinds() {
		config.Kinds = append(config.Kinds, string(kind))
	}
	return config.YAML()
}

// Contract returns a commented example of a contract, in YAML, on the named repository.
func Contract(repo string) []byte {
	return []byte(strings.ReplaceAll(contractTemplate, "REPO", project.Scalar(repo)))
}
