package site

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/internal/core/config"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// Open finds the campaign that dir belongs to, and the contract whose candidate dir lies in, if any.
// It writes nothing.
func Open(dir string) (c *Site, here string, err error) {
	dir, err = filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, "", fmt.Errorf("find the campaign: %w", err)
	}
	at, ok := Locate(dir)
	if !ok {
		return nil, "", schema.Refuse(noCampaign(dir))
	}
	c = New(at.Home)
	return c, at.Contract, c.load()
}

// Reopen reads the configuration again. It does not look again for the repositories that stayed in place.
func (c *Site) Reopen() (*Site, error) {
	now := New(c.Home)
	err := now.load()
	if err != nil {
		c.AwaitCheckout()
		err = now.load()
	}
	if err != nil {
		return nil, err
	}
	now.Guard = c.Guard
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, known := range c.checkouts {
		if now.Config.Repos[name].Dir() == known.Dir {
			now.checkouts[name] = known
		}
	}
	return now, nil
}

// noCampaign names a configuration that an editor saved with a further extension.
func noCampaign(dir string) schema.Reason {
	reason := remedy.Init().Because(schema.InvalidInput, "there is no campaign/campaign.yaml in %s or above it", dir)
	if New(dir).hasRuntime() {
		reason.Message += "; its records are there, so bring the configuration back, or write a new one for them"
	}
	if near, _ := fs.Glob(os.DirFS(dir), "campaign/campaign.*.txt"); len(near) > 0 {
		reason.Message += "; " + near[0] + " has .txt added to its name"
		reason = remedy.Run(remedy.Command("mv", near[0], strings.TrimSuffix(near[0], ".txt"))).For(reason)
	}
	return reason
}

// hasRuntime reports whether a campaign was ever started or used in this home repository.
func (c *Site) hasRuntime() bool { return !disk.Gone(c.Store.Dir) }

// load refuses a campaign whose records are gone, and reads the configuration of any other.
func (c *Site) load() error {
	if err := c.Store.CheckPresent(); err != nil {
		return c.Corrupt(err)
	}
	paths := config.Files(c.Home)
	if len(paths) == 0 {
		ctx := context.Background()
		if from := c.Committed(ctx); from != nil {
			return c.parseCommitted(ctx, from)
		}
		if c.hasRuntime() { // The command may have been run in another repository.
			reason := noCampaign(c.Home)
			return schema.Refuse(remedy.Run(remedy.Command("cd", c.Home) + " && " + reason.Next).For(reason))
		}
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent --help",
			"the campaign is no longer in %s: run this command where it is now; "+
				"`runagent init` there lets its other repositories find it again", c.Home))
	}
	if len(paths) > 1 {
		return schema.Refuse(schema.Because(schema.InvalidInput, remedy.Command("mv", "-n", paths[1], paths[1]+".unused"),
			"the campaign has more than one configuration: keep one").About(paths...))
	}
	path := paths[0]
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return schema.Refuse(schema.Because(schema.InvalidInput, remedy.Command("ls", "-l", path),
			"cannot read the configuration: %v; correct its permissions, or the link if it is one", err).About(path))
	} else if err != nil {
		return fmt.Errorf("read the configuration: %w", err)
	}
	defer func() { _ = file.Close() }()
	return c.ParseConfig("campaign/"+filepath.Base(path), file)
}

// ParseConfig makes text the configuration. name is its file, from the home repository, or "".
func (c *Site) ParseConfig(name string, text io.Reader) (err error) {
	*c.Config, c.Document, err = config.Parse(c.Home, name, text)
	return err
}
