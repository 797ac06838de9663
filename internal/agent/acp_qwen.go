package agent

import (
	"cmp"
	"crypto/rand"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/internal/gateway"
)

// qwen is Qwen Code, with any provider that has OpenAI's API.
var qwen = acpAgent{
	name: "qwen", pkg: "@qwen-code/qwen-code", version: "0.24.4", model: "qwen3-coder-plus",
	keys: []string{"OPENAI_API_KEY"}, needs: "OPENAI_BASE_URL",
	sessions: []string{".qwen/projects/*/chats/*.jsonl"},
	check:    checkQwen,
	layout: Layout{
		Home:      ".qwen",
		Skills:    []string{".qwen/skills", ".agents/skills", ".claude/skills"},
		Subagents: []string{".qwen/agents"}, SubagentKeys: []string{"tools", "disallowedTools", "maxTurns"},
	},
	// Its subagents run in the background unless it says otherwise.
	advice: "The run ends with your turn, so start a subagent with run_in_background set to false.\n",

	seal: func(w *swap) error {
		if err := checkQwen(w.Spec); err != nil {
			return err
		}
		name, key := w.takeKey("OPENAI_API_KEY")
		if name == "" {
			return w.needsKey("Qwen Code", "OPENAI_API_KEY")
		}
		base := w.getenv("OPENAI_BASE_URL")
		w.setenv("OPENAI_BASE_URL", gatewayV1)
		return w.route(gateway.OpenAI, base, key)
	},

	configure: func(s Spec, at acpPlace, own settings) (args, env []string, err error) {
		_, err = at.writeJSON(".qwen/settings.json", overlay(own, settings{
			"security": map[string]any{"auth": map[string]any{"selectedType": "openai"}},
			"general":  map[string]any{"enableAutoUpdate": false},
			"privacy":  map[string]any{"usageStatisticsEnabled": false},
			// These make model calls of their own, for suggestions that nobody reads and a memory that is not kept.
			"ui":     map[string]any{"enableFollowupSuggestions": false},
			"memory": map[string]any{"enableManagedAutoMemory": false, "enableManagedAutoDream": false},
			// No candidate can have instructions in a file of this name.
			"context": map[string]any{"fileName": rand.Text() + ".md"},
		}))
		// In its own default mode, a model decides what is allowed.
		args = []string{"--approval-mode=default"}
		for _, folder := range slices.Concat(s.Read, s.Write, []string{s.Temp}) {
			args = append(args, "--include-directories="+folder)
		}
		return args, []string{
			"OPENAI_MODEL=" + s.Model, "QWEN_HOME=" + filepath.Join(at.home, ".qwen"), "QWEN_CODE_NO_RELAUNCH=true",
			"QWEN_CODE_LEGACY_MCP_BLOCKING=1", // Or it may ask its model before it has heard of any server's tools.
		}, err
	},
}

// checkQwen wants the provider named, so that the key is never sent to one that it is not for.
func checkQwen(s Spec) error {
	if firstSet(environ(s), []string{"OPENAI_BASE_URL"}) == "" {
		return cmp.Or(unexported(s, "OPENAI_BASE_URL"),
			misconfigured("qwen needs its provider's address: export OPENAI_BASE_URL, and list it in the role's env"))
	}
	if s.Model == "" {
		return misconfigured("qwen needs the role's model, such as qwen3-coder-plus")
	}
	return nil
}
