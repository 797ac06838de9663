package agent

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCloudLoginsThatARunCannotUse(t *testing.T) {
	const (
		bedrock, vertex = "CLAUDE_CODE_USE_BEDROCK=1 ", "CLAUDE_CODE_USE_VERTEX=1 "
		config          = "[default]\nregion = x\n[profile team]\r\nsso_session = s\r\n[profile fixed]\nregion = x\n"
		google          = ".config/gcloud/application_default_credentials.json"
	)
	for _, test := range []struct{ env, file, content, fix string }{
		{bedrock, ".aws/config", config, ""},
		{bedrock, ".aws/credentials", "[default]\naws_access_key_id = made-up\n", "export AWS_PROFILE=default"},
		{bedrock + "AWS_SHARED_CREDENTIALS_FILE=/f", ".aws/credentials", "[default]\naws_access_key_id = made-up\n", ""},
		{bedrock + "AWS_PROFILE=fixed", ".aws/config", config, "export AWS_PROFILE=fixed"},
		{bedrock + "AWS_PROFILE=fixed AWS_CONFIG_FILE=~/.aws/config", ".aws/config", config, ""},
		{bedrock + "AWS_PROFILE=team AWS_CONFIG_FILE=~/.aws/config", ".aws/config", config, `eval "$(aws configure export-credentials --profile team`},
		{bedrock + "AWS_PROFILE=team AWS_BEARER_TOKEN_BEDROCK=made-up", ".aws/config", config, ""},
		{vertex, google, "{}", "export GOOGLE_APPLICATION_CREDENTIALS="},
		{vertex + "GOOGLE_APPLICATION_CREDENTIALS=/f", google, "{}", ""},
		{vertex, ".aws/config", config, ""},
		{"ANTHROPIC_API_KEY=made-up", google, "{}", ""},
	} {
		home := t.TempDir()
		t.Setenv("HOME", home)
		for _, name := range strings.Fields("AWS_PROFILE AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE CLOUDSDK_CONFIG GOOGLE_APPLICATION_CREDENTIALS") {
			t.Setenv(name, "")
		}
		file := filepath.Join(home, test.file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(test.content), 0o600)); err != nil {
			t.Fatal(err)
		}
		err := checkClaudeCloud(strings.Fields(strings.ReplaceAll(test.env, "~", home)))
		if setup, refused := errors.AsType[*SetupError](err); refused != (test.fix != "") || refused && !strings.HasPrefix(setup.Fix, test.fix) {
			t.Errorf("%s with %s: %#v, want the fix %q", test.env, test.file, err, test.fix)
		}
	}
}
