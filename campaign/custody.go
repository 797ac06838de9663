package campaign

import (
	"context"
	"errors"
	"time"

	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// Take takes custody of a contract, and closes a run that its last holder abandoned. It refuses at once
// while a run is live, and waits a moment for any other command.
func (c *Campaign) Take(ctx context.Context, id string) (*Custody, error) {
	if id == "" { // Runs without a contract do not exclude each other.
		s, err := c.Settle(ctx, id)
		return &Custody{State: s}, err
	}
	_, err := c.State(id) // Refuse an unknown id before a lock file is made for it.
	if err != nil {
		return nil, err
	}
	var custody *Custody
	for patience := time.Now().Add(2 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		if custody, err = c.site.TryCustody(id); !errors.Is(err, disk.ErrHeld) {
			break
		}
		s, err := c.State(id)
		if err != nil {
			return nil, err
		}
		if len(s.Live()) > 0 || time.Now().After(patience) {
			return nil, schema.Refuse(s.Busy())
		}
	}
	if err != nil {
		return nil, err
	}
	if custody.State, err = c.Settle(ctx, id); err == nil {
		err = candidate.Relink(ctx, c.site, custody.State)
	}
	if err != nil {
		custody.Release()
		return nil, err
	}
	return custody, nil
}
