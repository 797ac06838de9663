package confine

import (
	"cmp"
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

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

// goDownloads lets Go take modules from the user's module cache before it asks their proxy.
func goDownloads() []string {
	home, _ := os.UserHomeDir()
	config, _ := os.UserConfigDir()
	// The file of `go env -w` is read here, because running go would write its telemetry.
	saved, _ := os.ReadFile(cmp.Or(os.Getenv("GOENV"), filepath.Join(config, "go", "env")))
	setting := func(name, otherwise string) string {
		value, _ := sandbox.Getenv(strings.Split(string(saved), "\n"), name)
		return cmp.Or(os.Getenv(name), value, otherwise)
	}
	gopath, _, _ := strings.Cut(setting("GOPATH", filepath.Join(home, "go")), ":")
	downloads := filepath.Join(setting("GOMODCACHE", filepath.Join(gopath, "pkg", "mod")), "cache", "download")
	proxy := setting("GOPROXY", installedProxy())
	if _, err := os.Stat(downloads); err != nil || proxy == "" {
		return nil
	}
	local := url.URL{Scheme: "file", Path: downloads}
	return []string{"GOPROXY=" + strings.ReplaceAll(local.String(), ",", "%2C") + "," + proxy}
}

// installedProxy is the default GOPROXY of the Go on PATH, or "".
func installedProxy() string {
	program, err := exec.LookPath("go")
	if err != nil {
		return ""
	}
	defaults, _ := os.ReadFile(filepath.Join(sandbox.Resolve(program), "..", "..", "go.env"))
	proxy, _ := sandbox.Getenv(strings.Split(string(defaults), "\n"), "GOPROXY")
	return proxy
}
