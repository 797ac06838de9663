package promotion

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// comparison sets a checkout against one tree of a bundle. Each side may have checked out
// submodules that the other has not.
type comparison struct {
	state *campaign.State
	tree  evidence.Tree
	dir   string
	// want are the bundle's files, and have the checkout's.
	want, have evidence.Manifest
	// wantPins are the bundle's pins, and found the checkout's submodules.
	wantPins []evidence.Pin
	found    pins.Found
	note     func(format string, args ...any)
}

// differences returns the sorted paths of the files and pins that are not the bundle's.
func (c *comparison) differences(ctx context.Context) (paths []evidence.Path, err error) {
	if c.found, err = pins.Read(ctx, git.Repo{Dir: c.dir}, c.tree.Exclude); err != nil {
		return nil, err
	}
	known, err := c.findWantedPins(ctx)
	if err != nil {
		return nil, err
	}
	if known {
		paths = c.otherPins()
	} else {
		c.note("the pins of the submodules of %s were not compared: the signer's release did not bind them", c.tree.Name)
	}
	for _, change := range c.want.Changes(c.have) {
		if holder := pins.Holder(c.wantPins, change.Path); holder == "" || !c.onlyAtSigner(holder) && !c.onlyHere(holder) {
			paths = append(paths, change.Path)
		}
	}
	for _, pin := range c.wantPins {
		switch file := pin.Path.In(c.tree.Name); {
		case c.onlyAtSigner(pin.Path):
			c.note("the files of the submodule %q were not compared, only its pin: it is not checked out in %s", file, c.dir)
		case c.onlyHere(pin.Path):
			c.note("the files of the submodule %q were not compared with the bundle, only with their own commit: "+
				"it was not checked out at the signer's", file)
			edited, err := c.edited(ctx, pin.Path)
			if err != nil {
				return nil, fmt.Errorf("compare the submodule %q with its commit: %w", file, err)
			}
			paths = append(paths, edited...)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

// findWantedPins sets wantPins, and reports whether they can be known.
func (c *comparison) findWantedPins(ctx context.Context) (known bool, err error) {
	if c.tree.Pins == nil {
		return c.findUnboundPins(ctx)
	}
	c.wantPins = slices.Clone(c.tree.Pins)
	for _, pin := range c.tree.Pins {
		if !c.onlyHere(pin.Path) || c.found[string(pin.Path)].CheckedOut != pin.Commit {
			continue
		}
		nested, err := pins.Committed(ctx, git.Repo{Dir: filepath.Join(c.dir, string(pin.Path))}, pin.Commit)
		if err != nil {
			return false, err
		}
		for _, inner := range nested {
			c.wantPins = append(c.wantPins, evidence.Pin{Path: pin.Path + "/" + inner.Path, Commit: inner.Commit})
		}
	}
	c.wantPins = pins.Without(pins.Sorted(c.wantPins), c.tree.Exclude)
	return true, nil
}

// findUnboundPins is for a tree that has no submodule, or was bound by a release that left pins out.
// A commit that the records name tells which, if the checkout has one.
func (c *comparison) findUnboundPins(ctx context.Context) (known bool, err error) {
	declared := pins.Declared(c.want)
	if len(c.found) == 0 && !declared {
		return true, nil
	}
	repo := git.Repo{Dir: c.dir}
	commits, integrated := commitsWithSamePins(c.state, c.tree.Name)
	for _, commit := range commits {
		if !repo.HasCommit(ctx, commit) {
			continue
		}
		committed, err := pins.Committed(ctx, repo, commit)
		c.wantPins = pins.Without(committed, c.tree.Exclude)
		if integrated && declared && len(c.otherPins()) > 0 { // The work may have moved them.
			c.wantPins = nil
			return false, err
		}
		return true, err
	}
	return !declared, nil
}

// commitsWithSamePins returns commits that have the pins of the bundle's tree, unless it is of integrated work.
func commitsWithSamePins(s *campaign.State, repo string) (commits []string, integrated bool) {
	if s.Promotion == nil {
		return []string{s.Baselines[repo].Commit}, s.Recorded().Integrated
	}
	for _, landing := range s.Promotion.Repos {
		if landing.Repo == repo && s.Promotion.ByPull {
			commits = []string{state.LandedCommit(landing)}
		} else if landing.Repo == repo {
			commits = []string{landing.To, landing.From}
		}
	}
	return commits, s.Promotion.Integrated
}

// otherPins lists the submodules that the checkout has moved, added or removed. It cannot show
// those of a submodule that is not checked out.
func (c *comparison) otherPins() []evidence.Path {
	return slices.DeleteFunc(pins.Changed(c.wantPins, c.found.Pins(c.wantPins)), func(path evidence.Path) bool {
		holder := pins.Holder(c.wantPins, path)
		return holder != "" && c.found[string(holder)].CheckedOut == ""
	})
}

// onlyAtSigner reports whether the bundle has a submodule's files, and the checkout its pin alone.
// The pin cannot stand for files that unpromoted work has changed.
func (c *comparison) onlyAtSigner(submodule evidence.Path) bool {
	inside := func(change evidence.Change) bool { return pins.Beneath(change.Path, submodule) }
	return pins.HasFiles(c.want, submodule) && !pins.HasFiles(c.have, submodule) &&
		c.found[string(submodule)].CheckedOut == "" &&
		(c.state.Promotion != nil || c.tree.Base == "" || !slices.ContainsFunc(c.tree.Changes, inside))
}

// onlyHere reports whether a submodule is checked out here, and the bundle has its pin alone.
func (c *comparison) onlyHere(submodule evidence.Path) bool {
	return c.found[string(submodule)].CheckedOut != "" && !pins.HasFiles(c.want, submodule)
}

// edited lists a checked-out submodule's own files that are not as its commit has them.
func (c *comparison) edited(ctx context.Context, submodule evidence.Path) (paths []evidence.Path, err error) {
	repo, prefix := git.Repo{Dir: filepath.Join(c.dir, string(submodule))}, submodule+"/"
	names, err := repo.ListHead(ctx)
	if err != nil {
		return nil, err
	}
	for _, entry := range c.have {
		if pins.Holder(c.wantPins, entry.Path) == submodule {
			names = append(names, string(entry.Path[len(prefix):]))
		}
	}
	names, err = repo.Overlap(ctx, slices.DeleteFunc(names, func(name string) bool {
		path := prefix + evidence.Path(name)
		return pins.Commit(c.wantPins, path) != "" || evidence.Match(c.tree.Exclude, path)
	}))
	for _, name := range names {
		paths = append(paths, prefix+evidence.Path(name))
	}
	return paths, err
}
