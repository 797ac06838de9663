package attest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// An empty file named after a contract, in one of these folders, says that something is still to be done for it.
// That is no record: a contract's records end with its promotion, and its statement has their digest.
const (
	unattested = "unattested"
	unpushed   = "unpushed"
)

func lockFile(c *site.Site) string { return c.Runtime("locks", "attest") }

func mark(c *site.Site, folder, id string) error {
	if err := disk.MkdirAll(c.Runtime(folder)); err != nil {
		return err
	}
	return disk.WriteFile(c.Runtime(folder, id), nil)
}

func unmark(c *site.Site, folder, id string) error {
	if err := os.Remove(c.Runtime(folder, id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// marked returns the promoted contracts that have a mark.
func marked(c *site.Site, folder string) (states []*state.State) {
	entries, _ := os.ReadDir(c.Runtime(folder)) // Without the folder, there are none.
	for _, entry := range entries {
		if s, err := c.State(entry.Name()); err == nil && s.Promotion != nil { // `status` reports damage.
			states = append(states, s)
		}
	}
	return states
}

// Owe notes, with `attest`, that a contract is about to be promoted, so that no crash can lose its statement.
func Owe(c *site.Site, id string) error {
	if !c.Config.Attest {
		return nil
	}
	if err := mark(c, unattested, id); err != nil {
		return fmt.Errorf("note that %s is to be attested: %w", id, err)
	}
	return nil
}

// Owed lists the promoted contracts whose statements are still to be signed.
func Owed(c *site.Site) (ids []string) {
	for _, s := range marked(c, unattested) {
		ids = append(ids, s.ID)
	}
	return ids
}

// Busy reports whether statements are being signed now.
func Busy(c *site.Site) bool { return disk.Held(lockFile(c)) }

// CatchUp signs what is owed. With nothing owed it needs no key.
func (a *Attester) CatchUp(ctx context.Context) ([]Attested, error) {
	if !a.Site.Config.Attest {
		return nil, nil
	}
	return a.Attest(ctx, Owed(a.Site)...)
}

// settle notes that contracts are owed no statement any more. That of a merged offer is then to be pushed.
func settle(c *site.Site, ids []string) error {
	for _, id := range ids {
		if !state.ValidID(id) || disk.Gone(c.Runtime(unattested, id)) {
			continue
		}
		s, err := c.State(id)
		if err != nil {
			return err
		} else if s.Promotion == nil { // It may be about to be.
			continue
		}
		if s.Promotion.ByPull {
			if err := mark(c, unpushed, id); err != nil {
				return err
			}
		}
		if err := unmark(c, unattested, id); err != nil {
			return err
		}
	}
	return nil
}

// Unpushed returns the merged offers whose statements the forge may lack.
func Unpushed(c *site.Site) []*state.State { return marked(c, unpushed) }

// Pushed notes that the forge has a contract's statements.
func Pushed(c *site.Site, id string) error { return unmark(c, unpushed, id) }
