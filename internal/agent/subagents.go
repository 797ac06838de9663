package agent

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/pelletier/go-toml/v2"

	"github.com/runagent/runagent/internal/skills"
)

// WhyNoSubagents says why a spec can have no subagents, or is "" if it can. Their cost must count:
// Claude Code reports it. For any other CLI, the gateway must see the calls.
func WhyNoSubagents(s Spec) string {
	r, known := runners[s.Runner]
	if !known || s.Runner == "claude" {
		return ""
	}
	if LayoutOf(s.Runner, s.Command).Subagents == nil {
		return "this agent cannot run them"
	}
	if s.Terminal != nil {
		return "nothing counts their cost at a terminal"
	}
	if _, priced := priceOf(s.Prices, s.Model); !priced && s.Runner == "opencode" {
		return "OpenCode leaves subagents out of its cost, so they need a price: add " + s.Model + " to `prices`"
	}
	if !s.Policy.Sealed() && watched(r, s) == nil {
		return "only the gateway can count what subagents use, and this role's calls do not pass it: " +
			"give the role an API key and no proxy, and add its model to `prices`"
	}
	return ""
}

// withCountedSubagents leaves out subagents whose cost would not count.
func withCountedSubagents(s Spec) Spec {
	if len(s.Tools.Subagents) == 0 {
		return s
	}
	if why := WhyNoSubagents(s); why != "" {
		for _, item := range s.Tools.Subagents {
			s.Tools.LeftOut = append(slices.Clip(s.Tools.LeftOut), item.From+": "+why)
		}
		s.Tools.Subagents = nil
	}
	return s
}

// writeCodexSubagents gives each a name and instructions, and so the run's own model, sandbox and servers.
func writeCodexSubagents(dir string, items []skills.Item) error {
	for i, item := range items {
		agent, err := item.Subagent()
		if err != nil {
			return err
		}
		data, err := toml.Marshal(skills.CodexSubagent{Name: agent.Name, Description: agent.Description, Instructions: agent.Prompt})
		if err != nil {
			return err
		}
		if err := errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, strconv.Itoa(i)+".toml"), data, 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// openCodeSubagent is a subagent in OpenCode's configuration.
type openCodeSubagent struct {
	Mode        string      `json:"mode"`
	Description literal     `json:"description"`
	Prompt      literal     `json:"prompt"`
	Permission  permissions `json:"permission"`
}

// addSubagents gives each the run's permissions, less what its own front matter denies and further subagents.
// OpenCode would give it all that its own definition allows, whatever its caller may do.
func (c openCodeConfig) addSubagents(reach, edit []rule) error {
	for _, item := range c.tools.Subagents {
		agent, err := item.Subagent()
		if err != nil {
			return err
		}
		own, err := parseSettings(agent.Matter)
		if err != nil {
			return err
		}
		ps := c.permissions(reach, edit)
		ps.addDenials(own)
		if own.table("tools")["write"] == false { // One permission covers all the tools that edit.
			ps.add("edit", rule{"*", deny})
		}
		ps.add("task", rule{"*", deny})
		c.top.table("agent")[openCodeSubagentName(item)] = openCodeSubagent{"subagent", literal(agent.Description), literal(agent.Prompt), ps}
	}
	return nil
}

// openCodeSubagentName cannot be that of our own agent or of one that is built in, nor be a pattern.
func openCodeSubagentName(item skills.Item) string {
	return "project:" + unsafeInToolName().ReplaceAllString(item.Name, "_")
}
