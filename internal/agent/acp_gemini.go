package agent

import (
	"cmp"
	"strings"

	"github.com/runagent/runagent/internal/gateway"
)

// gemini is Google's Gemini CLI.
var gemini = acpAgent{
	name: "gemini", pkg: "@google/gemini-cli", version: "0.72.0", model: "gemini-2.5-pro",
	keys: []string{"GEMINI_API_KEY"}, variables: []string{"GOOGLE_GEMINI_BASE_URL"},
	sessions: []string{".gemini/tmp/*/chats/**"},
	// It gets no subagents: it refuses to start one, and one that its policy allows can hang without asking its client.
	layout:  Layout{Home: ".gemini", Skills: []string{".gemini/skills", ".agents/skills", ".claude/skills"}},
	expands: true,
	// It obeys each GEMINI.md in the folders that its file tools may reach, whatever its settings say. So it gets none.
	advice: "Your file tools cannot reach the project: read, search and edit its files with shell commands.\n",
	// It would forget all that it did in a turn that is stopped, though the files stay changed.
	forgets: `{"$rewindTo":`,

	seal: func(w *swap) error {
		name, key := w.takeKey("GEMINI_API_KEY")
		if name == "" {
			return w.needsKey("Gemini CLI", "GEMINI_API_KEY")
		}
		base := cmp.Or(w.getenv("GOOGLE_GEMINI_BASE_URL"), "https://generativelanguage.googleapis.com")
		w.setenv("GOOGLE_GEMINI_BASE_URL", gateway.URL)
		return w.route(gateway.Gemini, strings.TrimSuffix(base, "/")+"/v1beta", key)
	},

	configure: func(s Spec, at acpPlace, own settings) (args, env []string, err error) {
		_, err = at.writeJSON(".gemini/settings.json", overlay(own, settings{
			"security": map[string]any{"auth": map[string]any{"selectedType": "gemini-api-key"}},
			"general":  map[string]any{"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
			"privacy":  map[string]any{"usageStatisticsEnabled": false},
		}))
		args = []string{"--approval-mode=default"}
		if s.Model != "" {
			args = append(args, "--model="+s.Model)
		}
		// Without trust it drops our MCP server. The folder that it trusts is empty.
		return args, []string{"GEMINI_CLI_HOME=" + at.home, "GEMINI_CLI_TRUST_WORKSPACE=true", "GEMINI_CLI_NO_RELAUNCH=true"}, err
	},
}
