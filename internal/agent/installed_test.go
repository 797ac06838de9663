package agent

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestFindPrefersWhatIsSignedIn(t *testing.T) {
	for _, test := range []struct{ onPath, key, want string }{
		{"", "OPENAI_API_KEY", ""},
		{"claude codex", "", "claude"},
		{"claude codex", "ANTHROPIC_API_KEY", "claude ANTHROPIC_API_KEY"},
		{"claude codex", "OPENAI_API_KEY", "codex OPENAI_API_KEY"},
		{"codex opencode", "ANTHROPIC_API_KEY", "opencode ANTHROPIC_API_KEY"},
	} {
		t.Run(test.onPath+" with "+test.key, func(t *testing.T) {
			for _, variable := range os.Environ() {
				name, _, _ := strings.Cut(variable, "=")
				t.Setenv(name, "")
			}
			dir := t.TempDir()
			t.Setenv("HOME", dir)
			t.Setenv("PATH", dir)
			if test.key != "" {
				t.Setenv(test.key, "made-up-key")
			}
			for program := range strings.FieldsSeq(test.onPath) {
				if err := os.WriteFile(filepath.Join(dir, program), nil, 0o700); err != nil {
					t.Fatal(err)
				}
			}
			cli, found := Find()
			if got := strings.Join(append([]string{cli.Runner}, cli.Env...), " "); got != test.want || found != (got != "") {
				t.Errorf("found %q (%v), want %q", got, found, test.want)
			}
		})
	}
}

func TestSurveyListsWhatQwenNeeds(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "")
	t.Setenv("OPENAI_BASE_URL", "")
	equal(t, "variables", Survey("qwen").Env, []string{"OPENAI_API_KEY", "OPENAI_BASE_URL"})
}

func TestSurveyListsBothWaysIntoCopilot(t *testing.T) {
	for _, name := range []string{copilotKey, copilotURL, "COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_TYPE"} {
		t.Setenv(name, "")
	}
	equal(t, "with no key", Survey("copilot").Env, []string{copilotKey, "COPILOT_GITHUB_TOKEN", copilotURL})
	t.Setenv("COPILOT_GITHUB_TOKEN", "made-up-key")
	equal(t, "with a token", Survey("copilot").Env, []string{"COPILOT_GITHUB_TOKEN"})
}
