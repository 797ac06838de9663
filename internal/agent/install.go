package agent

// The commands that install the tested version of each CLI.
const (
	installClaude   = "npm install --global @anthropic-ai/claude-code@2.1.358"
	installCodex    = "npm install --global @openai/codex@0.177.3"
	installOpenCode = "npm install --global opencode-ai@1.18.33"
)
