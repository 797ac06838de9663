package confine

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/gocache"
	"github.com/runagent/runagent/internal/sandbox"
)

// borrowForGo returns the variables with which Go reads what the user has downloaded and built.
func borrowForGo(c *site.Site, policy *sandbox.Policy, set string) []string {
	configDir, _ := os.UserConfigDir()
	// The file of `go env -w` is read here, because running go would write its telemetry.
	saved, _ := os.ReadFile(cmp.Or(os.Getenv("GOENV"), filepath.Join(configDir, "go", "env")))
	settings := goSettings(strings.Split(string(saved), "\n"))
	return slices.Concat(goDownloads(settings), goBuilds(c, settings, policy, set))
}

// goSettings are the lines that `go env -w` has saved.
type goSettings []string

func (saved goSettings) get(name, otherwise string) string {
	value, _ := sandbox.Getenv(saved, name)
	return cmp.Or(os.Getenv(name), value, otherwise)
}

// goDownloads lets Go take modules from the user's module cache before it asks their proxy.
func goDownloads(settings goSettings) []string {
	home, _ := os.UserHomeDir()
	gopath, _, _ := strings.Cut(settings.get("GOPATH", filepath.Join(home, "go")), ":")
	downloads := filepath.Join(settings.get("GOMODCACHE", filepath.Join(gopath, "pkg", "mod")), "cache", "download")
	proxy := settings.get("GOPROXY", installedProxy())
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

// goBuilds lets Go take from the user's build cache what that of the set lacks. Whoever has chosen
// a cache in `env`, or a program for it, keeps their choice.
func goBuilds(c *site.Site, settings goSettings, policy *sandbox.Policy, set string) []string {
	cacheDir, _ := os.UserCacheDir()
	users := settings.get("GOCACHE", filepath.Join(cacheDir, "go-build"))
	chosen := settings.get("GOCACHEPROG", "") != "" || slices.ContainsFunc(c.Config.Env, func(entry string) bool {
		return strings.HasPrefix(entry, "GOCACHE")
	})
	program, err := os.Executable()
	if err != nil || chosen || !filepath.IsAbs(users) || disk.Gone(users) || disk.Gone(program) || runsCanWrite(c, users) {
		return nil
	}
	command := gocache.Command(program, filepath.Join(set, cacheFolders["GOCACHE"]), users)
	if command == "" {
		return nil
	}
	// Go fails if it cannot start the program, which may lie in a hidden checkout.
	if enclosing(slices.Concat(policy.Source, policy.Hidden), program) != "" {
		policy.ReadOnly = append(policy.ReadOnly, program)
	}
	return []string{"GOCACHEPROG=" + command}
}

// runsCanWrite reports whether any `writable` entry opens all or part of a folder. A run could plant a build there.
func runsCanWrite(c *site.Site, folder string) bool {
	folder = sandbox.Resolve(folder)
	return slices.ContainsFunc(everWritable(c), func(open string) bool {
		return sandbox.Within(open, folder) || sandbox.Within(folder, open)
	})
}

var (
	npmCacheSetting = regexp.MustCompile(`(?m)^\s*cache\s*=\s*"?([^"\r\n]*[^"\s])`)
	npmIntegrity    = regexp.MustCompile(`sha512-([A-Za-z0-9+/]{86}==)`)
)

// LendPackages links into a command's npm cache those packages of the user's that the lock files near
// the top of dir name. npm finds them by their hash, and tests it. What cannot be linked is downloaded.
func LendPackages(in Confinement, dir string) {
	policy := sandbox.PolicyOf(in)
	if policy == nil || policy.Sealed() || policy.Loan == nil {
		return
	}
	home, _ := os.UserHomeDir()
	users := filepath.Join(home, ".npm")
	settings, _ := os.ReadFile(npmrc())
	if match := npmCacheSetting.FindSubmatch(settings); match != nil {
		users = disk.ExpandHome(string(match[1]))
	}
	users = cmp.Or(os.Getenv("npm_config_cache"), os.Getenv("NPM_CONFIG_CACHE"), users)
	setDir := filepath.Dir(policy.Loan.To)
	if !filepath.IsAbs(users) || disk.Gone(users) || os.MkdirAll(setDir, 0o700) != nil {
		return
	}
	set, err := os.OpenRoot(setDir) // Earlier commands could have left links that lead out.
	if err != nil {
		return
	}
	defer func() { _ = set.Close() }()
	for _, name := range lockedPackages(dir) {
		link := path.Join(cacheFolders["npm_config_cache"], name)
		if disk.Gone(filepath.Join(setDir, link)) && !disk.Gone(filepath.Join(users, name)) && set.MkdirAll(path.Dir(link), 0o700) == nil {
			_ = set.Symlink(filepath.Join(users, name), link)
		}
	}
}

// lockedPackages returns where in npm's cache the packages lie that the lock files near the top of dir name.
func lockedPackages(dir string) (names []string) {
	const longestLock = 64 << 20
	for _, pattern := range []string{"npm-shrinkwrap.json", "package-lock.json", "*/package-lock.json", "*/*/package-lock.json"} {
		locks, _ := fs.Glob(os.DirFS(dir), pattern) // The patterns are well formed.
		for _, lock := range locks {
			if info, err := os.Lstat(filepath.Join(dir, lock)); err != nil || !info.Mode().IsRegular() || info.Size() > longestLock {
				continue
			}
			text, _ := os.ReadFile(filepath.Join(dir, lock))
			var top lockFile
			_ = json.Unmarshal(text, &top) // npm reports a lock file that it cannot read.
			names = slices.Concat(names, cachePaths(top.Packages), cachePaths(top.Dependencies))
		}
	}
	return names
}

// lockFile is npm's, or one package in it. Its first version has Dependencies, and the later ones Packages.
// There a package's Dependencies are only strings, which are passed over.
type lockFile struct {
	Version, Resolved, Integrity string
	Packages, Dependencies       map[string]lockFile
}

// cachePaths leaves out a package that is a file of the project. A cached copy would hide that the work has changed or deleted it.
func cachePaths(packages map[string]lockFile) (names []string) {
	for _, entry := range packages {
		names = append(names, cachePaths(entry.Dependencies)...)
		match := npmIntegrity.FindStringSubmatch(entry.Integrity)
		if match != nil && !strings.HasPrefix(entry.Resolved, "file:") && !strings.HasPrefix(entry.Version, "file:") {
			sum, _ := base64.StdEncoding.DecodeString(match[1]) // The expression admits nothing else.
			digits := hex.EncodeToString(sum)
			names = append(names, path.Join("_cacache/content-v2/sha512", digits[:2], digits[2:4], digits[4:]))
		}
	}
	return names
}
