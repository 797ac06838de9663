package campaign

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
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
	// Tools are the run's skills and subagents, in a form that only runagent reads.
	Tools string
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
	// OnTests comes before OnResult if the criterion left a report. Only runagent reads those bytes.
	OnTests func(report []byte) error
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

// Terms returns those for a role's run or, with role "", for checks.
func (c *Campaign) Terms(s *State, role string) (Terms, error) {
	home := c.HomeRepo()
	if _, listed := s.Baselines[home]; !listed {
		home = "_home"
	}
	part, err := config.Portable(c.Config, s.RepoNames(), role)
	return Terms{Config: part, Home: home, Contract: s.Contract, Inputs: s.Inputs, Pull: s.Pull}, err
}

// StandIn returns what stands for the campaign and the contract on another machine: enough to
// confine, set up and run, and with no ledger. folder is the contract's own, and checkouts holds a
// folder for each repository, and _home unless the home repository is among them.
func (t Terms) StandIn(folder, checkouts string) (*Campaign, *State, error) {
	var part config.Part
	if err := json.Unmarshal(t.Config, &part); err != nil {
		return nil, nil, fmt.Errorf("read the terms of the job: %w", err)
	}
	part.Forge = Forge{} // A machine never acts on one.
	for name, repo := range part.Repos {
		repo.Path = filepath.Join(checkouts, name)
		part.Repos[name] = repo
	}
	c, err := standalone(filepath.Join(checkouts, t.Home), part)
	s := &State{ID: t.Contract.ID, Contract: t.Contract, Inputs: t.Inputs, Pull: t.Pull}
	return c, state.InFolder(s, folder), err
}

// AsideDir is where a run's result is kept if it came too late to count.
func (c *Campaign) AsideDir(run string) string { return c.site.Runtime("aside", run) }
