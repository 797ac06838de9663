package board

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/internal/core/guard"
	"github.com/runagent/runagent/internal/core/keys"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
)

// A contract's diff gets contractRoom bytes, and its logs as many. In a report, all contracts
// share reportRoom for each, so that the file still opens when there are thousands.
const (
	contractRoom = 512 << 10
	reportRoom   = 16 << 20
)

// Write puts the board as it is now in file, complete in itself. It replaces only an earlier report.
func Write(ctx context.Context, c *campaign.Campaign, file string) error {
	elsewhere := remedy.Command("runagent", "board", "--output", disk.UnusedPath("board.html"))
	output := guard.Output{Name: "report", Recognize: isReport, Next: elsewhere}
	keyDir, _ := keys.Dir() // Without one, there is no key to protect.
	if err := output.Admit(file, c.Home, keyDir); err != nil {
		return err
	} else if _, err := os.Stat(filepath.Dir(file)); err != nil {
		return output.Refuse(file, "its folder does not exist")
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
	if !output.MayReplace(file) {
		if err := site.Of(c).Guard.SetAside(file, "the file "+file+", which is no earlier report,"); err != nil {
			return err
		}
	}
	return disk.WriteFile(file, []byte(page))
}

func isReport(page []byte) bool {
	return bytes.HasPrefix(page, []byte("<!doctype html>")) && bytes.Contains(page, []byte(" · runagent</title>"))
}
