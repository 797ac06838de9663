package config

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/schema"
)

// Part is as much of a configuration as one job needs, where there is no campaign: on another
// machine, or for a lone judge. It may have no repository, or no role.
type Part struct {
	Version      int                 `json:"version"`
	Repos        map[string]PartRepo `json:"repos,omitempty"`
	CheckTimeout Duration            `json:"check_timeout,omitzero"`
	Env          []string            `json:"env,omitempty"`
	Sandbox      string              `json:"sandbox,omitempty"`
	Writable     []string            `json:"writable,omitempty"`
	AllowDomains []string            `json:"allow_domains,omitempty"`
	Roles        map[string]Role     `json:"roles,omitempty"`
	Prices       map[string]Price    `json:"prices,omitempty"`
	Forge        Forge               `json:"forge,omitzero"`
}

// PartRepo is a repository of a [Part]. It has no `setup_inputs`: a machine keeps no result of `setup`.
type PartRepo struct {
	Path     string   `json:"path"`
	Setup    string   `json:"setup,omitempty"`
	Copy     []string `json:"copy,omitempty"`
	Teardown string   `json:"teardown,omitempty"`
}

// Portable returns, as JSON, the [Part] that another machine needs for a role's run in some
// repositories or, with role "", for their checks. A `writable` path from the home repository
// means nothing elsewhere, and is left out, as are the folders of skills and subagents, whose files are sent.
func Portable(cfg Config, repos []string, role string) (json.RawMessage, error) {
	anywhere := func(paths []string) []string {
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") })
	}
	part := Part{
		Version: 1, Repos: map[string]PartRepo{}, CheckTimeout: cfg.CheckTimeout, Sandbox: cfg.Sandbox, Env: cfg.Env,
		Writable: anywhere(cfg.Writable), AllowDomains: cfg.AllowDomains,
	}
	for _, name := range repos {
		repo := cfg.Repos[name]
		part.Repos[name] = PartRepo{Setup: repo.Setup, Copy: repo.Copy, Teardown: repo.Teardown}
	}
	if settings, ok := cfg.Roles[role]; ok {
		settings.Writable = anywhere(settings.Writable)
		settings.Env, settings.Skills, settings.Subagents = ownEnv(settings), nil, nil
		settings.Fallback = "" // Choosing a role is the coordinator's job.
		part.Roles, part.Prices = map[string]Role{role: settings}, cfg.Prices
	}
	return json.Marshal(part)
}

// ParsePart is [Parse] for a part.
func ParsePart(home string, part Part) (Config, *schema.Document, error) {
	c := &reader{Config: defaults(home)}
	data, err := json.Marshal(part)
	if err != nil {
		return c.Config, nil, fmt.Errorf("write the configuration down: %w", err)
	}
	if c.document, err = schema.ReadPart("campaign", data, &c.Config); err == nil {
		err = c.check()
	}
	return c.Config, c.document, err
}
