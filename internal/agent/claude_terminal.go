package agent

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/sandbox"
)

// claudeProfile is the part of .claude.json that answers the questions of a first start.
type claudeProfile struct {
	Onboarded bool `json:"hasCompletedOnboarding"`
	Keys      struct {
		Approved []string `json:"approved"`
	} `json:"customApiKeyResponses"`
	Projects map[string]claudeProject `json:"projects"`
}

// claudeProject spares the question of trust. The folder's own settings stay unread, as no source of settings is on.
type claudeProject struct {
	Trusted bool `json:"hasTrustDialogAccepted"`
}

// openClaude turns an invocation into one for a terminal. dir is the CLI's own folder, and session that of its transcript.
func (in *invocation) openClaude(s Spec, env []string, dir, session string) error {
	in.args = slices.DeleteFunc(in.args, func(arg string) bool {
		name, _, _ := strings.Cut(arg, "=")
		return slices.Contains([]string{"--print", "--verbose", "--input-format", "--output-format", "--max-budget-usd"}, name)
	})
	in.session = func() string {
		// A session in which nothing was said has no transcript, and cannot be resumed.
		id := strings.TrimPrefix(session, "claude-")
		if found, _ := fs.Glob(os.DirFS(filepath.Join(s.State, session)), "*/"+id+".jsonl"); len(found) == 0 {
			return ""
		}
		return id
	}
	profile := claudeProfile{Onboarded: true, Projects: map[string]claudeProject{}}
	for _, folder := range claudeFolders([]string{s.Dir}) {
		profile.Projects[folder] = claudeProject{Trusted: true}
	}
	key, _ := sandbox.Getenv(env, "ANTHROPIC_API_KEY")
	profile.Keys.Approved = []string{key[max(len(key)-20, 0):]} // The CLI knows a key by its end.
	return writeClaudeJSON(filepath.Join(dir, ".claude.json"), profile)
}
