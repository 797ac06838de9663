// Package campaign holds a campaign's configuration, its contracts, the ledger, and the state
// folded from the ledger.
//
// Operations that say no return a [schema.Refusal]; any other error is a fault of the machine.
// A Campaign is safe for concurrent use, also beside other processes.
package campaign

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// Campaign is an open campaign, with its configuration as it was when opened.
type Campaign struct {
	// Home is the top of the home repository, with symlinks resolved.
	Home   string
	Config Config
	// Here is the contract whose candidate the campaign was opened from, if any.
	Here string
	// Progress, if set, hears how far the hashing of an input or artifact has come.
	Progress func(path string, done, total int64)
	// Cluster, if set, does the runs and checks.
	Cluster Cluster

	document *schema.Document
	store    ledger.Store
	// standalone marks a configuration that is in no file.
	standalone bool

	mu        sync.Mutex
	checkouts map[string]checkout
	bases     map[string]evidence.Manifest
	runs      map[string]sizedRuns
	// storable has a key for each baseline commit and tree digest that git was seen to store.
	storable sync.Map
}

// Open finds the campaign that dir belongs to: dir may be any folder of the home repository,
// of another of its repositories, or of a candidate. It writes nothing.
func Open(dir string) (*Campaign, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, err
	}
	at, ok := locate(dir)
	if !ok {
		return nil, schema.Refuse(noCampaign(dir))
	}
	c := newCampaign(at.Home)
	c.Here = at.Contract
	if err := c.readConfig(); err != nil {
		return nil, err
	}
	return c, nil
}

// noCampaign names a configuration that an editor saved with a further extension.
func noCampaign(dir string) schema.Reason {
	reason := schema.Because(schema.InvalidInput, "runagent init", "there is no campaign/campaign.yaml in %s or above it", dir)
	if near, _ := fs.Glob(os.DirFS(dir), "campaign/campaign.*.txt"); len(near) > 0 {
		reason.Message += "; " + near[0] + " has .txt added to its name"
		reason.Next = Command("mv", near[0], strings.TrimSuffix(near[0], ".txt"))
	}
	return reason
}

// Reopen is [Open] for the same campaign. It does not look again for the repositories that stayed in place.
func (c *Campaign) Reopen() (*Campaign, error) {
	if c.standalone {
		return c, nil
	}
	now, err := Open(c.Home)
	if err != nil {
		return nil, err
	}
	now.Cluster = c.Cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, known := range c.checkouts {
		if now.Config.Repos[name].dir == known.Dir {
			now.checkouts[name] = known
		}
	}
	return now, nil
}

func newCampaign(home string) *Campaign {
	return &Campaign{
		Home: home, store: ledger.Store{Dir: filepath.Join(home, "campaign", "runtime")},
		checkouts: map[string]checkout{}, bases: map[string]evidence.Manifest{}, runs: map[string]sizedRuns{},
	}
}

// Dir is the campaign's folder.
func (c *Campaign) Dir() string { return filepath.Join(c.Home, "campaign") }

func (c *Campaign) runtime(parts ...string) string {
	return filepath.Join(append([]string{c.store.Dir}, parts...)...)
}

// Invalid words a problem with the configuration, with the line of the key at the given path.
func (c *Campaign) Invalid(at []string, format string, args ...any) schema.Reason {
	return c.document.Invalid(at, format, args...)
}

func (c *Campaign) invalid(at []string, format string, args ...any) error {
	return schema.Refuse(c.Invalid(at, format, args...))
}
