package changes

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/versions"
)

// Apart lists, as REPO/PATH, the files that [Comparer.Between] could not simply compare.
type Apart struct {
	// Unkept differ, and their earlier content was not kept. They are among the visit's paths, and alike in its trees.
	Unkept []evidence.Path
	// Rebased are those of the work's files whose baseline has changed. They are compared with that, as
	// the work may overwrite what it has gained without changing at all.
	Rebased []evidence.Path
}

// Between compares two states of the work, as changes to these baselines, which are those of after.
func (c Comparer) Between(ctx context.Context, baselines map[string]state.Baseline, before, after evidence.Source) (apart Apart, err error) {
	for _, tree := range after.Repos {
		earlier := before.Tree(tree.Name)
		rebased, err := c.rebased(earlier, tree)
		if err != nil {
			return apart, fmt.Errorf("compare two baselines of %s: %w", tree.Name, err)
		}
		earlier.Changes = slices.DeleteFunc(slices.Clone(earlier.Changes), func(change evidence.Change) bool { return rebased[change.Path] })
		unkept, err := c.between(ctx, baselines[tree.Name].Commit, earlier, tree)
		if err != nil {
			return apart, fmt.Errorf("compare two states of %s: %w", tree.Name, err)
		}
		apart.Unkept = append(apart.Unkept, unkept...)
		for path := range rebased {
			apart.Rebased = append(apart.Rebased, path.In(tree.Name))
		}
	}
	return apart, nil
}

// rebased returns the files that after changes, and that differ between the two baselines.
func (c Comparer) rebased(before, after evidence.Tree) (map[evidence.Path]bool, error) {
	if before.Base == after.Base {
		return nil, nil
	}
	then, thenErr := c.Site.Base(before.Base)
	now, nowErr := c.Site.Base(after.Base)
	paths := map[evidence.Path]bool{}
	for _, change := range after.Changes {
		if then.State(change.Path) != now.State(change.Path) {
			paths[change.Path] = true
		}
	}
	return paths, errors.Join(thenErr, nowErr)
}

func (c Comparer) between(ctx context.Context, baseline string, before, after evidence.Tree) (unkept []evidence.Path, err error) {
	// A change that both have is no difference between them.
	both := map[evidence.Change]int{}
	for _, change := range slices.Concat(before.Changes, after.Changes) {
		both[change]++
	}
	var paths []evidence.Path
	var sides [2][]evidence.Change
	for i, tree := range []evidence.Tree{before, after} {
		sides[i] = slices.DeleteFunc(slices.Clone(tree.Changes), func(change evidence.Change) bool { return both[change] == 2 })
		for _, change := range sides[i] {
			paths = append(paths, change.Path)
		}
	}
	if paths = slices.Compact(slices.Sorted(slices.Values(paths))); len(paths) == 0 {
		return nil, nil
	}
	checkout, err := c.Site.Checkout(ctx, after.Name)
	if err != nil {
		return nil, err
	}
	repo, remove, err := checkout.Throwaway()
	if err != nil {
		return nil, err
	}
	defer remove()
	temp, err := os.MkdirTemp("", "runagent-diff-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(temp) }()
	missing := map[evidence.Path]bool{}
	for i, changes := range sides {
		if err := c.restore(filepath.Join(temp, strconv.Itoa(i)), after.Name, changes, missing); err != nil {
			return nil, err
		}
	}
	var trees [2]string
	for i, changes := range sides {
		var laid []string
		for _, change := range changes {
			if missing[change.Path] = missing[change.Path] || pins.Holder(after.Pins, change.Path) != ""; !missing[change.Path] {
				laid = append(laid, string(change.Path))
			}
		}
		if trees[i], err = repo.Lay(ctx, baseline, filepath.Join(temp, strconv.Itoa(i)), laid); err != nil {
			return nil, err
		}
	}
	for _, path := range paths {
		if missing[path] {
			unkept = append(unkept, path.In(after.Name))
		}
	}
	return unkept, c.Visit(Trees{Name: after.Name, Repo: repo, From: trees[0], To: trees[1], Paths: paths})
}

// restore writes one repository's changed files into a new folder, and notes those that were not kept.
func (c Comparer) restore(dir, repo string, changes []evidence.Change, missing map[evidence.Path]bool) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, change := range changes {
		kept, err := versions.Restore(c.Site, c.State, root, repo, change)
		if err != nil {
			return err
		}
		missing[change.Path] = missing[change.Path] || !kept
	}
	return nil
}
