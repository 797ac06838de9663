package board

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/schema"
)

// A contract's diff gets contractRoom bytes, and its logs as many. In a report, all contracts
// share reportRoom for each, so that the file still opens when there are thousands.
const (
	contractRoom = 512 << 10
	reportRoom   = 16 << 20
)

// Write replaces file with the board as it is now, complete in itself.
func Write(ctx context.Context, c *campaign.Campaign, file string) error {
	if why := unfit(c, file); why != "" {
		return schema.Refuse(schema.Because(schema.InvalidInput, "runagent board --output board.html",
			"the report cannot be written to %q: %s", file, why).About(file))
	}
	s := newReader(c).read(ctx)
	all := s.everything()
	details, room := make([]part, len(all)), min(contractRoom, reportRoom/len(all))
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i, k := range all {
		group.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				details[i], err = render("detail", detailOf(s, k, examine(ctx, s.c, k, room), room))
				details[i].Name = k.ID
			}
			return err
		})
	}
	sections, err := renderSections(s)
	if err := errors.Join(err, group.Wait(), ctx.Err()); err != nil {
		return err
	}
	page, err := renderPage(s, sections, details, false)
	if err != nil {
		return err
	}
	return disk.WriteFile(file, []byte(page))
}

// unfit keeps a slip of the hand from replacing a record, the configuration, the key or a device.
func unfit(c *campaign.Campaign, file string) string {
	info, err := os.Lstat(file)
	if file == "" || file == "-" || strings.HasSuffix(file, "/") || err == nil && !info.Mode().IsRegular() {
		return "it must name a regular file"
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.Unwrap(err).Error()
	}
	parent, name := filepath.Split(file)
	dir, keys := physical(parent), ""
	if dir, err := campaign.KeyDir(); err == nil {
		keys = physical(dir)
	}
	switch records := physical(filepath.Join(c.Dir(), "runtime")); {
	case dir == "":
		return "its folder does not exist"
	case records != "" && strings.HasPrefix(dir+"/", records+"/"):
		return "it is among the control records"
	case filepath.Join(dir, name) == physical(campaign.ConfigFile(c.Home)):
		return "it is the campaign's configuration"
	case dir == keys:
		return "it is in the signing key's folder"
	}
	return ""
}

// physical resolves a path as the kernel would, or gives "" if nothing is there.
func physical(path string) string {
	if !filepath.IsAbs(path) {
		here, _ := os.Getwd() // The campaign was found from it.
		path = here + "/" + path
	}
	path, _ = filepath.EvalSymlinks(path)
	return path
}
