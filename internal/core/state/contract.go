package state

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/roles"
)

// Contract is a bounded piece of work. `runagent schema contract` describes each key.
type Contract struct {
	Version   int                 `json:"version"`
	ID        string              `json:"id"`
	Title     string              `json:"title,omitempty"`
	Goal      string              `json:"goal"`
	Write     map[string][]string `json:"write"`
	DependsOn []string            `json:"depends_on,omitempty"`
	Inputs    []string            `json:"inputs,omitempty"`
	Criteria  []config.Criterion  `json:"criteria"`
	Roles     Cast                `json:"roles,omitzero"`
	// BudgetUSD caps the contract's runs together; 0 is no cap.
	BudgetUSD float64 `json:"budget_usd,omitempty"`
	// EditsTests is the lead's word that old tests may change or go.
	EditsTests bool `json:"edits_tests,omitempty"`
	// Protect, ManualApproval and Reviewers add to the campaign's.
	Protect        map[string][]string `json:"protect,omitempty"`
	ManualApproval map[string][]string `json:"manual_approval,omitempty"`
	Reviewers      []string            `json:"reviewers,omitempty"`
}

// Cast names the roles that a contract wants in place of the usual ones.
type Cast struct {
	Worker   string `json:"worker,omitempty"`
	Reviewer string `json:"reviewer,omitempty"`
	Resolver string `json:"resolver,omitempty"`
}

var idSyntax = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// ValidID reports whether id can name a contract.
func ValidID(id string) bool { return len(id) <= 64 && idSyntax.MatchString(id) }

// DigestOf names the contract's content, whatever the layout of the file that it came from.
func DigestOf(k Contract) string {
	data, _ := json.Marshal(k) // Strings, lists and maps of them cannot fail.
	return evidence.Digest(data)
}

// Commands returns the criteria that runagent can run.
func (k Contract) Commands() []config.Criterion {
	return slices.DeleteFunc(slices.Clone(k.Criteria), func(c config.Criterion) bool { return c.Run == "" })
}

// StartRepo is where runs start, and criteria that name no repository: the first repository,
// by name, that the contract may write, or else the first of all.
func (k Contract) StartRepo(all []string) string {
	for _, name := range slices.Sorted(maps.Keys(k.Write)) {
		if len(k.Write[name]) > 0 {
			return name
		}
	}
	return all[0]
}

// Writes reports whether a kind of role has write scope.
func Writes(k roles.Kind) bool {
	scope, may := k.Scope(false)
	return may && scope == roles.Write
}

// WithoutSetupFiles returns a worktree's manifest less the files that `copy` and `setup` made, which
// are nobody's work and never land. One counts as work once it is changed, if it is in the write scope.
func (k Contract) WithoutSetupFiles(repo string, m, made evidence.Manifest) evidence.Manifest {
	if len(made) == 0 {
		return m
	}
	return slices.DeleteFunc(slices.Clone(m), func(e evidence.Entry) bool {
		state := made.State(e.Path)
		return state != "" && (state == e.State() || !evidence.Match(k.Write[repo], e.Path))
	})
}

// WritesAny reports whether a contract may write any of these repositories.
func WritesAny(k Contract, repos []string) bool {
	return slices.ContainsFunc(repos, func(repo string) bool { return len(k.Write[repo]) > 0 })
}

// Uses reports whether a contract may write a repository, or has a criterion there.
func Uses(k Contract, repo string) bool {
	return len(k.Write[repo]) > 0 || slices.ContainsFunc(k.Criteria, func(c config.Criterion) bool { return c.Repo == repo })
}
