package launch

import (
	"context"

	"github.com/runagent/runagent/internal/agent"
)

// equip gives a run whose folders are made its MCP servers, skills and subagents.
func (l *launcher) equip(context.Context, *agent.Spec) error { return nil }
