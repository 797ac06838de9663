package promotion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/git"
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
	d := &differ{c: c, s: s}
	if s.Promotion != nil {
		err = d.landed(ctx)
	} else if s.Pull != nil {
		err = d.pull(ctx, req.By.Run != "")
	} else if s.Pinned() || req.Integrated {
		err = d.current(ctx, req.Integrated)
	}
	if err != nil {
		return nil, err
	}
	return d.difference(), nil
}

// differ gathers a difference, one repository after another.
type differ struct {
	c     *campaign.Campaign
	s     *campaign.State
	files []evidence.Path
	stats []FileStat
	patch cappedText
}

func (d *differ) difference() *Difference {
	diff := &Difference{Files: append([]evidence.Path{}, d.files...), Stats: append([]FileStat{}, d.stats...), Patch: d.patch.text.String()}
	if d.patch.dropped > 0 {
		diff.Patch += fmt.Sprintf("\n[%d more bytes are not shown: read the files themselves]\n", d.patch.dropped)
	}
	return diff
}

// add compares two trees. Without paths, it asks git which files differ.
func (d *differ) add(ctx context.Context, name string, repo git.Repo, from, to string, paths []evidence.Path) error {
	if paths == nil {
		differing, err := repo.ChangedPaths(ctx, from, to)
		if err != nil {
			return err
		}
		paths = evidence.Paths(differing)
	}
	for _, path := range paths {
		d.files = append(d.files, path.In(name))
	}
	counts, err := repo.LineCounts(ctx, from, to)
	if err != nil {
		return err
	}
	for _, count := range counts {
		stat := FileStat{File: evidence.Path(count.Path).In(name), Added: count.Added, Removed: count.Removed, Binary: count.Binary}
		if count.RenamedFrom != "" {
			stat.RenamedFrom = evidence.Path(count.RenamedFrom).In(name)
		}
		d.stats = append(d.stats, stat)
	}
	return repo.Diff(ctx, from, to, &d.patch, name)
}

func (d *differ) landed(ctx context.Context) error {
	for _, l := range d.s.Promotion.Repos {
		from, to := l.From, cmp.Or(l.Tree, l.To)
		if d.s.Promotion.Integrated { // It made no commit of its own.
			from = cmp.Or(d.s.Baselines[l.Repo].Commit, from)
		}
		if from == to {
			continue
		}
		checkout, err := checkoutOf(ctx, d.c, l.Repo)
		if err != nil {
			return err
		}
		if err := d.add(ctx, l.Repo, checkout, from, to, nil); err != nil {
			return err
		}
	}
	return nil
}

// pull gives a review contract's pull request. A run gets the head that its candidate is at.
func (d *differ) pull(ctx context.Context, inRun bool) error {
	pull := d.s.Pull
	_, head, err := d.c.Target(ctx, d.s, pull.Repo)
	if err != nil {
		return err
	} else if inRun {
		head = d.s.Baselines[pull.Repo].Commit
	}
	checkout, err := checkoutOf(ctx, d.c, pull.Repo)
	if err != nil {
		return err
	}
	return d.add(ctx, pull.Repo, checkout, pull.BaseCommit, head, nil)
}

func (d *differ) current(ctx context.Context, integrated bool) error {
	snap, err := d.c.Observe(ctx, d.s, integrated)
	if err != nil {
		return err
	}
	for _, tree := range snap.Source.Repos {
		if err := d.currentRepo(ctx, snap, tree.Name); err != nil {
			return err
		}
	}
	return nil
}

// currentRepo reads the changed files through a private copy that is proved against the manifest.
func (d *differ) currentRepo(ctx context.Context, snap *campaign.Snapshot, name string) error {
	paths := slices.Sorted(slices.Values(snap.ChangedPaths(name)))
	source := snap.Source.Tree(name)
	if len(paths) == 0 && source.Pins == nil {
		return nil
	}
	at, err := d.c.Checkout(ctx, name)
	if err != nil {
		return err
	}
	checkout := git.Repo{Dir: at.Dir}
	baseline, pinned := d.s.Baselines[name]
	if !pinned {
		if baseline.Commit, err = checkout.Head(ctx); err != nil {
			return err
		}
	}
	temp, err := os.MkdirTemp("", "runagent-diff-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	repo, err := checkout.Borrow(at.CommonDir, filepath.Join(temp, "git"))
	if err != nil {
		return err
	}
	changed := slices.DeleteFunc(slices.Clone(snap.Manifests[name]), func(e evidence.Entry) bool {
		_, found := slices.BinarySearch(paths, e.Path)
		return !found
	})
	files := filepath.Join(temp, "files")
	if err := os.Mkdir(files, 0o700); err != nil {
		return err
	}
	if err := evidence.Mirror(ctx, snap.Dirs[name], files, changed); err != nil {
		return err
	}
	committed, err := pins.Committed(ctx, repo, baseline.Commit)
	if err != nil {
		return err
	}
	// The patch shows a submodule by its pin, as git does. Its files are only listed.
	own := slices.DeleteFunc(slices.Clone(paths), func(path evidence.Path) bool { return pins.Holder(committed, path) != "" })
	tree, err := repo.Lay(ctx, baseline.Commit, files, evidence.Strings(own))
	if refused, ok := errors.AsType[*git.UnstorableError](err); ok {
		return cmp.Or(candidate.Unlandable(ctx, site.Of(d.c), d.s, snap), cannotStore(refused, snap, name))
	} else if err != nil {
		return err
	}
	if source.Pins != nil {
		committed = pins.Bound(committed, snap.Manifests[name], source.Exclude)
		if tree, err = repo.WithPins(ctx, tree, pins.Updates(committed, source.Pins)); err != nil {
			return fmt.Errorf("store the pins of %s: %w", name, err)
		}
		paths = slices.Compact(slices.Sorted(slices.Values(append(paths, pins.Changed(committed, source.Pins)...))))
	}
	if !pinned {
		paths = nil // With no baseline's manifest, every file counts as changed.
	}
	return d.add(ctx, name, repo, baseline.Commit, tree, paths)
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
