package confine

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/sandbox"
)

// credentialPaths is where common programs keep secrets, beneath the user's home.
var credentialPaths = strings.Fields(`
	.ssh .gnupg .password-store .local/share/keyrings .netrc .pgpass .vault-token .config/sops .config/op
	.aws .azure .kube .oci .boto .s3cfg .config/gcloud .config/doctl .config/hcloud .config/rclone
	.terraformrc .terraform.d/credentials.tfrc.json .pulumi/credentials.json
	.git-credentials .config/git/credentials .config/gh .config/hub .config/glab-cli .config/tea
	.docker/config.json .config/containers/auth.json .config/helm/registry .pypirc .config/pypoetry/auth.toml
	.cargo/credentials .cargo/credentials.toml .gem/credentials .cache/huggingface/token .cache/huggingface/stored_tokens
	.claude/.credentials.json .claude.json .codex/auth.json .local/share/opencode/auth.json .config/runagent`)

// browserProfiles is where browsers keep their history, cookies and pages' storage, beneath the user's home.
// Those hold the secret of `board --actions`.
var browserProfiles = strings.Fields(`
	.mozilla .config/mozilla .cache/mozilla .librewolf .waterfox .zen .config/zen .floorp
	.config/chromium .config/google-chrome .config/google-chrome-beta .config/google-chrome-unstable .config/google-chrome-canary
	.config/BraveSoftware .config/microsoft-edge .config/microsoft-edge-beta .config/microsoft-edge-dev .config/vivaldi .config/opera
	.local/share/epiphany .local/share/qutebrowser .config/falkon
	snap/firefox snap/chromium snap/brave snap/opera snap/vivaldi
	.var/app/org.mozilla.firefox .var/app/io.gitlab.librewolf-community .var/app/app.zen_browser.zen .var/app/org.gnome.Epiphany
	.var/app/org.chromium.Chromium .var/app/com.google.Chrome .var/app/com.brave.Browser .var/app/com.microsoft.Edge
	.var/app/com.vivaldi.Vivaldi .var/app/com.opera.Opera`)

// movedBy gives the variables that put those files, or folders above them, somewhere else.
var movedBy = map[string]string{
	"XDG_CONFIG_HOME": ".config", "XDG_DATA_HOME": ".local/share", "XDG_CACHE_HOME": ".cache",
	"GNUPGHOME": ".gnupg", "NETRC": ".netrc", "AZURE_CONFIG_DIR": ".azure", "CLOUDSDK_CONFIG": ".config/gcloud",
	"GH_CONFIG_DIR": ".config/gh", "DOCKER_CONFIG": ".docker", "CARGO_HOME": ".cargo", "HF_HOME": ".cache/huggingface",
	"CLAUDE_CONFIG_DIR": ".claude", "CODEX_HOME": ".codex",
}

// credentialFiles are the variables that name further secrets.
var credentialFiles = strings.Fields(`SSH_AUTH_SOCK KUBECONFIG GOOGLE_APPLICATION_CREDENTIALS
	AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AWS_WEB_IDENTITY_TOKEN_FILE`)

var npmLogin = regexp.MustCompile(`_auth|_password|://[^/\s]*@`)

// credentials lists the user's secrets, whether they exist or not.
func credentials() (paths []string) {
	home, _ := os.UserHomeDir()
	for _, path := range slices.Concat(credentialPaths, browserProfiles) {
		paths = append(paths, filepath.Join(home, path))
		for variable, usual := range movedBy {
			if rest, ok := strings.CutPrefix(path+"/", usual+"/"); ok && os.Getenv(variable) != "" {
				paths = append(paths, filepath.Join(os.Getenv(variable), rest))
			}
		}
	}
	paths = slices.Concat(paths, namedCredentials(credentialFiles), serviceCredentials())
	// Without a login in it, .npmrc is needed: it names the registry.
	if data, _ := os.ReadFile(npmrc()); npmLogin.Match(data) {
		paths = append(paths, npmrc())
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) || path == os.DevNull })
}

// serviceCredentials lists the folders in which systemd gives services their credentials. Those of
// another unit of the same user can be as readable as this one's.
func serviceCredentials() []string {
	folders := []string{os.Getenv(config.CredentialsVariable), "/run/credentials", filepath.Join(os.Getenv("XDG_RUNTIME_DIR"), "credentials")}
	return slices.DeleteFunc(folders, disk.Gone)
}

// namedCredentials lists the secrets that these variables lead to. A role that is passed such a
// variable is meant to use them.
func namedCredentials(variables []string) (paths []string) {
	for _, variable := range variables {
		if slices.Contains(credentialFiles, variable) {
			paths = append(paths, filepath.SplitList(os.Getenv(variable))...)
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

func npmrc() string {
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".npmrc")
}

// credentialVariables turns programs away from hidden files that they would fail to open.
func credentialVariables(policy *sandbox.Policy) []string {
	env := []string{"NETRC=" + os.DevNull}
	if slices.Contains(policy.Hidden, npmrc()) {
		env = append(env, "npm_config_userconfig="+os.DevNull)
	}
	return env
}

// withheld empties the variables of runagent's own tokens, where their names are such that any
// command would inherit them.
func withheld(c *site.Site) (env []string) {
	inherited := sandbox.Environ("", nil)
	for _, name := range c.Config.Secrets() {
		if _, ok := sandbox.Getenv(inherited, name); ok {
			env = append(env, name+"=")
		}
	}
	return env
}
