package schedule

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

func claimsDir(c *campaign.Campaign) string { return site.Of(c).Runtime("locks", "claims") }

// Claim takes the sole right to drive some contracts. A drive of the whole campaign leaves them alone meanwhile.
func Claim(c *campaign.Campaign, ids []string) (release func(), err error) {
	var locks []*disk.Lock
	release = func() {
		for _, lock := range locks {
			lock.Release()
		}
	}
	for _, id := range ids {
		lock, err := disk.Try(filepath.Join(claimsDir(c), id))
		if errors.Is(err, disk.ErrHeld) {
			err = schema.Refuse(schema.Because(schema.RunActive, campaign.Command("runagent", "logs", "-f", "--contract", id),
				"another `runagent do` is at work on %s", id))
		}
		if err != nil {
			release()
			return nil, err
		}
		locks = append(locks, lock)
	}
	return release, nil
}

// Driven reports whether some command would take a contract's next automatic step.
func Driven(c *campaign.Campaign, id string) bool {
	return c.Driven() || disk.Held(filepath.Join(claimsDir(c), id))
}

// claims returns the open contracts that other commands have claimed.
func (d *driver) claims() map[string]bool {
	claimed := map[string]bool{}
	if d.Only != nil {
		return claimed
	}
	files, _ := os.ReadDir(claimsDir(d.Campaign)) // There is no folder before the first claim.
	for _, file := range files {
		if contract := d.Contract(file.Name()); contract != nil && contract.Step != nil {
			claimed[contract.ID] = disk.Held(filepath.Join(claimsDir(d.Campaign), contract.ID))
		}
	}
	return claimed
}
