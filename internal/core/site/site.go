// Package site is one campaign on this machine: its configuration, records, stored objects, logs,
// locks, folders and canonical checkouts.
package site

import (
	"path/filepath"
	"sync"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/guard"
	"github.com/runagent/runagent/internal/ledger"
	"github.com/runagent/runagent/schema"
)

// Site is safe for concurrent use, also beside other processes.
type Site struct {
	// Home is the top of the home repository, with symlinks resolved.
	Home   string
	Config *config.Config
	// Document knows the line of each key of the configuration.
	Document *schema.Document
	Store    ledger.Store
	// Standalone marks a configuration that is in no file.
	Standalone bool
	// SecretFiles are kept from runs and checks, beside those that the configuration names.
	SecretFiles []string
	// Progress hears how far the hashing of an input or artifact has come.
	Progress func(path string, done, total int64)
	// Guard sets aside what would otherwise be lost, and tells the user.
	Guard guard.Guard
	// Storable has a key for each baseline commit and tree digest that git was seen to store.
	Storable sync.Map

	// runs are as the records have them, and briefRuns as [Site.Runs] gives them.
	runs, briefRuns runCache

	mu        sync.Mutex
	checkouts map[string]Checkout
	bases     map[string]evidence.Manifest
}

// New returns the site in a home repository, with no configuration yet.
func New(home string) *Site {
	return &Site{
		Home:      home,
		Config:    &config.Config{},
		Store:     ledger.Store{Dir: filepath.Join(home, "campaign", "runtime")},
		Progress:  func(string, int64, int64) {},
		checkouts: map[string]Checkout{},
		bases:     map[string]evidence.Manifest{},
	}
}

// Holder carries a site inside a public type without making it public: embed it under an
// unexported alias, and only [Of] reaches it.
type Holder struct{ site *Site }

// Hold wraps a site.
func Hold(c *Site) Holder { return Holder{c} }

func (h Holder) held() *Site { return h.site }

// Of returns the site of anything that embeds a [Holder], such as an open campaign.
func Of(h interface{ held() *Site }) *Site { return h.held() }

// Dir is the campaign's folder.
func (c *Site) Dir() string { return filepath.Join(c.Home, "campaign") }

// Runtime is a path among the control records.
func (c *Site) Runtime(parts ...string) string {
	return filepath.Join(append([]string{c.Store.Dir}, parts...)...)
}

// Invalid words a problem with the configuration, with the line of the key at the given path.
func (c *Site) Invalid(at []string, format string, args ...any) schema.Reason {
	return c.Document.Invalid(at, format, args...)
}

// Refuse is [Site.Invalid] as an error.
func (c *Site) Refuse(at []string, format string, args ...any) error {
	return schema.Refuse(c.Invalid(at, format, args...))
}
