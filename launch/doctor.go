package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Finding is the result of one probe of the machine or the campaign.
type Finding struct {
	Subject string `json:"subject"`
	OK      bool   `json:"ok"`
	Detail  string `json:"detail"`
	// Note marks a finding that is not OK, and yet refuses nothing by itself.
	Note bool `json:"note,omitempty"`
}

// Diagnose proves that each role would start: its prompt, sandbox, program and version, and that
// the CLI itself accepts the model, the role and the grants. It calls no model and records
// nothing. The refusal has the fix for each role that would not.
func Diagnose(ctx context.Context, c *campaign.Campaign, report func(Finding)) error {
	var found schema.Findings
	proved := map[string]bool{} // A CLI takes seconds to start, and roles often differ only in their prompt.
	failed := map[string]string{}
	for _, name := range c.Config.RoleNames() {
		detail, err := diagnoseRole(ctx, c, name, proved)
		if err != nil {
			detail = "would not start"
			_, cause, _ := strings.Cut(err.Error(), "role "+name+": ")
			if like, seen := failed[cause]; seen && cause != "" {
				detail += ", for the same reason as " + like
			} else {
				failed[cause] = name
				found.Take(err)
			}
		}
		report(Finding{Subject: "role " + name, OK: err == nil, Detail: detail})
	}
	return found.Err()
}

// CheckSealed refuses if the role could not run in the sealed sandbox here. It calls no model and
// records nothing.
func CheckSealed(ctx context.Context, c *campaign.Campaign, role string) error {
	judge := config.WithoutServers(c.Config.Roles[role])
	judge.Skills, judge.Subagents = nil, nil
	_, err := resolve(ctx, c, role, judge, roles.ReadDecide, true, nil)
	return err
}

func diagnoseRole(ctx context.Context, c *campaign.Campaign, name string, proved map[string]bool) (string, error) {
	role := c.Config.Roles[name]
	scope, _ := role.Kind.Scope(false)
	sealed := confine.IsSealed(site.Of(c), confine.Work{}, name)
	given, err := resolve(ctx, c, name, role, scope, sealed, nil)
	if err != nil {
		return "", err
	}
	var config effective
	var described struct {
		Version string `json:"cli_version"`
	}
	if err := errors.Join(json.Unmarshal(given.config, &config), json.Unmarshal(config.Agent, &described)); err != nil {
		return "", err
	}
	if key := given.sandbox + string(config.Agent); !proved[key] {
		if err := probe(ctx, c, name, given.prompt, scope, sealed); err != nil {
			return "", setupRefusal(c, name, err)
		}
		proved[key] = true
	}
	detail := agentName(role, described.Version) + ", sandbox " + given.sandbox
	for _, variable := range role.Env {
		if os.Getenv(variable) == "" {
			detail += "; " + variable + " is not set"
		}
	}
	return detail + budgetWarning(c.Config, role), nil
}

// agentName says what a role runs. The version of an ACP agent is its program's, not the protocol's.
func agentName(role campaign.Role, version string) string {
	program := ""
	if role.Runner == "acp" && len(role.Command) > 0 {
		program = filepath.Base(role.Command[0])
	}
	return strings.Join(strings.Fields(fmt.Sprintf("%s %s %s %s", role.Runner, program, version, role.Model)), " ")
}

// budgetWarning is for a role whose runs its own budget or the campaign's could not stop. It is "" for any other.
func budgetWarning(cfg config.Config, role campaign.Role) string {
	if role.BudgetUSD == 0 && cfg.BudgetUSD == 0 {
		return ""
	}
	for model := range cfg.Prices { // Either name may lack the provider.
		if strings.HasSuffix("/"+model, "/"+role.Model) || strings.HasSuffix(role.Model, "/"+model) {
			return ""
		}
	}
	return map[string]string{
		"codex": "; budget_usd does not bind, as Codex states no cost: add the model to `prices`",
		"acp":   "; budget_usd binds only if the agent states a cost: add the model to `prices`",
	}[role.Runner]
}

// probe has the CLI resolve the role as a run would have it, in throwaway folders.
func probe(ctx context.Context, c *campaign.Campaign, name, prompt string, scope roles.Scope, sealed bool) error {
	dir, err := os.MkdirTemp("", "runagent-doctor-")
	if err != nil {
		return err
	}
	defer func() { _ = disk.RemoveAll(dir) }()
	confinement, err := roleSandbox(ctx, c, name, sealed)
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	spec := roleSpec(c, c.Config.Roles[name])
	spec.RolePrompt = prompt
	spec.Policy = sandbox.PolicyOf(confinement)
	spec.Label = c.Home
	spec.MCP = []string{self, "mcp"}
	spec.Dir = filepath.Join(dir, "worktree")
	spec.State = filepath.Join(dir, "state")
	spec.Temp = filepath.Join(dir, "tmp")
	if spec.Read = []string{spec.Dir, c.Home}; scope == roles.Write {
		spec.Write = []string{spec.Dir}
	}
	for _, folder := range []string{spec.Dir, spec.State, spec.Temp} {
		if err := os.Mkdir(folder, 0o700); err != nil {
			return err
		}
	}
	return agent.Resolve(ctx, spec)
}
