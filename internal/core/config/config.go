// Package config reads and checks a campaign's configuration.
package config

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Prepared reports whether a new checkout of the repository gets more than git puts there.
func (r Repo) Prepared() bool { return r.Setup != "" || len(r.Copy) > 0 }

// ClusterSettings say where Temporal is, and where machines find the coordinator. Address is "" if there is no cluster.
type ClusterSettings struct {
	Address    string      `json:"address"`
	Namespace  string      `json:"namespace"`
	TLS        *ClusterTLS `json:"tls"`
	APIKeyEnv  string      `json:"api_key_env"`
	APIKeyFile string      `json:"api_key_file,omitempty"`
	// Listen is the address of drive's endpoint; that of review serve has the next port.
	Listen string `json:"listen"`
	// Host is the name by which machines reach the coordinator, if that is not Listen's.
	Host string `json:"host"`
}

// ClusterTLS names PEM files for the connection to Temporal. Each may be "".
type ClusterTLS struct {
	CAFile   string `json:"ca_file"`
	CertFile string `json:"cert_file"`
	KeyFile  string `json:"key_file"`
}

// Dir is the top of the canonical checkout.
func (r Repo) Dir() string { return r.dir }

// Config is campaign/campaign.yaml, with defaults filled in. `runagent schema campaign`
// describes each key.
type Config struct {
	Version       int                 `json:"version"`
	Repos         map[string]Repo     `json:"repos"`
	Architecture  map[string][]string `json:"architecture"`
	Exclude       map[string][]string `json:"exclude"`
	HandoffMaxAge Duration            `json:"handoff_max_age"`
	CheckTimeout  Duration            `json:"check_timeout"`
	// Criteria are the standing ones, which are copied into each contract as it is read.
	Criteria []Criterion `json:"criteria"`
	// Env is for setup, checks and runs. Each entry is NAME, which passes the user's value on, or NAME=value.
	Env []string `json:"env"`
	// Tests holds globs, by repository, of tests and the test runner's configuration. They replace the defaults.
	Tests map[string][]string `json:"tests"`
	// Protect holds globs, by repository, that no run may change, and ManualApproval those whose change needs a person's approval.
	Protect        map[string][]string `json:"protect"`
	ManualApproval map[string][]string `json:"manual_approval"`
	// Reviewers names roles that must each approve.
	Reviewers []string `json:"reviewers"`
	// RequireChange keeps `runagent drive` from promoting work that changed nothing.
	RequireChange bool `json:"require_change"`
	// Attest has each promotion signed onto the evidence branch of the repositories that it changes.
	Attest bool `json:"attest"`
	// Sandbox is "landlock", "sealed" or "none". Writable and AllowDomains are for runs, checks and
	// setup alike.
	Sandbox      string          `json:"sandbox"`
	Writable     []string        `json:"writable"`
	AllowDomains []string        `json:"allow_domains"`
	Roles        map[string]Role `json:"roles"`
	// BudgetUSD caps all runs together; 0 is no cap.
	BudgetUSD float64 `json:"budget_usd"`
	// Prices, by model, give an estimated cost to runs that state none.
	Prices map[string]Price `json:"prices"`
	// MaxAttempts, ManualPromotion and Notify are for `runagent drive`.
	MaxAttempts     int     `json:"max_attempts"`
	ManualPromotion bool    `json:"manual_promotion"`
	Notify          Program `json:"notify"`
	// AutoClean has `runagent drive` clean each contract that it promotes.
	AutoClean bool `json:"auto_clean"`
	// Merge is "lines" if changes to different lines of one file may land with no new review.
	// "files" and "" mean that they may not.
	Merge string `json:"merge"`
	// Land is "pull-request" if work is offered on the forge. "branch" and "" mean that it lands on branches here.
	Land string `json:"land"`
	// Forge is for `runagent review`.
	Forge Forge `json:"forge"`
	// Watches are for `runagent watch`, and Digest is for `runagent digest`.
	Watches []Watch        `json:"watches"`
	Digest  DigestSettings `json:"digest"`
	// Cluster is for `runagent drive` and `runagent review serve`.
	Cluster ClusterSettings `json:"cluster"`

	// home is the top of the home repository, and file the configuration's own path.
	home, file string
	// branch has the file, if the checkout does not.
	branch string
}

// EditCommand opens the configuration in the user's editor, from any folder.
func (cfg Config) EditCommand() string {
	edit := "${EDITOR:-vi} " + remedy.Command(cmp.Or(cfg.file, "campaign/campaign.yaml"))
	if cfg.branch != "" {
		return remedy.Command("git", "-C", cfg.home, "switch", cfg.branch) + " && " + edit
	}
	return edit
}

// ReadFrom notes that a configuration is that of a branch which is not checked out.
func ReadFrom(cfg *Config, branch string) { cfg.branch = branch }

// Program is a program and its arguments.
type Program []string

// UnmarshalJSON also accepts one line for the shell.
func (p *Program) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*p = Program{"/bin/sh", "-c", ""}
		return json.Unmarshal(data, &(*p)[2])
	}
	return json.Unmarshal(data, (*[]string)(p))
}

