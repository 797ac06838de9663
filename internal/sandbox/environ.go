package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// inherited names what any command gets from the caller: who and where the user is, how to reach
// the network, and where the toolchains are.
var inherited = strings.Fields(`
	PATH HOME USER LOGNAME LANG LANGUAGE TZ CI
	XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME

	HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy
	SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
	GIT_SSL_CAINFO PIP_CERT NIX_SSL_CERT_FILE CARGO_HTTP_CAINFO

	GOROOT GOPATH GOBIN GOCACHE GOMODCACHE GOENV GOFLAGS GOTOOLCHAIN CGO_ENABLED
	GOPROXY GOPRIVATE GONOPROXY GOSUMDB GONOSUMDB
	NVM_DIR NVM_BIN FNM_DIR VOLTA_HOME PNPM_HOME BUN_INSTALL DENO_DIR NODE_PATH
	COREPACK_HOME COREPACK_NPM_REGISTRY COREPACK_INTEGRITY_KEYS
	PYENV_ROOT PYENV_VERSION VIRTUAL_ENV CONDA_PREFIX PIP_CACHE_DIR UV_CACHE_DIR
	CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN JAVA_HOME GRADLE_USER_HOME MAVEN_HOME ANDROID_HOME
	DOTNET_ROOT GEM_HOME GEM_PATH RBENV_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR
	PLAYWRIGHT_BROWSERS_PATH CYPRESS_CACHE_FOLDER PUPPETEER_CACHE_DIR
	CC CXX PKG_CONFIG_PATH SDKROOT DEVELOPER_DIR`)

// Environ returns the clean environment of a run or a check, sorted: the caller's locale, proxy,
// certificate and toolchain variables, those named in pass, and TMPDIR set to temp.
func Environ(temp string, pass []string) []string {
	env := []string{"TMPDIR=" + temp}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		wanted := slices.Contains(inherited, name) || strings.HasPrefix(name, "LC_") || slices.Contains(pass, name)
		if wanted && name != "TMPDIR" {
			env = append(env, variable)
		}
	}
	slices.Sort(env)
	return env
}

// PassedNames returns the entries of a configuration's `env` that are bare names, not NAME=value.
func PassedNames(entries []string) []string {
	return slices.DeleteFunc(slices.Clone(entries), func(entry string) bool { return strings.Contains(entry, "=") })
}

// Getenv returns the value that a command with this environment would see.
func Getenv(env []string, name string) (value string, ok bool) {
	for _, variable := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value, true
		}
	}
	return "", false
}

// LookPath finds a program as Run does, and fails with an *exec.Error. A name with a slash is
// relative to dir. Relative entries of PATH are skipped, lest a checkout supply the program.
func LookPath(name, dir string, env []string) (string, error) {
	if strings.Contains(name, "/") {
		return lookFile(name, dir)
	}
	folders, _ := Getenv(env, "PATH")
	for _, folder := range filepath.SplitList(folders) {
		if !filepath.IsAbs(folder) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
			return path, nil
		}
	}
	return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
}

func lookFile(name, dir string) (path string, err error) {
	if path = name; !filepath.IsAbs(name) {
		if path, err = filepath.Abs(filepath.Join(dir, name)); err != nil {
			return "", err
		}
	}
	if path, err = exec.LookPath(path); errors.Is(err, fs.ErrNotExist) {
		return "", &exec.Error{Name: name, Err: exec.ErrNotFound}
	}
	return path, err
}
