// Package campaign opens a campaign, and holds the operations on its contracts and their records.
//
// Operations that say no return a [schema.Refusal]; any other error is a fault of the machine.
// A Campaign is safe for concurrent use, also beside other processes.
package campaign

import (
	"github.com/runagent/runagent/internal/core/site"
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

	// The holder gives runagent's other packages the same site.
	holder
	site *site.Site
}

type holder = site.Holder

// Open finds the campaign that dir belongs to: dir may be any folder of the home repository,
// of another of its repositories, or of a candidate. It writes nothing.
func Open(dir string) (*Campaign, error) {
	found, here, err := site.Open(dir)
	if err != nil {
		return nil, err
	}
	c := campaignAt(found)
	c.Here = here
	return c, nil
}

// Reopen is [Open] for the same campaign. It does not look again for the repositories that stayed in place.
func (c *Campaign) Reopen() (*Campaign, error) {
	if c.site.Standalone {
		return c, nil
	}
	found, err := c.site.Reopen()
	if err != nil {
		return nil, err
	}
	now := campaignAt(found)
	now.Cluster = c.Cluster
	return now, nil
}

// campaignAt wraps a site, which from then on sees what is set in Config and Progress.
func campaignAt(at *site.Site) *Campaign {
	c := &Campaign{Home: at.Home, Config: *at.Config, holder: site.Hold(at), site: at}
	at.Config = &c.Config
	at.Progress = func(path string, done, total int64) {
		if c.Progress != nil {
			c.Progress(path, done, total)
		}
	}
	return c
}
