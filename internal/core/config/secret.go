package config

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// CredentialsVariable names the folder in which systemd puts a service's credentials.
const CredentialsVariable = "CREDENTIALS_DIRECTORY"

// Secret says where one of runagent's own secrets is kept: in a variable, in a file, or nowhere.
type Secret struct {
	// What names it for a person, as in "the forge's token".
	What string
	Env  string
	// File is an absolute path, unless it starts with $CREDENTIALS_DIRECTORY and that is not set.
	File string
	// fileKey is the place of File in the configuration.
	fileKey []string
}

// Given reports whether the secret has a variable or a file.
func (s Secret) Given() bool { return s.Source() != "" }

// Source is the variable's name, or the file's path.
func (s Secret) Source() string { return cmp.Or(s.Env, s.File) }

func secret(cfg Config, what, variable, file string, fileKey ...string) Secret {
	s := Secret{What: what, Env: variable, fileKey: fileKey}
	if file == "" {
		return s
	}
	file = strings.Replace(file, "${"+CredentialsVariable+"}", "$"+CredentialsVariable, 1)
	name, isCredential := strings.CutPrefix(file, "$"+CredentialsVariable+"/")
	switch folder := os.Getenv(CredentialsVariable); {
	case !isCredential:
		s.File = Path(cfg, file)
	case filepath.IsAbs(folder):
		s.File = filepath.Join(folder, name)
	default:
		s.File = file
	}
	return s
}

// ForgeToken is that of the identity that approves.
func ForgeToken(cfg Config) Secret {
	return secret(cfg, "the forge's token", cfg.Forge.TokenEnv, cfg.Forge.TokenFile, "forge", "token_file")
}

// BuilderToken is that of the identity that opens pull requests.
func BuilderToken(cfg Config) Secret {
	builder := cfg.Forge.Builder
	return secret(cfg, "the builder's token", builder.TokenEnv, builder.TokenFile, "forge", "builder", "token_file")
}

// WebhookSecret signs the forge's deliveries.
func WebhookSecret(cfg Config) Secret {
	f := cfg.Forge
	return secret(cfg, "the webhook's secret", f.WebhookSecretEnv, f.WebhookSecretFile, "forge", "webhook_secret_file")
}

// SlackToken is for the digest.
func SlackToken(cfg Config) Secret {
	return secret(cfg, "the token of a Slack bot", cfg.Digest.TokenEnv, cfg.Digest.TokenFile, "digest", "token_file")
}

// TemporalKey is the coordinator's API key for Temporal.
func TemporalKey(cfg Config) Secret {
	return secret(cfg, "Temporal's API key", cfg.Cluster.APIKeyEnv, cfg.Cluster.APIKeyFile, "cluster", "api_key_file")
}

// AllSecrets lists every secret that a configuration can name, given or not.
func AllSecrets(cfg Config) []Secret {
	return []Secret{ForgeToken(cfg), WebhookSecret(cfg), BuilderToken(cfg), SlackToken(cfg), TemporalKey(cfg)}
}

// Secrets names the variables that hold the approver's secrets.
func (cfg Config) Secrets() (variables []string) {
	for _, s := range AllSecrets(cfg) {
		variables = append(variables, s.Env)
	}
	return variables
}

// checkSecrets wants the repositories' paths resolved. A file in a repository is refused because the
// sandbox cannot hide its copies: a commit, `copy`, an input or an artifact would hand it to agents.
func (c *reader) checkSecrets() (reasons []schema.Reason) {
	cfg := c.Config
	repos := []string{cfg.home}
	for _, repo := range cfg.Repos {
		repos = append(repos, repo.dir)
	}
	for _, s := range AllSecrets(cfg) {
		holds := func(repo string) bool { return repo != "" && disk.LiesIn(disk.Physical(s.File), repo) }
		if s.Env != "" && s.File != "" {
			reasons = append(reasons, c.invalid(s.fileKey, "%s has both a variable and a file: keep one", s.What))
		} else if filepath.IsAbs(s.File) && slices.ContainsFunc(repos, holds) {
			reasons = append(reasons, c.invalid(s.fileKey,
				"%s lies in a repository, from where %s could reach agents: move it out, as into ~/.config/runagent", s.File, s.What))
		}
	}
	return reasons
}
