package campaign

import (
	"context"
	"errors"
	"fmt"
	"syscall"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/sandbox"
	"github.com/runagent/runagent/schema"
)

// Alive reports whether a run has no outcome yet and its launcher lives.
func (c *Campaign) Alive(run *Run) bool {
	return run.Outcome == Running && disk.Held(c.site.RunLock(run.ID))
}

// Settle returns a contract's state after closing, as abandoned, each run whose launcher died.
func (c *Campaign) Settle(ctx context.Context, id string) (*State, error) {
	s, err := c.State(id)
	if err != nil {
		return nil, err
	}
	for _, run := range s.Live() {
		if c.Alive(run) {
			continue
		}
		if err := c.abandon(ctx, id, run.ID); err != nil {
			return nil, err
		}
		if s, err = c.State(id); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (c *Campaign) abandon(ctx context.Context, id, runID string) error {
	lock, err := disk.Acquire(ctx, c.site.Runtime("locks", "settle", site.Stream(id)))
	if err != nil {
		return err
	}
	defer lock.Release()
	s, err := c.State(id)
	if err != nil {
		return err
	}
	run := s.Run(runID)
	if run.Outcome != Running {
		return nil
	}
	// Nothing of the run may still be writing when its source is read. In a copy of the campaign,
	// though, those processes are the original's, and alive.
	if c.site.OtherOwner(s) == "" {
		if err := sandbox.Sweep(ctx, run.Tag); err != nil {
			return fmt.Errorf("end the processes of run %s: %w", runID, err)
		}
		_ = disk.RemoveAll(run.TempDir())
	}
	judge := func(after Aftermath) RunResult {
		result := c.salvage(run)
		result.Outcome = Incomplete
		result.Interrupted = true
		if len(after.Reasons) > 0 {
			result.Outcome = Failed
		}
		result.Reasons = append(after.Reasons, schema.Because(schema.Abandoned, run.Again(),
			"the launcher of run %s died; the work so far is kept", run.ID))
		return result
	}
	_, err = c.EndRun(ctx, id, runID, judge)
	if err != nil && ctx.Err() == nil && !errors.Is(err, syscall.ENOSPC) {
		// What the run left may be why its launcher died. Left open, it would stop every command. With no
		// source recorded, no worker starts and nothing lands until a person has checkpointed.
		_, err = c.recordEnd(ctx, s, runID, &inspection{Aftermath: Aftermath{Reasons: schema.Reasons(err)}}, judge)
	}
	return err
}
