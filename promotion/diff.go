package promotion

import (
	"context"
	"fmt"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/changes"
	"github.com/runagent/runagent/internal/core/site"
)

// Difference is what a contract's work changes.
type Difference struct {
	// Files are all that differ from the baseline in any byte, as REPO/PATH. That includes
	// changes, such as line endings, that git leaves out of Patch.
	Files []evidence.Path `json:"files"`
	Patch string          `json:"patch"`
	// Stats has an entry for each file that git sees changed, in the order of Patch.
	Stats []FileStat `json:"stats"`
}

// FileStat counts the changed lines of one file.
type FileStat struct {
	// File and RenamedFrom are REPO/PATH.
	File        evidence.Path `json:"file"`
	RenamedFrom evidence.Path `json:"renamed_from,omitempty"`
	Added       int           `json:"added"`
	Removed     int           `json:"removed"`
	Binary      bool          `json:"binary,omitempty"`
}

// maxPatch bounds the text of a diff.
const maxPatch = 8 << 20

// Diff compares the source as it is now with the baseline. For a promoted contract it gives what
// landed, and for a review contract its pull request; neither needs a worktree.
// It adds nothing to any repository.
func Diff(ctx context.Context, c *campaign.Campaign, req Request) (*Difference, error) {
	s, err := c.State(req.Contract)
	if err != nil {
		return nil, err
	}
	d := &differ{}
	comparer := d.comparer(ctx, c, s)
	comparer.InRun = req.By.Run != ""
	if _, err := comparer.Work(ctx, req.Integrated); err != nil {
		return nil, err
	}
	return d.difference(), nil
}

// differ gathers a difference, one repository after another.
type differ struct {
	files []evidence.Path
	stats []FileStat
	patch cappedText
}

func (d *differ) comparer(ctx context.Context, c *campaign.Campaign, s *campaign.State) changes.Comparer {
	return changes.Comparer{Site: site.Of(c), State: s, Visit: func(trees changes.Trees) error { return d.add(ctx, trees) }}
}

func (d *differ) difference() *Difference {
	diff := &Difference{Files: append([]evidence.Path{}, d.files...), Stats: append([]FileStat{}, d.stats...), Patch: d.patch.text.String()}
	if d.patch.dropped > 0 {
		diff.Patch += fmt.Sprintf("\n[%d more bytes are not shown: read the files themselves]\n", d.patch.dropped)
	}
	return diff
}

func (d *differ) add(ctx context.Context, trees changes.Trees) error {
	for _, path := range trees.Paths {
		d.files = append(d.files, path.In(trees.Name))
	}
	counts, err := trees.Repo.LineCounts(ctx, trees.From, trees.To)
	if err != nil {
		return err
	}
	for _, count := range counts {
		stat := FileStat{File: evidence.Path(count.Path).In(trees.Name), Added: count.Added, Removed: count.Removed, Binary: count.Binary}
		if count.RenamedFrom != "" {
			stat.RenamedFrom = evidence.Path(count.RenamedFrom).In(trees.Name)
		}
		d.stats = append(d.stats, stat)
	}
	return trees.Repo.Diff(ctx, trees.From, trees.To, &d.patch, trees.Name)
}

type cappedText struct {
	text    strings.Builder
	dropped int
}

func (t *cappedText) Write(p []byte) (int, error) {
	n := min(len(p), maxPatch-t.text.Len())
	t.text.Write(p[:n])
	t.dropped += len(p) - n
	return len(p), nil
}
