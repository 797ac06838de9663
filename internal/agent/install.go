package agent

// The commands that install the tested version of each CLI. Two packages hold only a placeholder until their
// install script has run, which npm 12 skips unless it is allowed. Earlier versions pass over that flag.
const (
	installClaude   = "npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code@2.1.358"
	installCodex    = "npm install --global @openai/codex@0.177.3"
	installOpenCode = "npm install --global --allow-scripts=opencode-ai opencode-ai@1.18.33"
)
