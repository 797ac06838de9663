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

// reportRoom is shared among all diffs, and as much among all logs, so that the file still opens when there are thousands.
const reportRoom = 16 << 20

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
	s := newReader(c).read(ctx, false)
	details, err := renderDetails(ctx, s)
	if err != nil {
		return err
	}
	sections, err := renderSections(s)
	if err != nil {
		return err
	}
	contracts, err := render("contracts", tableOf(s, "", len(s.Contracts)))
	if err != nil {
		return err
	}
	whole, err := render("page", page{snapshot: s, Sections: append(sections, contracts), Details: details})
	if err != nil {
		return err
	}
	if !output.MayReplace(file) {
		if err := site.Of(c).Guard.SetAside(file, "the file "+file+", which is no earlier report,"); err != nil {
			return err
		}
	}
	return disk.WriteFile(file, []byte(whole.HTML))
}

// renderDetails first gives each contract an even share of the room. Those that want more are read
// again, and get what the others have left. So no more than the room is ever held.
func renderDetails(ctx context.Context, s *snapshot) ([]part, error) {
	all := s.everything()
	details := make([]part, len(all))
	diffSizes, logSizes := make([]int, len(all)), make([]int, len(all))
	examined := func(k *contract) *examination { return examine(ctx, s.c, k) }
	renderAll := func(diffRoom, logRoom int, due func(int) bool) error {
		var group errgroup.Group
		group.SetLimit(runtime.NumCPU())
		for i, k := range all {
			group.Go(func() (err error) {
				if ctx.Err() != nil || !due(i) {
					return ctx.Err()
				}
				d := detailOf(s, k, examined, diffTerms{room: diffRoom}, logRoom)
				diffSizes[i], logSizes[i] = d.files.size(), 0
				for _, a := range d.Activities {
					logSizes[i] += a.Log.wants
				}
				details[i], err = render("detail", d)
				details[i].Name = k.ID
				return err
			})
		}
		return errors.Join(group.Wait(), ctx.Err())
	}
	even := reportRoom / len(all)
	if err := renderAll(even, even, func(int) bool { return true }); err != nil {
		return nil, err
	}
	wantsMore := func(i int) bool { return diffSizes[i] > even || logSizes[i] > even }
	return details, renderAll(fairShare(diffSizes, reportRoom), fairShare(logSizes, reportRoom), wantsMore)
}

func isReport(page []byte) bool {
	return bytes.HasPrefix(page, []byte("<!doctype html>")) && bytes.Contains(page, []byte(" · runagent</title>"))
}
