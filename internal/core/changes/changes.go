// Package changes turns a contract's work into pairs of git trees, which `runagent diff` and the board compare.
// It adds nothing to any repository.
package changes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/landed"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// Trees are one repository before and after. Repo may be a temporary one, which lasts only for the visit.
type Trees struct {
	Name     string
	Repo     git.Repo
	From, To string
	// Paths are all that differ in any byte, also in what git leaves out, such as line endings.
	Paths []evidence.Path
}

// Comparer hands each repository in which a contract's work differs to Visit.
type Comparer struct {
	Site  *site.Site
	State *state.State
	Visit func(Trees) error
	// InRun gives a review contract's pull request at the head that its candidate is at.
	InRun bool
}

// Work compares the source as it is now with the baseline, and returns what it read. For a promoted contract
// it compares what landed, and for a review contract its pull request: neither needs a worktree, and snap is nil.
func (c Comparer) Work(ctx context.Context, integrated bool) (snap *state.Snapshot, err error) {
	switch s := c.State; {
	case s.Promotion != nil:
		return nil, c.promoted(ctx)
	case s.Pull != nil:
		return nil, c.pull(ctx)
	case !s.Pinned() && !integrated:
		return nil, nil
	}
	if snap, err = candidate.Observe(ctx, c.Site, c.State, integrated); err != nil {
		return nil, err
	}
	for _, tree := range snap.Source.Repos {
		if err := c.current(ctx, snap, tree); err != nil {
			return nil, err
		}
	}
	return snap, nil
}

// visit asks git which files differ, if the trees have no paths.
func (c Comparer) visit(ctx context.Context, trees Trees) error {
	if trees.Paths == nil {
		differing, err := trees.Repo.ChangedPaths(ctx, trees.From, trees.To)
		if err != nil {
			return err
		}
		trees.Paths = evidence.Paths(differing)
	}
	return c.Visit(trees)
}

// commits compares two commits or trees that the canonical checkout has.
func (c Comparer) commits(ctx context.Context, name, from, to string) error {
	checkout, err := c.Site.Checkout(ctx, name)
	if err != nil {
		return err
	}
	return c.visit(ctx, Trees{Name: name, Repo: git.Repo{Dir: checkout.Dir}, From: from, To: to})
}

func (c Comparer) promoted(ctx context.Context) error {
	earlier, _, err := landed.Earlier(ctx, c.Site, c.State)
	if err != nil {
		return err
	}
	for _, l := range earlier {
		if err := c.commits(ctx, l.Repo, l.From, l.To); err != nil {
			return err
		}
	}
	for _, l := range c.State.Promotion.Repos {
		from, to := l.From, cmp.Or(l.Tree, l.To)
		if c.State.Promotion.Integrated { // It made no commit of its own.
			from = cmp.Or(c.State.Baselines[l.Repo].Commit, from)
		}
		if from == to {
			continue
		}
		if err := c.commits(ctx, l.Repo, from, to); err != nil {
			return err
		}
	}
	return nil
}

func (c Comparer) pull(ctx context.Context) error {
	pull := c.State.Pull
	_, head, err := c.Site.Target(ctx, c.State, pull.Repo)
	if err != nil {
		return err
	} else if c.InRun {
		head = c.State.Baselines[pull.Repo].Commit
	}
	return c.commits(ctx, pull.Repo, pull.BaseCommit, head)
}

// current reads one repository's changed files through a private copy that is proved against the manifest.
func (c Comparer) current(ctx context.Context, snap *state.Snapshot, source evidence.Tree) error {
	name := source.Name
	paths := slices.Sorted(slices.Values(snap.ChangedPaths(name)))
	if len(paths) == 0 && source.Pins == nil {
		return nil
	}
	at, err := c.Site.Checkout(ctx, name)
	if err != nil {
		return err
	}
	checkout := git.Repo{Dir: at.Dir}
	baseline, pinned := c.State.Baselines[name]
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
		return cmp.Or(candidate.Unlandable(ctx, c.Site, c.State, snap), candidate.CannotStore(refused, snap, name))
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
	return c.visit(ctx, Trees{Name: name, Repo: repo, From: baseline.Commit, To: tree, Paths: paths})
}
