package campaign

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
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
	Criteria  []Criterion         `json:"criteria"`
	Roles     Cast                `json:"roles,omitzero"`
	// BudgetUSD caps the contract's runs together; 0 is no cap.
	BudgetUSD float64 `json:"budget_usd,omitempty"`
}

// Cast names the roles that a contract wants in place of the usual ones.
type Cast struct {
	Worker   string `json:"worker,omitempty"`
	Reviewer string `json:"reviewer,omitempty"`
	Resolver string `json:"resolver,omitempty"`
}

// Criterion is a condition of the work. Without Run, the reviewer alone judges it.
type Criterion struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	Repo string `json:"repo,omitempty"`
	Run  string `json:"run,omitempty"`
}

var idSyntax = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

func validID(id string) bool { return len(id) <= 64 && idSyntax.MatchString(id) }

// digest names the contract's content, whatever the layout of the file that it came from.
func (k Contract) digest() string {
	data, _ := json.Marshal(k) // Strings, lists and maps of them cannot fail.
	return evidence.Digest(data)
}

// Commands returns the criteria that runagent can run.
func (k Contract) Commands() []Criterion {
	return slices.DeleteFunc(slices.Clone(k.Criteria), func(c Criterion) bool { return c.Run == "" })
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

// ReadContract reads a contract, checks it against the campaign, and adds the standing criteria
// whose ids it does not have. It writes nothing. The name is used in messages.
func (c *Campaign) ReadContract(ctx context.Context, name string, r io.Reader) (Contract, error) {
	k := Contract{Version: 1}
	doc, err := schema.Read("contract", name, r, &k)
	if err != nil {
		return k, err
	}
	var found schema.Findings
	found.Take(c.CheckRepos(ctx))
	found.Add(c.Config.checkGlobs(doc, "write", k.Write)...)
	found.Add(c.checkCriteria(doc, k.Criteria)...)
	for _, standing := range c.Config.Criteria {
		if !slices.ContainsFunc(k.Criteria, func(own Criterion) bool { return own.ID == standing.ID }) {
			k.Criteria = append(k.Criteria, standing)
		}
	}
	if len(k.Criteria) == 0 {
		found.Add(doc.Invalid([]string{"criteria"}, "the contract has no criteria, and the campaign no standing ones: add `criteria` to either, each with an id and a text"))
	}
	found.Add(c.checkCast(doc, k.Roles)...)
	for i, input := range k.Inputs {
		at := []string{"inputs", strconv.Itoa(i)}
		if strings.HasPrefix(input, "~/") {
			found.Add(doc.Invalid(at, "the input %q must lie in the home repository: give its path from %s", input, c.Home))
		}
		for _, forbidden := range schema.Reasons(evidence.CheckArtifactPath(c.Home, input)) {
			reason := doc.Invalid(at, "%s", forbidden.Message).About(forbidden.Paths...)
			reason.Code = forbidden.Code
			found.Add(reason)
		}
	}
	found.Take(c.checkDependencies(doc, k))
	return k, found.Err()
}

// CheckInputs refuses unless a contract's inputs could be pinned now. It writes nothing.
func (c *Campaign) CheckInputs(ctx context.Context, k Contract) error {
	_, err := c.readInputs(ctx, k)
	return err
}

func (c *Campaign) checkCriteria(doc *schema.Document, criteria []Criterion) (reasons []schema.Reason) {
	seen := map[string]bool{}
	for i, criterion := range criteria {
		at := []string{"criteria", strconv.Itoa(i)}
		if seen[criterion.ID] {
			reasons = append(reasons, doc.Invalid(append(at, "id"), "two criteria are named %q: rename one", criterion.ID))
		}
		seen[criterion.ID] = true
		if _, ok := c.Config.Repos[criterion.Repo]; !ok && criterion.Repo != "" {
			reasons = append(reasons, doc.Invalid(append(at, "repo"), "%s", unknown("repository", criterion.Repo, c.Config.RepoNames())))
		}
	}
	return reasons
}

func (c *Campaign) checkCast(doc *schema.Document, cast Cast) (reasons []schema.Reason) {
	check := func(key, name string, able func(roles.Kind) bool) {
		if role, ok := c.Config.Roles[name]; name != "" && !ok {
			reasons = append(reasons, doc.Invalid([]string{"roles", key}, "%s", unknown("role", name, c.Config.RoleNames())))
		} else if ok && !able(role.Kind) {
			reasons = append(reasons, doc.Invalid([]string{"roles", key}, "%s is a %s, which cannot act as the %s: name another role", name, role.Kind, key))
		}
	}
	check("worker", cast.Worker, writes)
	check("reviewer", cast.Reviewer, func(k roles.Kind) bool { return k.May(roles.Judge) })
	check("resolver", cast.Resolver, func(k roles.Kind) bool { return k.May(roles.Resolve) })
	return reasons
}

func writes(k roles.Kind) bool {
	scope, may := k.Scope(false)
	return may && scope == roles.Write
}

// checkDependencies wants each dependency submitted first. So only an amendment can close a
// cycle, and only then is the graph walked.
func (c *Campaign) checkDependencies(doc *schema.Document, k Contract) error {
	var found schema.Findings
	amending := c.exists(k.ID)
	for i, id := range k.DependsOn {
		at := []string{"depends_on", strconv.Itoa(i)}
		switch {
		case id != k.ID && !c.exists(id):
			known, err := c.Contracts()
			found.Take(err)
			reason := doc.Invalid(at, "%s (submit a dependency first, or in the same command)", unknown("contract", id, known))
			reason.Next = "runagent status"
			found.Add(reason)
		case id == k.ID || amending:
			cycle, err := c.route(id, k.ID, map[string]bool{})
			found.Take(err)
			if cycle != nil {
				found.Add(doc.Invalid(at, "dependency cycle %s -> %s: remove one of these dependencies", k.ID, strings.Join(cycle, " -> ")))
			}
		}
	}
	return found.Err()
}

// route returns a chain of dependencies from one contract to another, or nil.
func (c *Campaign) route(from, to string, seen map[string]bool) ([]string, error) {
	if from == to {
		return []string{to}, nil
	}
	if seen[from] {
		return nil, nil
	}
	seen[from] = true
	s, err := c.State(from)
	if err != nil {
		return nil, err
	}
	for _, next := range s.Contract.DependsOn {
		if rest, err := c.route(next, to, seen); err != nil || rest != nil {
			return append([]string{from}, rest...), err
		}
	}
	return nil, nil
}

var errUnchanged = errors.New("nothing to record")
