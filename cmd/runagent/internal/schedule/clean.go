package schedule

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// cleaner is the state of `auto_clean`.
type cleaner struct {
	// seen holds the promoted contracts that this drive has dealt with.
	seen map[string]bool
	// turn lets one clean run at a time. A clean is no job, so no other step waits for it.
	turn sync.Mutex
}

// cleanPromoted starts to free the disk of each promoted contract that still uses some, whoever
// promoted it and whenever. Drive waits for that only before it returns.
func (d *driver) cleanPromoted() {
	c := d.Campaign
	if !c.Config.AutoClean || d.Broken != nil || d.Only != nil {
		return
	}
	if d.cleaner.seen == nil {
		d.cleaner.seen = map[string]bool{}
	}
	for _, contract := range d.Contracts() {
		if contract.State == nil || contract.State.Promotion == nil || d.cleaner.seen[contract.ID] {
			continue
		} else if _, busy := d.running[contract.ID]; busy {
			continue
		}
		d.cleaner.seen[contract.ID] = true
		if folder, err := c.Folder(contract.State); err == nil && disk.Gone(folder) {
			continue
		}
		d.notices.Go(func() {
			d.cleaner.turn.Lock()
			defer d.cleaner.turn.Unlock()
			for _, warning := range AutoClean(d.interrupt, c, d.By, contract.State) {
				d.events <- func() { d.Watcher.Warn(warning) }
			}
		})
	}
}

// hasLargeArtifacts reports whether a clean might copy more into the user's repository than it should unasked.
func hasLargeArtifacts(s *campaign.State) bool {
	var size int64
	for _, artifact := range s.Identity.Artifacts {
		if artifact.Repo != "" {
			size += artifact.Size
		}
	}
	return size > 64<<20
}

// AutoClean cleans one promoted contract as `auto_clean` asks, and returns what a person should hear of that.
func AutoClean(ctx context.Context, c *campaign.Campaign, by campaign.Caller, s *campaign.State) (warnings []error) {
	id := s.ID
	if hasLargeArtifacts(s) {
		return []error{fmt.Errorf("%s is not cleaned, because its candidate holds large artifacts. `%s` saves them in git",
			id, campaign.Command("runagent", "clean", id))}
	}
	done, err := c.Clean(ctx, by, id, false)
	// A `promote` by hand holds the contract for a moment after its record.
	for tries := 1; tries < quickTries && has(schema.Reasons(err), schema.RunActive); tries++ {
		done, err = c.Clean(ctx, by, id, false)
	}
	if ctx.Err() != nil { // The next drive goes on with it.
		return nil
	}
	for _, reason := range schema.Reasons(err) {
		warnings = append(warnings, fmt.Errorf("%s is promoted, but not cleaned: %s\n  next: %s", id, reason.Message, reason.Next))
	}
	for _, cleaning := range done {
		if len(cleaning.Removed) == 0 {
			continue
		}
		for _, saved := range cleaning.Saved {
			warnings = append(warnings, fmt.Errorf("%s: work in %s that did not land is saved in %s", id, saved.Repo, saved.Ref))
		}
		for _, note := range cleaning.Notes {
			warnings = append(warnings, errors.New(id+": "+note))
		}
	}
	return warnings
}
