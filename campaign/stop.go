package campaign

import (
	"context"
	"os"
	"time"

	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

func (c *Campaign) stopFile(run string) string { return c.site.Runtime("stop", run) }

// StopAsked reports whether someone has asked a run to stop.
func (c *Campaign) StopAsked(run string) bool {
	_, err := os.Stat(c.stopFile(run))
	return err == nil
}

// Stop asks a run's launcher to end it, and waits for the outcome. The work is kept.
func (c *Campaign) Stop(ctx context.Context, id string) (*Run, error) {
	run, err := c.findRun(id)
	if err != nil || run.Outcome != Running {
		return run, err
	}
	if err := disk.WriteFile(c.stopFile(id), nil); err != nil {
		return nil, err
	}
	for disk.Held(c.site.RunLock(id)) {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
	s, err := c.Settle(ctx, state.ContractOf(id))
	if err != nil {
		return nil, err
	}
	return s.Run(id), nil
}
