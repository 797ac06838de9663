package doctor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/confine"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/lazy"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/internal/skills"
	"github.com/runagent/runagent/launch"
)

// ownPlaces are where a CLI, started by its user, finds its tools. A relative path is in the project.
type ownPlaces struct{ settings, skills, subagents, plugins []string }

func placesOf(role campaign.Role) ownPlaces {
	layout := agent.LayoutOf(role.Runner, role.Command)
	switch role.Runner {
	case "claude":
		home := cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), "~/.claude")
		return ownPlaces{
			settings: []string{
				".mcp.json", ".claude/settings.json", ".claude/settings.local.json",
				cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), "~") + "/.claude.json", home + "/settings.json",
			},
			skills: []string{".claude/skills", home + "/skills"}, subagents: []string{".claude/agents", home + "/agents"},
		}
	case "codex":
		home := cmp.Or(os.Getenv("CODEX_HOME"), "~/.codex")
		return ownPlaces{
			settings:  []string{".codex/config.toml", ".codex/hooks.json", home + "/config.toml", home + "/hooks.json"},
			skills:    []string{".agents/skills", ".codex/skills", "~/.agents/skills", home + "/skills"},
			subagents: []string{".codex/agents", home + "/agents"},
		}
	case "opencode":
		home := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), "~/.config") + "/opencode"
		return ownPlaces{
			settings:  []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", home + "/opencode.json", home + "/opencode.jsonc"},
			skills:    slices.Concat(layout.Skills, []string{home + "/skills", "~/.claude/skills", "~/.agents/skills"}),
			subagents: []string{".opencode/agent", ".opencode/agents", home + "/agent", home + "/agents"},
			plugins:   []string{".opencode/plugin", ".opencode/plugins", home + "/plugin", home + "/plugins"},
		}
	}
	if layout.Home == "" {
		return ownPlaces{}
	}
	home := "~/" + layout.Home
	settings := []string{layout.Home + "/settings.json", home + "/settings.json", home + "/mcp-config.json"}
	if layout.Home != ".gemini" { // Qwen Code and Copilot also read the project's .mcp.json.
		settings = append(settings, ".mcp.json")
	}
	return ownPlaces{
		settings:  settings,
		skills:    []string{layout.Skills[0], home + "/skills"},
		subagents: []string{filepath.Dir(layout.Skills[0]) + "/agents", home + "/agents"},
	}
}

// ownSettings is what any of the CLIs' files says of tools. Only names are shown, as values may be secrets.
type ownSettings struct {
	Servers         map[string]struct{}    `json:"mcpServers" toml:"mcp_servers"`
	OpenCodeServers map[string]struct{}    `json:"mcp"`
	Hooks           map[string]any         `json:"hooks" toml:"hooks"`
	ClaudePlugins   map[string]bool        `json:"enabledPlugins"`
	CodexPlugins    map[string]struct{}    `json:"-" toml:"plugins"`
	OpenCodePlugins []string               `json:"plugin"`
	Projects        map[string]ownSettings `json:"projects" toml:"-"`
}

// notJSON matches a string, to keep it, and what JSONC adds: a comment, or a comma before a closing bracket.
var notJSON = lazy.Regexp(`(?s)("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/|,(\s*[}\]])`)

// readOwnSettings takes what it can: a file that the CLI cannot read loads nothing either.
func readOwnSettings(file string) (s ownSettings) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > 64<<20 {
		return s
	}
	data, _ := os.ReadFile(file)
	if data = bytes.TrimPrefix(data, []byte("\uFEFF")); strings.HasSuffix(file, ".toml") {
		_ = toml.Unmarshal(data, &s)
	} else {
		_ = json.Unmarshal(notJSON().ReplaceAll(notJSON().ReplaceAll(data, []byte("$1$2")), []byte("$1$2")), &s)
	}
	return s
}

// tools notes what the user's own CLI would load and a role will not. Roles that lack the same share a note.
func (e *exam) tools(ctx context.Context, c *campaign.Campaign) {
	var notes []string
	lacking := map[string][]string{}
	for _, name := range c.Config.RoleNames() {
		for _, note := range notLoaded(ctx, c, name) {
			if lacking[note] == nil {
				notes = append(notes, note)
			}
			lacking[note] = append(lacking[note], name)
		}
	}
	for _, note := range notes {
		e.report(launch.Finding{Subject: "tools", Note: true, Detail: "not for " + strings.Join(slices.Compact(lacking[note]), ", ") + ": " + note})
	}
}

