package campaign

import (
	"context"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// ReadContract reads a contract, checks it against the campaign, and adds the standing criteria
// whose ids it does not have, and the campaign's `reviewers`, `manual_approval` and `protect`.
// It writes nothing. The name is used in messages.
func (c *Campaign) ReadContract(ctx context.Context, name string, r io.Reader) (Contract, error) {
	contract := Contract{Version: 1}
	doc, err := schema.Read("contract", name, r, &contract)
	if err != nil {
		return contract, err
	}
	var found schema.Findings
	found.Take(c.CheckRepos(ctx))
	found.Add(config.CheckGlobs(c.Config, doc, "write", contract.Write)...)
	found.Add(config.CheckGlobs(c.Config, doc, "protect", contract.Protect)...)
	found.Add(config.CheckGlobs(c.Config, doc, "manual_approval", contract.ManualApproval)...)
	found.Add(config.CheckCriteria(c.Config, doc, contract.Criteria)...)
	for _, standing := range c.Config.Criteria {
		if !slices.ContainsFunc(contract.Criteria, func(own Criterion) bool { return own.ID == standing.ID }) {
			contract.Criteria = append(contract.Criteria, standing)
		}
	}
	if len(contract.Criteria) == 0 {
		found.Add(doc.Invalid([]string{"criteria"}, "the contract has no criteria, and the campaign no standing ones: "+
			"add `criteria` to either, each with an id and a text"))
	}
	found.Add(c.checkCast(doc, contract.Roles)...)
	found.Add(c.checkReviewers(doc, contract)...)
	for i, input := range contract.Inputs {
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
	found.Take(c.checkDependencies(ctx, doc, contract))
	return state.WithCampaignGuards(c.Config, contract), found.Err()
}

// CheckInputs refuses unless a contract's inputs could be pinned now. It writes nothing.
func (c *Campaign) CheckInputs(ctx context.Context, contract Contract) error {
	_, err := candidate.ReadInputs(ctx, c.site, contract)
	return err
}

func (c *Campaign) checkCast(doc *schema.Document, cast Cast) (reasons []schema.Reason) {
	check := func(key, name string, able func(roles.Kind) bool) {
		at := []string{"roles", key}
		if role, ok := c.Config.Roles[name]; name != "" && !ok {
			reasons = append(reasons, doc.Invalid(at, "%s", config.Unknown("role", name, c.Config.RoleNames())))
		} else if ok && !able(role.Kind) {
			reasons = append(reasons, doc.Invalid(at,
				"%s is a %s, which cannot act as the %s: name another role", name, role.Kind, key))
		}
	}
	check("worker", cast.Worker, state.Writes)
	check("reviewer", cast.Reviewer, func(kind roles.Kind) bool { return kind.May(roles.Judge) })
	check("resolver", cast.Resolver, func(kind roles.Kind) bool { return kind.May(roles.Resolve) })
	return reasons
}

// checkReviewers refuses a required reviewer whose approval could never count.
func (c *Campaign) checkReviewers(doc *schema.Document, contract Contract) []schema.Reason {
	reasons := config.CheckReviewers(c.Config, doc, contract.Reviewers)
	planned := &State{Contract: contract}
	state.SetRequirement(planned, c.Config)
	worker := planned.Worker(c.Config)
	if len(contract.Write) == 0 || !slices.Contains(state.Required(planned).Reviewers, worker) {
		return reasons
	}
	at := []string{"roles", "worker"}
	if i := slices.Index(contract.Reviewers, worker); i >= 0 {
		at = []string{"reviewers", strconv.Itoa(i)}
	}
	return append(reasons, doc.Invalid(at, "%s is the contract's worker and a required reviewer, and nobody approves their own work: "+
		"name another role in `roles.worker`, or other `reviewers`", worker))
}

// checkDependencies wants each dependency submitted first. So only an amendment can close a
// cycle, and only then is the graph walked.
func (c *Campaign) checkDependencies(ctx context.Context, doc *schema.Document, contract Contract) error {
	var found schema.Findings
	amending := c.site.Exists(contract.ID)
	for i, id := range contract.DependsOn {
		at := []string{"depends_on", strconv.Itoa(i)}
		switch {
		case id != contract.ID && !c.site.Exists(id):
			known, err := c.Contracts()
			found.Take(err)
			reason := doc.Invalid(at, "%s (submit a dependency first, or in the same command)",
				config.Unknown("contract", id, known))
			if landed := site.LandedElsewhere(ctx, c.site, id); landed != "" {
				reason = doc.Invalid(at, "%s %s. Only this clone's contracts can be waited for: "+
					"pull that work, and take %s out of depends_on", id, landed, id)
			}
			reason = remedy.Run("runagent status").For(reason)
			found.Add(reason)
		case id == contract.ID || amending:
			cycle, err := c.route(id, contract.ID, map[string]bool{})
			found.Take(err)
			if cycle != nil {
				found.Add(doc.Invalid(at, "dependency cycle %s -> %s: remove one of these dependencies",
					contract.ID, strings.Join(cycle, " -> ")))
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
