package campaign

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/roles"
)

// Cluster does a campaign's runs and checks on other machines. It decides nothing: what comes back
// is judged as if it had been done here.
type Cluster interface {
	// Place waits until a machine has verified a job's files and is ready for it.
	Place(ctx context.Context, job Job) (Seat, error)
}

// Job is a run or, with no Role, a contract's checks.
type Job struct {
	Campaign *Campaign
	State    *State
	// Source is what it is about, unless it is the judging of the files in Change.
	Source *Snapshot
	Change string
	Role   string
	Scope  roles.Scope
	Sealed bool
}

// Seat is one machine's one attempt at a job.
type Seat interface {
	Host() Host
	// Translate rewrites the paths in a text as that machine has them.
	Translate(text string) string
	// Work lets the machine begin. The source is brought up to date here before each call, and at
	// the end. If the machine is lost, it refuses as [schema.Abandoned]. Once it has returned,
	// nothing more of the attempt reaches link or the source.
	Work(ctx context.Context, task Task, link Link) (Report, error)
	// Leave gives the seat up. It may be called again.
	Leave()
}

// Host is a machine that is ready for a job.
type Host struct {
	Job     string `json:"job"`
	Machine string `json:"machine"`
	// Sandbox and Config are what a run gets there.
	Sandbox string `json:"sandbox"`
	Config  []byte `json:"config"`
}

// Task is a reserved run, as its machine needs it. For checks it is empty.
type Task struct {
	Run        RunStart `json:"run"`
	RolePrompt string   `json:"role_prompt"`
	Briefing   string   `json:"briefing"`
	// Writes names the repositories that it may write.
	Writes []string `json:"writes"`
}

// Link ties a run or a check to its launcher, on this machine or another.
type Link struct {
	Log io.Writer
	// OnEvent, OnOutput and Call are for a run.
	OnEvent  func(Event)
	OnOutput func()
	Call     func(ctx context.Context, request []byte) []byte
	// OnResult follows each criterion's log.
	OnResult func(Evidence) error
}

// Terms are all that another machine is told of a campaign and a contract.
type Terms struct {
	// Config is the part of the configuration that the job needs. Only [Terms.StandIn] reads it.
	Config json.RawMessage `json:"config"`
	// Home names the home repository's folder among a stand-in's checkouts: as the repository, or
	// _home if the contract does not span it.
	Home     string          `json:"home"`
	Contract Contract        `json:"contract"`
	Inputs   []evidence.File `json:"inputs"`
	Pull     *Pull           `json:"pull"`
}

type termsConfig struct {
	Version      int                  `json:"version"`
	Repos        map[string]termsRepo `json:"repos"`
	CheckTimeout Duration             `json:"check_timeout"`
	Env          []string             `json:"env,omitempty"`
	Sandbox      string               `json:"sandbox,omitempty"`
	Writable     []string             `json:"writable,omitempty"`
	AllowDomains []string             `json:"allow_domains,omitempty"`
	Roles        map[string]Role      `json:"roles"`
}

type termsRepo struct {
	Path     string   `json:"path"`
	Setup    string   `json:"setup,omitempty"`
	Copy     []string `json:"copy,omitempty"`
	Teardown string   `json:"teardown,omitempty"`
}

// Terms returns those for a role's run or, with role "", for checks. A `writable` path from the
// home repository means nothing elsewhere, and is left out.
func (c *Campaign) Terms(s *State, role string) (Terms, error) {
	portable := func(paths []string) []string {
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") })
	}
	cfg := c.Config
	part := termsConfig{
		Version: 1, Repos: map[string]termsRepo{}, CheckTimeout: cfg.CheckTimeout, Sandbox: cfg.Sandbox, Env: cfg.Env,
		Writable: portable(cfg.Writable), AllowDomains: cfg.AllowDomains, Roles: map[string]Role{},
	}
	for name := range s.Baselines {
		part.Repos[name] = termsRepo{Setup: cfg.Repos[name].Setup, Copy: cfg.Repos[name].Copy, Teardown: cfg.Repos[name].Teardown}
	}
	if r, ok := cfg.Roles[role]; ok {
		r.Writable = portable(r.Writable)
		part.Roles[role] = r
	}
	home := c.HomeRepo()
	if _, listed := part.Repos[home]; !listed {
		home = "_home"
	}
	config, err := json.Marshal(part)
	return Terms{Config: config, Home: home, Contract: s.Contract, Inputs: s.Inputs, Pull: s.Pull}, err
}

// StandIn returns what stands for the campaign and the contract on another machine: enough to
// confine, set up and run, and with no ledger. folder is the contract's own, and checkouts holds a
// folder for each repository, and _home unless the home repository is among them.
func (t Terms) StandIn(folder, checkouts string) (*Campaign, *State, error) {
	var cfg termsConfig
	if err := json.Unmarshal(t.Config, &cfg); err != nil {
		return nil, nil, err
	}
	for name, repo := range cfg.Repos {
		repo.Path = filepath.Join(checkouts, name)
		cfg.Repos[name] = repo
	}
	c := campaignAt(site.New(filepath.Join(checkouts, t.Home)))
	if err := os.MkdirAll(c.Home, 0o700); err != nil {
		return nil, nil, err
	}
	// The schema wants at least one of each.
	bare := len(cfg.Repos) == 0
	if bare {
		cfg.Repos = map[string]termsRepo{"none": {Path: "."}}
	}
	if len(cfg.Roles) == 0 {
		cfg.Roles = map[string]Role{"none": config.WithLimits(Role{Kind: roles.Pilot, Runner: "claude"})}
	}
	text, err := json.Marshal(cfg)
	if err == nil {
		err = c.site.ParseConfig("", bytes.NewReader(text))
	}
	if c.site.Standalone = true; bare {
		c.Config.Repos = nil
	}
	s := &State{ID: t.Contract.ID, Contract: t.Contract, Inputs: t.Inputs, Pull: t.Pull}
	return c, state.InFolder(s, folder), err
}

// AsideDir is where a run's result is kept if it came too late to count.
func (c *Campaign) AsideDir(run string) string { return c.site.Runtime("aside", run) }
