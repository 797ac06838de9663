package account

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/cmd/runagent/internal/review/post"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/schema"
)

// Secret reads a secret from its variable or its file, and refuses if that is empty.
func Secret(s config.Secret) (string, error) {
	if s.File == "" {
		value := strings.TrimSpace(os.Getenv(s.Env))
		if value == "" {
			return "", schema.Refuse(schema.Because(schema.InvalidInput, setCommand(s), "%s is not set: it must hold %s", s.Env, s.What))
		}
		return value, nil
	}
	value, err := SecretText(s)
	if strings.Contains(value, "\n") {
		return "", badFile(s, setCommand(s), "it has more than one line, and must hold nothing else")
	}
	return value, err
}

// SecretText reads a secret's file, which may have several lines. A refusal has none of its content.
func SecretText(s config.Secret) (string, error) {
	if !filepath.IsAbs(s.File) {
		return "", badFile(s, "export "+config.CredentialsVariable+"=~/.config/runagent",
			config.CredentialsVariable+" is not set. systemd sets it for a unit with LoadCredential=; elsewhere, set it to the folder that has the file")
	}
	list := campaign.Command("ls", "-ld", s.File)
	// Opening a pipe would hang, and the file is read more than once.
	if info, err := os.Stat(s.File); errors.Is(err, fs.ErrNotExist) {
		return "", badFile(s, setCommand(s), "there is no such file")
	} else if err == nil && !info.Mode().IsRegular() {
		return "", badFile(s, list, "it is not a regular file")
	}
	file, err := os.Open(s.File)
	if err != nil {
		return "", badFile(s, list, errors.Unwrap(err).Error())
	}
	defer func() { _ = file.Close() }()
	text, err := schema.Text(s.File, file)
	if text = strings.TrimSpace(text); err == nil && text == "" {
		err = badFile(s, setCommand(s), "it is empty")
	}
	return text, err
}

func badFile(s config.Secret, next, problem string) error {
	return schema.Refuse(schema.Because(schema.InvalidInput, next, "cannot read %s from %s: %s", s.What, s.File, problem).About(s.File))
}

// setCommand lets a person type a secret in.
func setCommand(s config.Secret) string {
	if s.File != "" {
		return "(umask 077 && " + campaign.Command("mkdir", "-p", filepath.Dir(s.File)) + " && ${EDITOR:-vi} " + campaign.Command(s.File) + ")"
	}
	return fmt.Sprintf("read -rs %[1]s && export %[1]s", s.Env)
}

// Scrubber masks runagent's own secrets, and every variable that a role is passed.
func Scrubber(cfg campaign.Config) func(string) string {
	secrets := config.AllSecrets(cfg)
	for _, role := range cfg.Roles {
		for _, variable := range role.Env {
			secrets = append(secrets, config.Secret{Env: variable})
		}
	}
	return ScrubberOf(secrets...)
}

// ScrubberOf masks these secrets as they are now. One that cannot be read cannot be told either.
func ScrubberOf(secrets ...config.Secret) func(string) string {
	var values []string
	for _, s := range secrets {
		if value, err := Secret(s); err == nil {
			values = append(values, value)
		}
	}
	return post.Scrubber(values...)
}
