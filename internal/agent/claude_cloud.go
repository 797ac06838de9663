package agent

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/sandbox"
)

// A run has a home of its own, so a cloud's library finds none of the logins that it keeps in the user's.
// A file that the role's env names by a variable is readable; what that file needs of the home is still missing.

var (
	// awsSignIns and vertexSignIns are the variables with which a cloud needs no file of the home.
	awsSignIns = strings.Fields(`AWS_BEARER_TOKEN_BEDROCK AWS_ACCESS_KEY_ID AWS_WEB_IDENTITY_TOKEN_FILE
		AWS_CONTAINER_CREDENTIALS_FULL_URI AWS_CONTAINER_CREDENTIALS_RELATIVE_URI CLAUDE_CODE_SKIP_BEDROCK_AUTH`)
	vertexSignIns = []string{"GOOGLE_APPLICATION_CREDENTIALS", "CLAUDE_CODE_SKIP_VERTEX_AUTH"}
	// awsSession matches a profile that signs in through a cache or a program in the home.
	awsSession = lazy.Regexp(`(?m)^\s*(sso_session|sso_start_url|login_session|credential_process)\s*=`)
	awsSection = lazy.Regexp(`(?m)^\s*\[\s*(?:profile\s+)?([^\]]*?)\s*\]`)
)

// checkClaudeCloud refuses a role that relies on a cloud's login which its runs will not find.
// Without such a login the machine itself may be signed in, which nothing here can tell.
func checkClaudeCloud(env []string) error {
	home := os.Getenv("HOME")
	inRun := func(name string) string {
		value, _ := sandbox.Getenv(env, name)
		return value
	}
	if inRun("CLAUDE_CODE_USE_VERTEX") != "" && firstSet(env, vertexSignIns) == "" {
		folder := cmp.Or(os.Getenv("CLOUDSDK_CONFIG"), filepath.Join(home, ".config", "gcloud"))
		login := cmp.Or(os.Getenv(vertexSignIns[0]), filepath.Join(folder, "application_default_credentials.json"))
		if _, err := os.Stat(login); err == nil {
			return &SetupError{Fix: shellquote.Join("export", vertexSignIns[0]+"="+login),
				Problem: "a run cannot read Vertex's login in " + login + ": export " + vertexSignIns[0] + ", and list it in the role's env"}
		}
	}
	if inRun("CLAUDE_CODE_USE_BEDROCK") == "" || firstSet(env, awsSignIns) != "" {
		return nil
	}
	profile := cmp.Or(inRun("AWS_PROFILE"), os.Getenv("AWS_PROFILE"), "default")
	config := cmp.Or(inRun("AWS_CONFIG_FILE"), os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config"))
	keys := cmp.Or(os.Getenv("AWS_SHARED_CREDENTIALS_FILE"), filepath.Join(home, ".aws", "credentials"))
	switch settings := awsProfile(config, profile); {
	case awsSession().MatchString(settings):
		return &SetupError{Fix: `eval "$(` + shellquote.Join("aws", "configure", "export-credentials", "--profile", profile, "--format", "env") + `)"`,
			Problem: "a run cannot use the session of the AWS profile " + profile + ", which is kept in your home: export its keys, and list " +
				"AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN in the role's env in place of AWS_PROFILE"}
	case awsProfile(keys, profile) != "" && inRun("AWS_SHARED_CREDENTIALS_FILE") == "",
		(profile != "default" || strings.Contains(settings, "aws_access_key_id")) && firstSet(env, []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"}) == "",
		profile != "default" && inRun("AWS_PROFILE") == "":
		return &SetupError{Fix: shellquote.Join("export", "AWS_PROFILE="+profile, "AWS_CONFIG_FILE="+config, "AWS_SHARED_CREDENTIALS_FILE="+keys),
			Problem: "a run cannot read the AWS profile " + profile + ": export AWS_PROFILE, AWS_CONFIG_FILE and AWS_SHARED_CREDENTIALS_FILE, " +
				"and list them in the role's env"}
	}
	return nil
}

// awsProfile returns the lines of a profile in one of AWS's two files, or "".
func awsProfile(file, profile string) string {
	data, _ := os.ReadFile(file) // Most users have only one of them.
	sections := awsSection().Split(string(data), -1)
	for i, heading := range awsSection().FindAllStringSubmatch(string(data), -1) {
		if heading[1] == profile {
			return sections[i+1]
		}
	}
	return ""
}
