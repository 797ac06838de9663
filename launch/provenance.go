package launch

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// provenance is what a role gets on every run, read from the canonical checkout.
type provenance struct {
	prompt string
	// files are those that the prompt was read from, relative to the home repository.
	files  []string
	config []byte
	// sandbox names the confinement.
	sandbox string
	// terms are the part of the configuration that another machine is sent.
	terms []byte
	tools agent.Tools
	// packed are the skills and subagents, as another machine is sent them.
	packed string
}

// effective is the stored form of a run's configuration.
type effective struct {
	Version      int               `json:"version"`
	Kind         roles.Kind        `json:"kind"`
	Scope        roles.Scope       `json:"scope"`
	Timeout      campaign.Duration `json:"timeout"`
	MaxSilence   campaign.Duration `json:"max_silence"`
	MaxSteps     int               `json:"max_steps"`
	BudgetUSD    float64           `json:"budget_usd,omitempty"`
	Sandbox      string            `json:"sandbox"`
	Writable     []string          `json:"writable,omitempty"`
	AllowDomains []string          `json:"allow_domains,omitempty"`
	Env          []string          `json:"env,omitempty"`
	Agent        json.RawMessage   `json:"agent"`
}

// roleSpec is the part of an agent's spec that does not depend on the contract.
func roleSpec(c *campaign.Campaign, role campaign.Role) agent.Spec {
	command := slices.Clone(role.Command)
	if len(command) > 0 && strings.Contains(command[0], "/") {
		command[0] = c.Path(command[0]) // Never a program that the candidate supplies.
	}
	prices := map[string]agent.Price{}
	for model, price := range c.Config.Prices {
		prices[model] = agent.Price(price)
	}
	return agent.Spec{
		Runner: role.Runner, Command: command, Model: role.Model, Settings: role.Settings, PassEnv: role.Env, BudgetUSD: role.BudgetUSD, Prices: prices,
	}
}

// masked names the variables whose values no prompt, log or record of the role may hold.
func masked(c *campaign.Campaign, role campaign.Role) []string {
	return slices.Concat(role.Env, sandbox.PassedNames(c.Config.Env))
}

// sealed reports whether the run is for the sealed sandbox.
func (l *launcher) sealed(c *campaign.Campaign) bool {
	return l.mode.traits().sealed || confine.IsSealed(site.Of(c), confine.On(site.Of(c), l.s), l.Role)
}

// roleSandbox is the part of a run's sandbox that does not depend on the contract.
func roleSandbox(ctx context.Context, c *campaign.Campaign, name string, sealed bool) (campaign.Confinement, error) {
	if sealed {
		return confine.Sealed(ctx, site.Of(c), confine.Work{}, name, campaign.SeesNothing)
	}
	return confine.Sandbox(ctx, site.Of(c), confine.Work{}, name)
}

// resolve reads what a role gets. Of a run on another machine, only the prompt and what is sent are known here.
func (l *launcher) resolve(ctx context.Context, c *campaign.Campaign) (provenance, error) {
	if err := l.findBaselines(ctx); err != nil {
		return provenance{}, err
	}
	if !l.remote() {
		return resolve(ctx, c, l.Role, l.equipped(c), l.start.Scope, l.sealed(c), l.baselines)
	}
	p, err := resolvePrompt(c, l.Role)
	if err == nil {
		p.terms, err = config.Portable(c.Config, nil, l.Role)
	}
	if err == nil {
		p.tools, err = readTools(ctx, c, l.Role, l.equipped(c), l.baselines)
	}
	if err == nil {
		p.packed, err = p.tools.Pack()
	}
	p.sandbox = l.given.sandbox
	p.config = l.given.config
	return p, err
}

func resolve(
	ctx context.Context, c *campaign.Campaign, name string, role campaign.Role, scope roles.Scope, sealed bool, from []baseline,
) (p provenance, err error) {
	if _, err := c.Role(name); err != nil {
		return p, err
	}
	var found schema.Findings
	p, err = resolvePrompt(c, name)
	found.Take(err)
	p.tools, err = readTools(ctx, c, name, role, from)
	found.Take(err)
	p.sandbox, p.config, err = resolveConfig(ctx, c, name, role, scope, sealed, p.tools)
	found.Take(err)
	return p, found.Err()
}

