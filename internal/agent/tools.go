package agent

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/internal/servers"
	"github.com/runagent/runagent/internal/skills"
)

// Tools are what a run gets of its user's own. None of it comes from the candidate.
type Tools struct {
	// Given are the MCP servers as the role has them, and Servers what Equip makes of them for one run.
	Given   map[string]servers.Config
	Servers []Server
	// Home is the canonical checkout, in which a server starts and from which its relative paths lead.
	Home string

	skills.Bundle
}

// Layout is where a CLI looks for a project's skills and subagents. One with no such folders takes none.
type Layout struct {
	Skills, Subagents []string
	// SubagentKeys are those of its subagents' front matter that only take tools away, or set limits.
	SubagentKeys []string
	// Home is the folder, in an ACP agent's home, that has its settings.json, skills/ and agents/.
	Home string
}

var layouts = map[string]Layout{
	"claude": {
		Skills:    []string{".claude/skills", ".agents/skills"},
		Subagents: []string{".claude/agents"}, SubagentKeys: []string{"tools", "disallowedTools", "maxTurns"},
	},
	"codex": {Skills: []string{".agents/skills", ".codex/skills", ".claude/skills"}, Subagents: []string{".codex/agents"}},
	"opencode": {
		Skills: []string{".opencode/skills", ".opencode/skill", ".claude/skills", ".agents/skills"},
		// Of tools and permission, only the denials are passed on.
		Subagents: []string{".opencode/agents", ".opencode/agent"}, SubagentKeys: []string{"tools", "permission", "mode", "disable"},
	},
}

// LayoutOf returns that of a role's runner and command.
func LayoutOf(runner string, command []string) Layout {
	if runner == "acp" {
		return findACPAgent(command).layout
	}
	return layouts[runner]
}

// describeTools checks a spec's tools, and returns their part of its description, or nil for none.
func describeTools(s Spec) (json.RawMessage, error) {
	t := s.Tools
	if len(t.Given)+len(t.Skills)+len(t.Subagents)+len(t.LeftOut) == 0 {
		return nil, nil
	}
	if err := checkServers(s); err != nil {
		return nil, err
	}
	data, err := json.Marshal(struct {
		Servers   map[string]servers.Config `json:"mcp_servers,omitempty"`
		Skills    []skills.Item             `json:"skills,omitempty"`
		Subagents []skills.Item             `json:"subagents,omitempty"`
		LeftOut   []string                  `json:"left_out,omitempty"`
	}{t.Given, t.Skills, t.Subagents, t.LeftOut})
	return data, err
}

// claudePlugin names the plugin as which Claude Code gets skills and subagents, so that it need
// read no source of settings. The model knows them as project:NAME.
const claudePlugin = "project"

// claudeExtraTools are the tools that a run has only for its skills and subagents.
func claudeExtraTools(t Tools) (names []string) {
	if len(t.Skills) > 0 {
		names = append(names, "Skill")
	}
	if len(t.Subagents) > 0 {
		names = append(names, "Agent")
	}
	return names
}

// claudeFlagsFor turns skills on, if there are any.
func claudeFlagsFor(t Tools) []string {
	return slices.DeleteFunc(slices.Clone(claudeFlags), func(flag string) bool { return flag == "--disable-slash-commands" && len(t.Skills) > 0 })
}

// addClaudePlugin writes the run's skills and subagents beneath the CLI's home, if there are any.
func (in *invocation) addClaudePlugin(s Spec, home string) error {
	if claudeExtraTools(s.Tools) == nil {
		return nil
	}
	dir := filepath.Join(home, claudePlugin)
	in.args = append(in.args, "--plugin-dir="+dir)
	in.env = append(in.env, "CLAUDE_CODE_DISABLE_BUNDLED_SKILLS=1", "CLAUDE_CODE_SUBAGENT_MODEL="+s.Model)
	return errors.Join(skills.Write(filepath.Join(dir, "skills"), s.Tools.Skills), skills.Write(filepath.Join(dir, "agents"), s.Tools.Subagents))
}
