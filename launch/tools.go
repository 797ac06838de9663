package launch

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/servers"
	"github.com/runagent/runagent/internal/skills"
	"github.com/runagent/runagent/schema"
)

// baseline is the commit of a repository from which a run takes skills and subagents.
type baseline struct {
	repo, dir, commit string
}

// equip gives a run whose folders are made its MCP servers, skills and subagents.
func (l *launcher) equip(_ context.Context, spec *agent.Spec) error {
	own := l.equipped(l.c).Env
	// What only a server is passed goes wherever that server is withheld.
	spec.PassEnv = slices.DeleteFunc(slices.Clone(spec.PassEnv), func(name string) bool {
		return slices.Contains(l.role.Env, name) && !slices.Contains(own, name)
	})
	spec.Settings, spec.Tools = l.equipped(l.c).Settings, l.given.tools
	return agent.Equip(spec)
}

// equipped is the role as it is started, less the tools that this run may not have. One that
// reads a stranger's change or issue gets no MCP server, and a judge nothing at all.
func (l *launcher) equipped(c *campaign.Campaign) campaign.Role {
	role := l.program(c)
	if l.s.Pull != nil || l.mode.traits().noSecrets || l.shell() {
		role = config.WithoutServers(role)
	}
	if l.Review != nil || l.shell() {
		role.Skills, role.Subagents = nil, nil
	}
	return role
}

// findBaselines settles the commits once, so that a branch which moves during the run changes nothing.
func (l *launcher) findBaselines(ctx context.Context) error {
	if role := l.program(l.c); l.baselines != nil || l.Review != nil || agent.LayoutOf(role.Runner, role.Command).Skills == nil {
		return nil
	}
	names, locate := l.c.Config.RepoNames(), locator(l.inCandidate)
	if l.Contract == "" || l.Integrated {
		locate = l.inCheckout
	} else if l.s.Pinned() {
		names = l.s.RepoNames()
	}
	var found []baseline
	for _, name := range names {
		checkout, err := l.c.Checkout(ctx, name)
		if err != nil {
			return err
		}
		at := baseline{repo: name, dir: checkout.Dir}
		if pull := l.s.Pull; pull != nil && pull.Repo == name { // Its baseline is the author's.
			at.commit = pull.BaseCommit
		} else if _, at.commit, err = locate(ctx, name); err != nil {
			return err
		}
		found = append(found, at)
	}
	l.baselines = found
	return nil
}

// readTools reads what a role names, and then what the baselines have under other names.
func readTools(ctx context.Context, c *campaign.Campaign, name string, role campaign.Role, from []baseline) (agent.Tools, error) {
	tools := agent.Tools{Home: c.Home, Given: map[string]servers.Config{}}
	for id, server := range role.MCPServers {
		tools.Given[id] = servers.Config(server)
	}
	layout := agent.LayoutOf(role.Runner, role.Command)
	skillSet, subagentSet := skills.Set{}, skills.Set{SubagentKeys: layout.SubagentKeys}
	for _, kind := range []struct {
		key          string
		named, usual []string
		set          *skills.Set
		add          func(from skills.Source, label, dir string) error
	}{
		{"skills", role.Skills, layout.Skills, &skillSet, skillSet.AddSkills},
		{"subagents", role.Subagents, layout.Subagents, &subagentSet, subagentSet.AddSubagents},
	} {
		refuse := func(format string, args ...any) error {
			return schema.Refuse(c.Invalid([]string{"roles", name, kind.key}, "role %s: %s", name, fmt.Sprintf(format, args...)))
		}
		for _, folder := range kind.named {
			if kind.usual == nil {
				return tools, refuse("runner %s takes no %s%s: remove `%[2]s`", role.Runner, kind.key,
					map[string]string{"acp": " for this agent"}[role.Runner])
			}
			if info, err := os.Stat(c.Path(folder)); err != nil || !info.IsDir() {
				return tools, refuse("there is no folder %s: give its path from %s", c.Path(folder), c.Home)
			}
			if err := kind.add(skills.Folder(c.Path(folder)), folder, "."); err != nil {
				return tools, refuse("%s cannot be read: %v", folder, err)
			}
			if kind.set.LeftOut != nil {
				return tools, refuse("cannot take %s", strings.Join(kind.set.LeftOut, "; "))
			}
		}
		for _, at := range from {
			if err := addCommitted(ctx, at, kind.usual, kind.add); err != nil {
				return tools, fmt.Errorf("read the %s of %s at %s: %w", kind.key, at.repo, at.commit, err)
			}
		}
	}
	tools.Skills, tools.Subagents, tools.LeftOut = skillSet.Items, subagentSet.Items, slices.Concat(skillSet.LeftOut, subagentSet.LeftOut)
	return tools, nil
}

func addCommitted(ctx context.Context, at baseline, folders []string, add func(skills.Source, string, string) error) error {
	if folders == nil || at.commit == "" {
		return nil
	}
	source, err := skills.Commit(ctx, git.Repo{Dir: at.dir}, at.commit)
	for _, folder := range folders {
		if err == nil {
			err = add(source, at.repo, folder)
		}
	}
	return err
}
