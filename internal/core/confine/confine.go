// Package confine decides what a run, a check or a setup may read, write and reach.
package confine

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/keys"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/socket"
	"github.com/runagent/runagent/schema"
)

// The words for no confinement and for the sealed sandbox, in the configuration and in records.
const (
	NoSandbox     = "none"
	sealedSandbox = "sealed"
)

// Confinement is the sandbox of a run, a check or a setup.
type Confinement struct {
	// Name is for the record: "none", "sealed", or Landlock and its version, as in "landlock-11".
	Name string
	// Env points toolchains at the caches that it opens, and has the NAME=value entries of `env`.
	Env []string
	// AllowDomains are the hosts that a sealed command may reach.
	AllowDomains []string
	// The policy is nil for none. It lets nothing be written but caches and `writable`.
	holder
}

type holder = sandbox.Holder

// Writing returns a confinement that also lets these paths be written.
func (in Confinement) Writing(paths ...string) Confinement {
	if held := sandbox.PolicyOf(in); held != nil {
		policy := *held
		policy.Write = slices.Concat(policy.Write, paths)
		in.holder = sandbox.Hold(&policy)
	}
	return in
}

// Work is what a confined command works on. The zero value is no contract.
type Work struct {
	Contract string
	// Folder holds the candidate and the scratch checkout. "" is the campaign's own.
	Folder string
	// Repos are the candidate's, or nil before there is one.
	Repos []string
	// Inputs are as the contract names them.
	Inputs []string
	// Fork says that the code is a stranger's.
	Fork bool
	// Blind keeps the records from it, as they tell of the other tries at the same request.
	Blind bool
}

// On returns the work of a contract.
func On(c *site.Site, s *state.State) Work {
	folder, _ := c.Folder(s) // Confining meets the same fault.
	request, _ := state.RequestOf(s)
	return Work{
		Contract: s.ID, Folder: folder, Repos: s.RepoNames(), Inputs: s.Contract.Inputs,
		Fork: s.Fork(), Blind: len(request.Rivals) > 0,
	}
}

// Sandbox returns the sandbox for a role's run, or with role "" for a check. It refuses where the
// kernel has none, unless the configuration says `sandbox: none`, and it refuses a `writable`
// entry inside what the sandbox protects. On a fork's contract it is always the sealed one. It makes no files.
func Sandbox(ctx context.Context, c *site.Site, work Work, role string) (Confinement, error) {
	if role == "" {
		return WithCaches(ctx, c, work, role, CheckCaches)
	}
	return WithCaches(ctx, c, work, role, RunCaches)
}

// WithCaches is [Sandbox] with the given set of build caches.
func WithCaches(ctx context.Context, c *site.Site, work Work, role, caches string) (Confinement, error) {
	if IsSealed(c, work, role) {
		return sealedWithCaches(ctx, c, work, role, caches, SeesCandidate)
	}
	if cmp.Or(c.Config.Roles[role].Sandbox, c.Config.Sandbox) == NoSandbox {
		return Confinement{Name: NoSandbox, Env: withOwnEnv(c, nil, nil)}, nil
	}
	name, err := sandbox.Available()
	if err != nil {
		return Confinement{}, cannotConfine(c, role, err)
	}
	folder, policy, err := bounds(ctx, c, work, role)
	if err != nil {
		return Confinement{}, err
	}
	var passed []string
	if role == "" || work.Contract != "" || role != c.Config.Judge() { // Otherwise it may be a judge's run.
		passed = sandbox.PassedNames(c.Config.Env)
	}
	policy.ReadOnly = append(policy.ReadOnly, namedCredentials(slices.Concat(passed, c.Config.Roles[role].Env))...)
	set := cacheSet(folder, caches)
	env := slices.Concat(openCaches(policy, set), credentialVariables(policy), withheld(c))
	if caches == CheckCaches {
		_, err = hideSource(ctx, c, work, folder, policy)
	} else if role != "" {
		env = append(env, lfsVariables(ctx, c, set)...)
	}
	env = append(env, borrowForGo(c, policy, set)...)
	policy.Create = slices.Clone(policy.Write)
	return Confinement{Name: name, holder: sandbox.Hold(policy), Env: withOwnEnv(c, env, passed)}, err
}

// withOwnEnv adds the NAME=value entries of `env` to runagent's variables. They replace those of
// the same name, as do the names that are passed.
func withOwnEnv(c *site.Site, env, passed []string) []string {
	set := slices.DeleteFunc(slices.Clone(c.Config.Env), func(entry string) bool { return !strings.Contains(entry, "=") })
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := sandbox.Getenv(set, name)
		return replaced || slices.Contains(passed, name)
	})
	return append(env, set...)
}

