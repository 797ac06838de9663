package confine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	gitconfig "github.com/go-git/go-git/v5/plumbing/format/config"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/schema"
)

// Sight is how much of the campaign a sealed command sees.
type Sight int

// The values of Sight.
const (
	// SeesNothing is for the judge of a pull request, which is given the change's files.
	SeesNothing Sight = iota
	// SeesCandidate is the contract's folder, its inputs and git's history.
	SeesCandidate
	// SeesCheckouts adds the canonical checkouts, less what git ignores.
	SeesCheckouts
)

// IsSealed reports whether a role's runs on a contract are sealed, or with role "" its checks and setup.
func IsSealed(c *site.Site, work Work, role string) bool {
	return work.Fork || cmp.Or(c.Config.Roles[role].Sandbox, c.Config.Sandbox) == sealedSandbox
}

// Sealed returns the sealed sandbox for a role's run, whatever the configuration says. It refuses
// where bubblewrap does not work, and makes no files.
func Sealed(ctx context.Context, c *site.Site, work Work, role string, sight Sight) (Confinement, error) {
	return sealedWithCaches(ctx, c, work, role, RunCaches, sight)
}

func sealedWithCaches(ctx context.Context, c *site.Site, work Work, role, caches string, sight Sight) (Confinement, error) {
	err := sandbox.CanSeal(ctx)
	if cannot, ok := errors.AsType[*sandbox.SealError](err); ok {
		err = schema.Refuse(schema.Because(schema.InvalidInput, cmp.Or(cannot.Fix, "runagent doctor"),
			"this needs the sealed sandbox, and %s", cannot.Problem))
	}
	if err != nil {
		return Confinement{}, err
	}
	folder, policy, err := bounds(ctx, c, work, role)
	if err != nil {
		return Confinement{}, err
	}
	policy.Seal = &sandbox.Seal{Private: policy.ReadOnly, Files: map[string][]byte{}}
	policy.ReadOnly = nil
	// The sandbox has a home and a /tmp of its own. What a fork left in ~/.m2 would be run by trusted builds.
	home, _ := os.UserHomeDir()
	home = sandbox.Resolve(home)
	policy.Write = slices.DeleteFunc(policy.Write, func(path string) bool {
		return sandbox.Within(path, home) || path == sandbox.Resolve("/tmp") || work.Fork && sandbox.Within(home, path)
	})
	in := Confinement{Name: sealedSandbox, holder: sandbox.Hold(policy), Env: withheld(c)}
	in.AllowDomains = slices.Concat(c.Config.AllowDomains, c.Config.Roles[role].AllowDomains)
	if sight != SeesNothing {
		set := cacheSet(folder, caches)
		if work.Fork {
			set = filepath.Join(folder, "roles", "_cache", caches) // It goes when the contract is cleaned.
		}
		in.Env = append(in.Env, openCaches(policy, set)...)
		if role != "" {
			in.Env = append(in.Env, lfsVariables(ctx, c, set)...)
		}
		if caches == CheckCaches {
			policy.ReadOnly = []string{filepath.Join(folder, "scratch")}
			policy.Seal.Read, err = hideSource(ctx, c, work, folder, policy)
		} else {
			err = show(ctx, c, work, folder, policy, sight)
		}
	}
	in.Env = withOwnEnv(c, in.Env, nil)
	policy.Create = slices.Clone(policy.Write)
	return in, err
}

// show adds to a sealed policy what a command needs of the campaign. Artifacts in the home
// repository are left out, because an agent chooses them, and could name a secret.
func show(ctx context.Context, c *site.Site, work Work, folder string, policy *sandbox.Policy, sight Sight) error {
	policy.ReadOnly = append(policy.ReadOnly, folder)
	seal := policy.Seal
	for _, input := range work.Inputs {
		seal.Read = append(seal.Read, config.Path(*c.Config, input))
	}
	trees := []string{sandbox.Resolve(folder)}
	if sight == SeesCheckouts && config.HomeRepo(*c.Config) == "" {
		if err := showSource(ctx, seal, c.Home); err != nil {
			return err
		}
	}
	for _, name := range c.Config.RepoNames() {
		checkout, err := c.Checkout(ctx, name)
		if err != nil {
			return err
		}
		if sight == SeesCheckouts {
			trees = append(trees, checkout.Dir)
			if err := showSource(ctx, seal, checkout.Dir); err != nil {
				return err
			}
		}
		if sight == SeesCheckouts || work.Repos == nil || slices.Contains(work.Repos, name) {
			showHistory(seal, checkout.CommonDir, trees)
		}
	}
	return nil
}

