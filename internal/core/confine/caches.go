package confine

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/sandbox"
)

// A campaign has two sets of build caches, both apart from the user's. A run that could write
// the checks' set could plant a passing test result there.
const (
	RunCaches   = "runs"
	CheckCaches = "checks"
)

// cacheSet returns the folder of a set, which lies beside the folder of each contract.
func cacheSet(folder, caches string) string {
	return filepath.Join(filepath.Dir(folder), "_cache", caches)
}

// CacheDirs returns the folder of the set of caches that a contract's commands use, and the campaign's
// folder for the kept results of `setup`, which no sandbox shows. The contract is not a fork's.
func CacheDirs(c *site.Site, work Work, caches string) (set, kept string, err error) {
	own, err := c.OwnFolder()
	return cacheSet(work.Folder, caches), cacheSet(own, "setup"), err
}

// cacheFolders gives each toolchain's variable its folder within a set.
var cacheFolders = map[string]string{
	"XDG_CACHE_HOME": "xdg",
	"GOCACHE":        "go-build", "GOPATH": "go", "GOMODCACHE": "go/pkg/mod",
	"npm_config_cache": "npm", "npm_config_devdir": "node-gyp", "COREPACK_HOME": "xdg/node/corepack", "PNPM_HOME": "pnpm",
	"YARN_CACHE_FOLDER": "yarn", "YARN_GLOBAL_FOLDER": "yarn-global", "BUN_INSTALL_CACHE_DIR": "bun", "DENO_DIR": "deno",
	"PIP_CACHE_DIR": "pip", "UV_CACHE_DIR": "uv",
	"CARGO_HOME": "cargo", "GRADLE_USER_HOME": "gradle", "NUGET_PACKAGES": "nuget", "CCACHE_DIR": "ccache",
}

// openCaches lets a policy's command write a set of caches, lends that set the tools in the user's
// own cache, and returns the variables that point toolchains there.
func openCaches(policy *sandbox.Policy, set string) []string {
	policy.Write = append(policy.Write, set)
	if own, err := os.UserCacheDir(); err == nil {
		policy.Loan = &sandbox.Loan{From: own, To: filepath.Join(set, cacheFolders["XDG_CACHE_HOME"])}
	}
	env := []string{"GOBIN="}
	for variable, folder := range cacheFolders {
		env = append(env, variable+"="+filepath.Join(set, folder))
	}
	slices.Sort(env)
	return env
}

// lfsVariables let a run's git compare LFS files, though it cannot write the git folder.
func lfsVariables(ctx context.Context, c *site.Site, set string) []string {
	var gitDirs []string
	for _, name := range c.Config.RepoNames() {
		if checkout, err := c.Checkout(ctx, name); err == nil { // Confining has reported any other.
			gitDirs = append(gitDirs, checkout.CommonDir)
		}
	}
	return git.LFSVariables(gitDirs, filepath.Join(set, "lfs"))
}
