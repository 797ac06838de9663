package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// systemPaths are what programs need of the system. /etc is named piece by piece, because services
// keep their secrets there and root may read them.
var systemPaths = strings.Fields(`/usr /bin /sbin /lib /lib32 /lib64 /libx32 /nix/store /sys/devices/system/cpu
	/etc/alternatives /etc/ld.so.* /etc/ld-musl-* /etc/passwd /etc/group /etc/nsswitch.conf /etc/hosts /etc/protocols /etc/services
	/etc/localtime /etc/timezone /etc/os-release /etc/debian_version /etc/mime.types /etc/fonts /etc/terminfo
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
	/etc/pki/ca-trust /etc/pki/java /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf
	/etc/java* /etc/python3* /etc/perl /etc/R /etc/maven/m2.conf /etc/maven/logging`)

// toolchainVariables name a toolchain's own folder, or certificates.
var toolchainVariables = strings.Fields(`GOROOT JAVA_HOME RUSTUP_HOME VOLTA_HOME DOTNET_ROOT ANDROID_HOME CC CXX
	PLAYWRIGHT_BROWSERS_PATH CYPRESS_CACHE_FOLDER PUPPETEER_CACHE_DIR
	SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT NIX_SSL_CERT_FILE CARGO_HTTP_CAINFO`)

// installParts are what lies beside a bin folder and belongs to its programs.
var installParts = strings.Fields("lib lib64 libexec include share ssl pyvenv.cfg")

func (v *view) system() {
	for _, pattern := range systemPaths {
		paths, _ := filepath.Glob(pattern) // The patterns are well formed.
		v.set(readable, paths...)
	}
	v.set(absent, "/usr/etc", "/usr/local/etc", "/usr/src")
}

// toolchains shows the folders on PATH, and the installs that their programs belong to.
func (v *view) toolchains(env []string) {
	for _, name := range toolchainVariables {
		if path, _ := Getenv(env, name); filepath.IsAbs(path) {
			v.offer(path)
		}
	}
	v.offer(filepath.Join(v.home, ".rustup", "toolchains"), filepath.Join(v.home, ".rustup", "settings.toml"))
	folders, _ := Getenv(env, "PATH")
	for _, folder := range filepath.SplitList(folders) {
		if !filepath.IsAbs(folder) {
			continue
		}
		v.offer(folder)
		if folder = Resolve(folder); folder == "/usr/bin" || folder == "/usr/sbin" {
			continue
		}
		v.install(folder)
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				v.program(filepath.Join(folder, entry.Name()))
			}
		}
	}
}

// program shows an executable file and its install.
func (v *view) program(path string) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
		v.offer(path)
		v.install(filepath.Dir(Resolve(path)))
	}
}

// install shows what the programs in a folder need around them, as far as its layout tells.
func (v *view) install(folder string) {
	prefix, name := filepath.Dir(folder), filepath.Base(folder)
	if root, _, ok := strings.Cut(folder+"/", "/node_modules/"); ok {
		v.offer(root + "/node_modules")
		return
	}
	if !slices.Contains([]string{"bin", "sbin", "shims"}, name) || Within(prefix, v.home) {
		return
	}
	_, isGo := os.Stat(filepath.Join(prefix, "go.env"))
	_, isJava := os.Stat(filepath.Join(prefix, "lib", "modules"))
	switch {
	case name == "shims" || isGo == nil || isJava == nil:
		v.offer(prefix)
	case prefix == filepath.Join(v.home, ".local"): // Its share holds the data of every program.
		v.offer(folder, filepath.Join(prefix, "lib"))
	default:
		v.offer(folder)
		for _, part := range installParts {
			v.offer(filepath.Join(prefix, part))
		}
	}
}
