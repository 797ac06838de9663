package campaign

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/socket"
	"github.com/runagent/runagent/schema"
)

// The words for no confinement and for the sealed sandbox, in the configuration and in records.
const noSandbox, sealedSandbox = "none", "sealed"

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

// Confine returns the sandbox for a role's run, or with role "" for a check. It refuses where the
// kernel has none, unless the configuration says `sandbox: none`, and it refuses a `writable`
// entry inside what the sandbox protects. On a fork's contract it is always the sealed one. It makes no files.
func (c *Campaign) Confine(ctx context.Context, s *State, role string) (Confinement, error) {
	if role == "" {
		return c.confine(ctx, s, role, checkCaches)
	}
	return c.confine(ctx, s, role, runCaches)
}

func (c *Campaign) confine(ctx context.Context, s *State, role, caches string) (Confinement, error) {
	if c.Seals(s, role) {
		return c.seal(ctx, s, role, caches, SeesCandidate)
	}
	if cmp.Or(c.Config.Roles[role].Sandbox, c.Config.Sandbox) == noSandbox {
		return Confinement{Name: noSandbox, Env: c.withOwnEnv(nil, nil)}, nil
	}
	name, err := sandbox.Available()
	if err != nil {
		return Confinement{}, c.cannotConfine(role, err)
	}
	folder, policy, err := c.bounds(ctx, s, role)
	if err != nil {
		return Confinement{}, err
	}
	var passed []string
	if role == "" || s.ID != "" || role != c.Config.Judge() { // Otherwise it may be a judge's run.
		passed = sandbox.PassedNames(c.Config.Env)
	}
	policy.ReadOnly = append(policy.ReadOnly, namedCredentials(slices.Concat(passed, c.Config.Roles[role].Env))...)
	set := filepath.Join(filepath.Dir(folder), "_cache", caches)
	env := slices.Concat(goDownloads(), openCaches(policy, set), credentialVariables(policy), c.withheld())
	if caches == checkCaches {
		_, err = c.hideSource(ctx, s, folder, policy)
	} else if role != "" {
		env = append(env, c.lfsVariables(ctx, set)...)
	}
	policy.Create = slices.Clone(policy.Write)
	return Confinement{Name: name, holder: sandbox.Hold(policy), Env: c.withOwnEnv(env, passed)}, err
}

// withOwnEnv adds the NAME=value entries of `env` to runagent's variables. They replace those of
// the same name, as do the names that are passed.
func (c *Campaign) withOwnEnv(env, passed []string) []string {
	set := slices.DeleteFunc(slices.Clone(c.Config.Env), func(entry string) bool { return !strings.Contains(entry, "=") })
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, replaced := sandbox.Getenv(set, name)
		return replaced || slices.Contains(passed, name)
	})
	return append(env, set...)
}

// bounds returns the contract's folder, and a policy that protects the campaign and opens `writable`.
func (c *Campaign) bounds(ctx context.Context, s *State, role string) (folder string, policy *sandbox.Policy, err error) {
	if folder, err = c.Folder(s); err != nil {
		return "", nil, err
	}
	if policy, err = c.protect(ctx, folder); err != nil {
		return "", nil, err
	}
	policy.Write, err = c.writable(policy, role)
	return folder, policy, err
}

func (c *Campaign) cannotConfine(role string, cause error) error {
	at := []string{"sandbox"}
	if c.Config.Roles[role].Sandbox != "" {
		at = []string{"roles", role, "sandbox"}
	}
	return c.invalid(at, "there is no sandbox here: %v. To let agents and checks run with all your own rights, put the line `sandbox: none` in the configuration", cause)
}

// protect lists what no command may write or read. Of all that runagent keeps outside the
// repositories, only the folder of the contract at hand can be read, less its agents' sessions.
func (c *Campaign) protect(ctx context.Context, folder string) (*sandbox.Policy, error) {
	keys, err := KeyDir()
	if err != nil {
		return nil, err
	}
	state, err := StateDir()
	if err != nil {
		return nil, err
	}
	policy := &sandbox.Policy{
		ReadOnly: []string{c.Home, c.Dir(), c.store.Dir, folder},
		Hidden:   append(credentials(), keys, socket.Root(), state, filepath.Dir(folder), filepath.Join(folder, "roles")),
	}
	policy.Hidden = append(policy.Hidden, c.KeyFiles()...)
	for _, name := range c.Config.RepoNames() {
		checkout, err := c.checkout(ctx, name)
		if err != nil {
			return nil, err
		}
		policy.ReadOnly = append(policy.ReadOnly, checkout.Dir, checkout.CommonDir)
	}
	return policy, nil
}

// KeyFiles are the private keys that the configuration names. No run can read them.
func (c *Campaign) KeyFiles() (files []string) {
	for _, key := range []string{c.Config.Forge.App.KeyFile, cmp.Or(c.Config.Cluster.TLS, &ClusterTLS{}).KeyFile} {
		if key != "" {
			files = append(files, c.Path(key))
		}
	}
	return files
}

// writable resolves the `writable` entries of the campaign and of the role.
func (c *Campaign) writable(policy *sandbox.Policy, role string) (paths []string, err error) {
	var reasons []schema.Reason
	add := func(entries []string, at ...string) {
		for i, entry := range entries {
			path := sandbox.Resolve(c.Path(entry))
			paths = append(paths, path)
			why, above := "keeps read-only", enclosing(policy.ReadOnly, path)
			if above == "" {
				why, above = "hides", enclosing(policy.Hidden, path)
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

// enclosing returns the first of the trees that is or holds the resolved path, or "".
func enclosing(trees []string, path string) string {
	for _, tree := range trees {
		if sandbox.Within(sandbox.Resolve(tree), path) {
			return tree
		}
	}
	return ""
}

// KeyDir is the folder for the user's signing key. No run, check or setup can read it.
func KeyDir() (string, error) {
	if dir := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "runagent"), nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".config", "runagent"), err
}