// bounds returns the work's folder, and a policy that protects the campaign and opens `writable`.
func bounds(ctx context.Context, c *site.Site, work Work, role string) (folder string, policy *sandbox.Policy, err error) {
	if folder = work.Folder; folder == "" {
		if folder, err = c.OwnFolder(); err != nil {
			return "", nil, fmt.Errorf("find the campaign's folder: %w", err)
		}
	}
	if policy, err = protect(ctx, c, folder); err != nil {
		return "", nil, err
	}
	if work.Blind {
		policy.Hidden = append(policy.Hidden, c.Runtime("ledger"), c.Runtime("logs"), c.Runtime("objects"))
	}
	policy.Write, err = writable(c, policy, role)
	return folder, policy, err
}

func cannotConfine(c *site.Site, role string, cause error) error {
	at := []string{"sandbox"}
	if c.Config.Roles[role].Sandbox != "" {
		at = []string{"roles", role, "sandbox"}
	}
	return c.Refuse(at, "there is no sandbox here: %v. To let agents and checks run with all your own rights, put the line `sandbox: none` in the configuration", cause)
}

// protect lists what no command may write or read. Of all that runagent keeps outside the
// repositories, only the folder of the contract at hand can be read, less its agents' sessions.
func protect(ctx context.Context, c *site.Site, folder string) (*sandbox.Policy, error) {
	keyDir, err := keys.Dir()
	if err != nil {
		return nil, fmt.Errorf("find the signing key, to hide it: %w", err)
	}
	stateDir, err := site.StateDir()
	if err != nil {
		return nil, fmt.Errorf("find the other candidates, to hide them: %w", err)
	}
	policy := &sandbox.Policy{
		ReadOnly: []string{c.Home, c.Dir(), c.Store.Dir, folder},
		Hidden:   append(credentials(), keyDir, socket.Root(), stateDir, filepath.Dir(folder), filepath.Join(folder, "roles")),
	}
	policy.Hidden = append(policy.Hidden, KeyFiles(c)...)
	for _, name := range c.Config.RepoNames() {
		checkout, err := c.Checkout(ctx, name)
		if err != nil {
			return nil, err
		}
		policy.ReadOnly = append(policy.ReadOnly, checkout.Dir, checkout.CommonDir)
	}
	return policy, nil
}

// KeyFiles are the files that hold runagent's own keys and tokens. No run can read them.
func KeyFiles(c *site.Site) []string {
	files := slices.Clone(c.SecretFiles)
	for _, secret := range config.AllSecrets(*c.Config) {
		if filepath.IsAbs(secret.File) {
			files = append(files, secret.File)
		}
	}
	for _, key := range []string{c.Config.Forge.App.KeyFile, cmp.Or(c.Config.Cluster.TLS, &config.ClusterTLS{}).KeyFile} {
		if key != "" {
			files = append(files, config.Path(*c.Config, key))
		}
	}
	// A setting that git cannot read signs nothing, and signing says so.
	if file, _ := keys.SSHFile(context.Background(), c.Home); file != "" {
		files = append(files, filepath.Clean(strings.TrimSuffix(file, ".pub")))
	}
	return files
}

// writable resolves the `writable` entries of the campaign and of the role.
func writable(c *site.Site, policy *sandbox.Policy, role string) (paths []string, err error) {
	var reasons []schema.Reason
	add := func(entries []string, at ...string) {
		for i, entry := range entries {
			path := sandbox.Resolve(config.Path(*c.Config, entry))
			paths = append(paths, path)
			why := "keeps read-only"
			above := enclosing(policy.ReadOnly, path)
			if above == "" {
				why = "hides"
				above = enclosing(policy.Hidden, path)
			}
			if strings.ContainsAny(entry, "$*") {
				reasons = append(reasons, c.Invalid(append(at, strconv.Itoa(i)),
					"`writable` takes no variables or globs, as in %s: name a folder, such as ~/.m2", entry))
			} else if above != "" {
				reasons = append(reasons, c.Invalid(append(at, strconv.Itoa(i)),
					"`writable` cannot open %s, because the sandbox %s %s: name a folder outside it", entry, why, above))
			}
		}
	}
	add(c.Config.Writable, "writable")
	add(c.Config.Roles[role].Writable, "roles", role, "writable")
	return paths, schema.Refuse(reasons...)
}

// everWritable resolves the `writable` entries of the campaign and of all its roles.
func everWritable(c *site.Site) (paths []string) {
	entries := slices.Clone(c.Config.Writable)
	for _, role := range c.Config.Roles {
		entries = append(entries, role.Writable...)
	}
	for _, entry := range entries {
		paths = append(paths, sandbox.Resolve(config.Path(*c.Config, entry)))
	}
	return paths
}

// enclosing returns the first of the trees that is or holds the resolved path, or "".
func enclosing(trees []string, path string) string {
	for _, tree := range trees {
		if sandbox.Within(sandbox.Resolve(tree), path) {
			return tree
		}
	}
	return ""
}