// Repo is one repository of the campaign.
type Repo struct {
	Path   string   `json:"path"`
	Branch string   `json:"branch"`
	Setup  string   `json:"setup"`
	Copy   []string `json:"copy"`
	// SetupInputs are globs of all the files that Setup reads. Its result is reused while they are the same.
	SetupInputs []string `json:"setup_inputs"`
	// Teardown runs after the checks, and before a candidate is removed.
	Teardown string `json:"teardown"`
	// SerialChecks lets only one contract's checks run at a time.
	SerialChecks bool           `json:"serial_checks"`
	Commit       CommitSettings `json:"commit"`

	dir string
}

// CommitSettings say how the commit that lands in a repository is made.
type CommitSettings struct {
	// Message is a template with {id}, {goal}, {title} and {summary}; "" is the default.
	Message string `json:"message"`
	// Hooks has the baseline's pre-commit and commit-msg hooks run on the commit.
	Hooks bool `json:"hooks"`
}

// UnmarshalJSON also accepts the short form, a bare path.
func (r *Repo) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &r.Path)
	}
	type long Repo
	return json.Unmarshal(data, (*long)(r))
}

// Role says which agent does a kind of work, and how.
type Role struct {
	Kind     roles.Kind      `json:"kind"`
	Runner   string          `json:"runner"`
	Model    string          `json:"model,omitempty"`
	Prompt   string          `json:"prompt,omitempty"`
	Timeout  Duration        `json:"timeout"`
	Command  []string        `json:"command,omitempty"`
	Env      []string        `json:"env,omitempty"`
	Settings json.RawMessage `json:"settings,omitempty"`
	// Sandbox replaces the campaign's, and Writable and AllowDomains add to it.
	Sandbox      string   `json:"sandbox,omitempty"`
	Writable     []string `json:"writable,omitempty"`
	AllowDomains []string `json:"allow_domains,omitempty"`
	MaxSilence   Duration `json:"max_silence"`
	MaxSteps     int      `json:"max_steps"`
	// BudgetUSD caps one run; 0 is no cap.
	BudgetUSD float64 `json:"budget_usd,omitempty"`
	// Fallback names the role that `runagent drive` starts while this one is parked.
	Fallback string `json:"fallback,omitempty"`
	// MCPServers are the user's own, by name. Reading a configuration adds the variables that they name to Env.
	MCPServers map[string]MCPServer `json:"mcp_servers,omitempty"`
	// Skills and Subagents are folders that hold some, beside those of the baseline.
	Skills    []string `json:"skills,omitempty"`
	Subagents []string `json:"subagents,omitempty"`

	// serverEnv is the part of Env that only MCPServers name.
	serverEnv []string
}

// Price is what a million tokens of a model cost, in US dollars. CachedInput is nil where it is no cheaper than Input.
type Price struct {
	Input       float64  `json:"input"`
	CachedInput *float64 `json:"cached_input,omitempty"`
	Output      float64  `json:"output"`
}

// UnmarshalJSON fills in the default limits.
func (r *Role) UnmarshalJSON(data []byte) error {
	type plain Role
	*r = WithLimits(*r)
	return json.Unmarshal(data, (*plain)(r))
}

// WithLimits gives the default to each limit that is not set.
func WithLimits(r Role) Role {
	r.Timeout = cmp.Or(r.Timeout, Duration(time.Hour))
	r.MaxSilence = cmp.Or(r.MaxSilence, Duration(15*time.Minute))
	r.MaxSteps = cmp.Or(r.MaxSteps, 1000)
	return r
}

// Path resolves a path from the configuration: absolute, beneath ~, or from the home repository.
func Path(cfg Config, path string) string {
	if path = disk.ExpandHome(path); filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(cfg.home, path)
}

// Unknown words a name that is not among the known ones.
func Unknown(what, name string, known []string) string {
	if near := schema.Nearest(name, known); near != "" {
		return fmt.Sprintf("unknown %s %q: did you mean %q?", what, name, near)
	}
	if len(known) == 0 || len(known) > 12 {
		return fmt.Sprintf("unknown %s %q", what, name)
	}
	return fmt.Sprintf("unknown %s %q: use one of %s", what, name, strings.Join(known, ", "))
}

// RepoNames lists the repositories, sorted.
func (cfg Config) RepoNames() []string { return slices.Sorted(maps.Keys(cfg.Repos)) }

// RoleNames lists the roles, sorted.
func (cfg Config) RoleNames() []string { return slices.Sorted(maps.Keys(cfg.Roles)) }

// RoleOf names a role of the first of the kinds that has one, preferring the role that is named
// after its kind. It returns "" if there is none.
func RoleOf(cfg Config, kinds ...roles.Kind) string {
	for _, kind := range kinds {
		for _, name := range append([]string{string(kind)}, cfg.RoleNames()...) {
			if cfg.Roles[name].Kind == kind {
				return name
			}
		}
	}
	return ""
}

// HomeRepo is the name under which the home repository is listed, or "".
func HomeRepo(cfg Config) string {
	for name, repo := range cfg.Repos {
		if repo.dir == cfg.home {
			return name
		}
	}
	return ""
}

// Criterion is a condition of the work. Without Run, the reviewer alone judges it.
type Criterion struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	Repo string `json:"repo,omitempty"`
	Run  string `json:"run,omitempty"`
	// Report is "go", "cargo" or "junit" if the command's tests count by name against the baseline's.
	Report string `json:"report,omitempty"`
	// FailsBefore says that the command must fail on the baseline's source with the work's tests.
	FailsBefore bool `json:"fails_before,omitempty"`
}