func resolvePrompt(c *campaign.Campaign, name string) (p provenance, err error) {
	role, err := c.Role(name)
	if err != nil {
		return p, err
	}
	ctx := context.Background() // Reading a few small files is not worth interrupting.
	if err := site.Of(c).ExportPrograms(ctx, role); err != nil {
		return p, err
	}
	p.prompt, p.files, err = site.Of(c).Prompt(ctx, name, role)
	p.prompt = agent.Redact(masked(c, role), p.prompt)
	return p, err
}

// resolveConfig returns the name of the confinement, and the effective configuration, on this machine.
func resolveConfig(
	ctx context.Context, c *campaign.Campaign, name string, role campaign.Role, scope roles.Scope, sealed bool, tools agent.Tools,
) (_ string, text []byte, err error) {
	var found schema.Findings
	confinement, err := roleSandbox(ctx, c, name, sealed)
	found.Take(err)
	spec := roleSpec(c, role)
	spec.MCP = []string{"runagent", "mcp"}
	spec.Policy, spec.AllowDomains, spec.Tools = sandbox.PolicyOf(confinement), confinement.AllowDomains, tools
	if !sealed {
		spec.PassEnv = masked(c, role)
	}
	if scope == roles.Write {
		spec.Write = []string{c.Home}
	}
	described, err := agent.Describe(ctx, spec)
	found.Take(setupRefusal(c, name, err))
	if err == nil && len(role.Subagents) > 0 { // Those of the baseline are only left out.
		if why := agent.WhyNoSubagents(spec); why != "" {
			found.Add(c.Invalid([]string{"roles", name, "subagents"}, "role %s: %s, or remove `subagents`", name, why))
		}
	}
	if err := found.Err(); err != nil {
		return "", nil, err
	}
	text, err = json.MarshalIndent(effective{
		Version: 1, Kind: role.Kind, Scope: scope, Timeout: role.Timeout, MaxSilence: role.MaxSilence, MaxSteps: role.MaxSteps,
		BudgetUSD: role.BudgetUSD, Sandbox: confinement.Name, Writable: slices.Concat(c.Config.Writable, role.Writable),
		AllowDomains: confinement.AllowDomains, Env: c.Config.Env, Agent: described,
	}, "", "  ")
	return confinement.Name, text, err
}

// setupRefusal points a runner's complaint at the role's line. Other errors pass through.
func setupRefusal(c *campaign.Campaign, role string, err error) error {
	setup, ok := errors.AsType[*agent.SetupError](err)
	if !ok {
		return err
	}
	fix := setup.Fix
	if setup.InRole {
		fix = c.Config.EditCommand()
	}
	return schema.Refuse(remedy.Run(fix).For(c.Invalid([]string{"roles", role}, "role %s: %s", role, setup.Problem)))
}

// drift reads the role again from disk, and refuses if it is no longer what the agent got.
func (l *launcher) drift(ctx context.Context) []schema.Reason {
	if l.differences(ctx) == nil {
		return nil
	}
	site.Of(l.c).AwaitCheckout() // A switch of branches may have been under way.
	return l.differences(ctx)
}

func (l *launcher) differences(ctx context.Context) []schema.Reason {
	configFile := "campaign/" + filepath.Base(cmp.Or(campaign.ConfigFile(l.c.Home), "campaign.yaml"))
	var now provenance
	c, err := l.c.Reopen()
	if err == nil {
		now, err = l.resolve(ctx, c)
	}
	changed := func(what string, files ...string) schema.Reason {
		return schema.Because(schema.ConfigChanged, l.again(), "the %s of role %s changed during the run", what, l.Role).About(files...)
	}
	if err != nil {
		reason := changed("prompt or configuration", append([]string{configFile}, l.given.files...)...)
		reason.Message += ", and can no longer be read: " + schema.Reasons(err)[0].Message
		return []schema.Reason{reason}
	}
	var reasons []schema.Reason
	if now.prompt != l.given.prompt {
		reasons = append(reasons, changed("prompt", l.given.files...))
	}
	same := func(given, now []byte) bool {
		return site.Of(l.c).AsCheckedOut(l.c.Config.Roles[l.Role], given) == site.Of(c).AsCheckedOut(c.Config.Roles[l.Role], now)
	}
	if !same(l.given.config, now.config) || !same(l.given.terms, now.terms) || l.given.packed != now.packed {
		reasons = append(reasons, changed("configuration", configFile))
	}
	return reasons
}
