package project

import (
	"bytes"
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/testreport"
)

// Config is the configuration of a new campaign.
type Config struct {
	Repos []Repo
	// Kinds gets one role each, which is named after it and is passed Env.
	Kinds         []string
	Runner, Model string
	Env           []string
	// Command is the program of a runner that has none of its own.
	Command string
	// Servers are lines of comment, which offer the worker the MCP servers of the project.
	Servers []string
	// PromptFiles makes each role name roles/KIND.md, in place of its built-in prompt.
	PromptFiles bool
}

// Repo is one repository of a new campaign.
type Repo struct {
	// Path is from the home repository.
	Name, Path string
	Survey
	// Message and Hooks are the keys under `commit`.
	Message string
	Hooks   bool
	Forge   Forge
}

// Criterion is a standing criterion that runs one project's tests.
type Criterion struct {
	ID, Text, Repo, Run string
	Report              testreport.Format
	// Advice is written as a comment.
	Advice string
}

var unsafeInID = lazy.Regexp(`[^A-Za-z0-9_]+`)

// Criteria returns one criterion for each project with tests. Where there is only one, its id is "tests".
func (c Config) Criteria() (criteria []Criterion) {
	for _, repo := range c.Repos {
		for _, project := range repo.Projects {
			if project.Test == "" {
				continue
			}
			label := project.Dir
			if label == "." {
				label = project.Tool
			}
			if len(c.Repos) > 1 {
				label = repo.Name + " " + label
			}
			id := unsafeInID().ReplaceAllString("tests-"+label, "-")
			id = strings.TrimSuffix(id[:min(len(id), 56)], "-")
			if slices.ContainsFunc(criteria, func(other Criterion) bool { return other.ID == id }) {
				id += "-" + strconv.Itoa(len(criteria)+1)
			}
			criteria = append(criteria, Criterion{
				ID: id, Text: "The " + label + " tests pass.", Repo: repo.Name,
				Run: inFolder(project.Dir, project.Test), Report: project.Report, Advice: project.Advice,
			})
		}
	}
	if len(criteria) == 1 {
		criteria[0].ID = "tests"
		criteria[0].Text = "The tests pass."
	}
	return criteria
}

// Excluding lists the repositories that need globs under `exclude`.
func (c Config) Excluding() []Repo {
	return slices.DeleteFunc(slices.Clone(c.Repos), func(r Repo) bool { return len(r.Exclude) == 0 })
}

//go:embed campaign.yaml.tmpl
var configTemplate string

// YAML returns the text of campaign.yaml.
func (c Config) YAML() []byte {
	var out bytes.Buffer
	functions := template.FuncMap{"scalar": Scalar, "list": flowList, "script": blockScalar}
	if err := template.Must(template.New("").Funcs(functions).Parse(configTemplate)).Execute(&out, c); err != nil {
		panic(fmt.Sprintf("project: the built-in template is broken: %v", err))
	}
	return out.Bytes()
}