func notLoaded(ctx context.Context, c *campaign.Campaign, name string) (notes []string) {
	role := c.Config.Roles[name]
	places := placesOf(role)
	note := func(what, place string, names []string, advice string) {
		if slices.Sort(names); len(names) > 0 {
			notes = append(notes, fmt.Sprintf("the %s %q in %s. %s", what, slices.Compact(names), place, advice))
		}
	}
	each := func(places []string, visit func(place, path, project string)) {
		for _, place := range places {
			for _, repo := range c.Config.RepoNames() {
				project := c.Config.Repos[repo].Dir()
				if path := disk.ExpandHome(place); filepath.IsAbs(path) {
					visit(place, path, project)
				} else {
					visit(repo+"/"+place, filepath.Join(project, place), project)
				}
			}
		}
	}
	each(places.settings, func(place, path, project string) {
		s := readOwnSettings(path)
		servers := slices.Concat(namesOf(s.Servers), namesOf(s.OpenCodeServers), namesOf(s.Projects[project].Servers))
		note("MCP servers", place, slices.DeleteFunc(servers, func(name string) bool {
			_, has := role.MCPServers[name]
			return has || name == "runagent"
		}), "Add those that it needs to the role's `mcp_servers`")
		note("hooks", place, namesOf(s.Hooks), "A run has no hooks")
		maps.DeleteFunc(s.ClaudePlugins, func(_ string, on bool) bool { return !on })
		note("plugins", place, slices.Concat(namesOf(s.ClaudePlugins), namesOf(s.CodexPlugins), s.OpenCodePlugins), "A run has no plugins")
	})
	each(places.plugins, func(place, path, _ string) { note("plugins", place, namesIn(path, "*.[jt]s"), "A run has no plugins") })

	hasSkills, hasSubagents := loaded(ctx, c, role)
	const advice = "Commit them to the project, or name their folder in the role's "
	subagentAdvice := advice + "`subagents`"
	if why := whyNoSubagents(c, name); why != "" {
		subagentAdvice, hasSubagents = "The role has none, as "+why, skills.Set{}
	}
	each(places.skills, func(place, path, _ string) {
		note("skills", place, without(namesIn(path, "*/SKILL.md"), hasSkills.Items), advice+"`skills`")
	})
	each(places.subagents, func(place, path, _ string) {
		names := slices.DeleteFunc(append(namesIn(path, "*.md"), namesIn(path, "*.toml")...), func(name string) bool { return name == "README" })
		note("subagents", place, without(names, hasSubagents.Items), subagentAdvice)
	})
	return slices.Concat(notes, hasSkills.LeftOut, hasSubagents.LeftOut)
}

// whyNoSubagents is "" for a role that can have them.
func whyNoSubagents(c *campaign.Campaign, name string) string {
	role := c.Config.Roles[name]
	spec := agent.Spec{
		Runner: role.Runner, Command: role.Command, Model: role.Model, Settings: role.Settings, PassEnv: role.Env,
		Prices: map[string]agent.Price{},
	}
	for model, price := range c.Config.Prices {
		spec.Prices[model] = agent.Price(price)
	}
	if confine.IsSealed(site.Of(c), confine.Work{}, name) {
		spec.Policy = &sandbox.Policy{Seal: &sandbox.Seal{}}
	}
	return agent.WhyNoSubagents(spec)
}

// loaded returns the skills and subagents of a run that began now. What cannot be read is the role's own finding.
func loaded(ctx context.Context, c *campaign.Campaign, role campaign.Role) (hasSkills, hasSubagents skills.Set) {
	layout := agent.LayoutOf(role.Runner, role.Command)
	if layout.Skills == nil {
		return hasSkills, hasSubagents
	}
	for _, folder := range role.Skills {
		_ = hasSkills.AddSkills(skills.Folder(c.Path(folder)), folder, ".")
	}
	for _, folder := range role.Subagents {
		_ = hasSubagents.AddSubagents(skills.Folder(c.Path(folder)), folder, ".")
	}
	for _, name := range c.Config.RepoNames() {
		repo := git.Repo{Dir: c.Config.Repos[name].Dir()}
		head, err := repo.Head(ctx)
		if err != nil {
			continue
		}
		source, err := skills.Commit(ctx, repo, head)
		if err != nil {
			continue
		}
		for _, folder := range layout.Skills {
			_ = hasSkills.AddSkills(source, name, folder)
		}
		for _, folder := range layout.Subagents {
			_ = hasSubagents.AddSubagents(source, name, folder)
		}
	}
	return hasSkills, hasSubagents
}

// namesIn names what a pattern finds in a folder: by its own folder, or else by its file.
func namesIn(dir, pattern string) (names []string) {
	found, _ := fs.Glob(os.DirFS(dir), pattern)
	for _, path := range found {
		name, _, inFolder := strings.Cut(path, "/")
		if !inFolder {
			name = strings.TrimSuffix(name, filepath.Ext(name))
		}
		names = append(names, name)
	}
	return names
}

func without(names []string, items []skills.Item) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		return slices.ContainsFunc(items, func(item skills.Item) bool { return item.Name == name })
	})
}

func namesOf[V any](m map[string]V) []string { return slices.Collect(maps.Keys(m)) }