// showSource shows a checkout without what git ignores, which is where people keep their .env.
func showSource(ctx context.Context, seal *sandbox.Seal, top string) error {
	listing, err := git.Repo{Dir: top}.ListFiles(ctx)
	if err != nil {
		return fmt.Errorf("list the files of %s for the sealed sandbox: %w", top, err)
	}
	listed := map[string]bool{top: false} // false for a folder on the way to a listed path
	for _, name := range listing.Paths {
		path := filepath.Join(top, name)
		for listed[path] = true; sandbox.Within(top, filepath.Dir(path)) && path != top; listed[path] = false {
			path = filepath.Dir(path)
		}
	}
	seal.Read = append(seal.Read, top)
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		whole, known := listed[path]
		switch {
		case err != nil || !entry.IsDir() && (known || entry.Name() == ".git" || entry.Type() == fs.ModeSymlink), known && !whole:
			return err
		case !known:
			seal.Private = append(seal.Private, path)
		default: // A submodule, or a folder in the place of a file.
			if _, missing := os.Lstat(filepath.Join(path, ".git")); missing != nil {
				return nil
			}
			err = showSource(ctx, seal, path)
		}
		if err == nil && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	})
}

// historyParts are what git needs to read a repository. Its configuration, hooks and logs can hold a token.
var historyParts = strings.Fields("HEAD objects refs packed-refs reftable shallow info index commondir gitdir lfs/objects")

// showHistory shows a git folder, those of its submodules, and those of its worktrees within trees.
func showHistory(seal *sandbox.Seal, dir string, trees []string) {
	entries, _ := os.ReadDir(dir) // What we cannot read, git cannot either.
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "sharedindex.") {
			seal.Read = append(seal.Read, filepath.Join(dir, entry.Name()))
		}
	}
	for _, part := range historyParts {
		seal.Read = append(seal.Read, filepath.Join(dir, part))
	}
	alternates, _ := os.ReadFile(filepath.Join(dir, "objects", "info", "alternates"))
	for line := range strings.Lines(string(alternates)) {
		if line = strings.TrimSpace(line); filepath.IsAbs(line) {
			seal.Read = append(seal.Read, line)
		}
	}
	if config, err := os.ReadFile(filepath.Join(dir, "config")); err == nil {
		seal.Files[filepath.Join(dir, "config")] = formatOnly(config)
	}
	worktrees, _ := os.ReadDir(filepath.Join(dir, "worktrees"))
	for _, entry := range worktrees {
		// This side of the link counts, because an agent can rewrite its worktree's.
		own := filepath.Join(dir, "worktrees", entry.Name())
		back, _ := os.ReadFile(filepath.Join(own, "gitdir"))
		at := strings.TrimSpace(string(back))
		if !filepath.IsAbs(at) {
			at = filepath.Join(own, at)
		}
		if slices.ContainsFunc(trees, func(tree string) bool { return sandbox.Within(tree, at) }) {
			showHistory(seal, own, trees)
		}
	}
	_ = filepath.WalkDir(filepath.Join(dir, "modules"), func(path string, _ fs.DirEntry, _ error) error {
		if _, missing := os.Lstat(filepath.Join(path, "HEAD")); missing == nil {
			showHistory(seal, path, trees)
			return fs.SkipDir
		}
		return nil
	})
}

// formatKeys say how a repository is stored, and how its files are compared.
var formatKeys = strings.Fields(`core.repositoryformatversion core.bare core.worktree core.filemode core.symlinks core.ignorecase
	core.autocrlf core.eol core.sparsecheckout extensions.objectformat extensions.refstorage extensions.relativeworktrees`)

// formatOnly cuts a git configuration down to formatKeys. One that cannot be parsed gives nothing.
func formatOnly(config []byte) []byte {
	all := gitconfig.New()
	kept := gitconfig.New()
	_ = gitconfig.NewDecoder(bytes.NewReader(config)).Decode(all)
	for _, key := range formatKeys {
		if section, name, _ := strings.Cut(key, "."); all.Section(section).HasOption(name) {
			kept.Section(section).SetOption(name, cmp.Or(all.Section(section).Option(name), "true"))
		}
	}
	var text bytes.Buffer
	_ = gitconfig.NewEncoder(&text).Encode(kept) // A buffer takes all.
	return text.Bytes()
}
