package account

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/schema"
)

func TestSecretFileAsPeopleSaveIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	for _, c := range []struct{ content, refusal string }{
		{"made-up", ""}, {"made-up\n", ""}, {"\uFEFFmade-up\r\n\r\n", ""},
		{"\xff\xfem\x00a\x00d\x00e\x00-\x00u\x00p\x00\r\x00\n\x00", ""},
		{"\uFEFF\r\n", "it is empty"}, {"made-up\nmade-up\n", "more than one line"},
		{"made-up\x00", "binary"}, {strings.Repeat("made-up", 1<<18), "1 MiB"},
	} {
		if err := os.WriteFile(file, []byte(c.content), 0o600); err != nil {
			t.Fatal(err)
		}
		value, err := Secret(config.Secret{What: "the token", File: file})
		if c.refusal == "" && (err != nil || value != "made-up") {
			t.Errorf("%q gave %q, %v", c.content, value, err)
		} else if c.refusal != "" && (!refuses(err, c.refusal) || strings.Contains(err.Error(), "made-up")) {
			t.Errorf("%.20q gave %v", c.content, err)
		}
	}
}

func refuses(err error, text string) bool {
	return err != nil && schema.Reasons(err)[0].Code == schema.InvalidInput && strings.Contains(err.Error(), text)
}

func TestSecretsInAConfiguration(t *testing.T) {
	home, outside := t.TempDir(), t.TempDir()
	home, _ = filepath.EvalSymlinks(home)
	t.Setenv("HOME", outside)
	for _, err := range []error{
		os.WriteFile(outside+"/token", []byte("made-up-token\n"), 0o600), syscall.Mkfifo(outside+"/pipe", 0o600), os.Symlink(home, outside+"/link"),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ digest, credentials, refusal string }{
		{"token_file: ~/token", "", ""},
		{"token_file: $CREDENTIALS_DIRECTORY/token", outside, ""},
		{"token_file: '${CREDENTIALS_DIRECTORY}/token'", outside, ""},
		{"token_file: $CREDENTIALS_DIRECTORY/token", "", "CREDENTIALS_DIRECTORY is not set"},
		{"token_file: ~/missing", "", "no such file"},
		{"token_file: ~/pipe", "", "not a regular file"},
		{"token_file: campaign/token", "", "lies in a repository"},
		{"token_file: ~/link/token", "", "lies in a repository"},
		{"token_file: ~/token, token_env: SLACK", "", "keep one"},
		{"every: 1h", "", "token_env"},
	} {
		t.Setenv(config.CredentialsVariable, c.credentials)
		text := "version: 1\nrepos: {app: .}\nroles: {reviewer: {kind: reviewer, runner: command, command: [x]}}\n" +
			"forge: {kind: github, token_env: GATE}\ndigest: {" + c.digest + "}\n"
		cfg, _, err := config.Parse(home, "campaign.yaml", strings.NewReader(text))
		if err == nil {
			_, err = Secret(config.SlackToken(cfg))
		}
		if c.refusal != "" && !refuses(err, c.refusal) {
			t.Errorf("%s gave %v", c.digest, err)
		} else if told := Scrubber(cfg)("It is made-up-token."); c.refusal == "" && (err != nil || told != "It is [redacted].") {
			t.Errorf("%s gave %v, and %q", c.digest, err, told)
		}
	}
}
