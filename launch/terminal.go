package launch

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/agent"
)

// Terminal is where the person sits who leads a run.
type Terminal struct {
	Keys   *os.File
	Screen io.Writer
	// Shell, if set, is started in place of the role's program.
	Shell string
	// Handoff is called once the program has ended, unless the run has failed. It returns the summary of the
	// run's checkpoint, or "" to make none. checkpoint is the agent's own of the same files, or nil.
	Handoff func(ctx context.Context, checkpoint *campaign.Checkpoint) (summary string)
}

func (l *launcher) shell() bool { return l.Terminal != nil && l.Terminal.Shell != "" }

// program is the role as it is started. A shell keeps the role's sandbox and authority, and needs no model.
func (l *launcher) program(c *campaign.Campaign) campaign.Role {
	role := c.Config.Roles[l.Role]
	if !l.shell() {
		return role
	}
	role.Runner, role.Command, role.Model, role.Settings = "command", []string{l.Terminal.Shell}, "", nil
	if l.sealed(c) {
		role.Env = nil // The gateway might not know how to stand in for them.
	}
	return role
}

// askForHandoff records the person's answer as the run's checkpoint.
func (l *launcher) askForHandoff(dog *watchdog, facts ending, after campaign.Aftermath) error {
	own := after.Checkpoint
	if own != nil && own.Source.Binding != after.Binding {
		own = nil
	}
	if exit := facts.result.Exit; exit != 0 && !l.shell() {
		l.emit(campaign.Event{Kind: "log", Text: fmt.Sprintf("the program exited with code %d", exit)})
	}
	summary := l.Terminal.Handoff(dog.ctx, own)
	if summary == "" {
		return nil
	}
	note := campaign.Note{Summary: agent.Redact(masked(l.c, l.role), summary)}
	_, err := l.c.Checkpoint(context.WithoutCancel(dog.ctx), l.start.Caller(), l.Contract, note)
	return err
}
