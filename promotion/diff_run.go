package promotion

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/core/versions"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// DiffRun shows what one run changed in its candidate, or has changed so far. Where a file's content
// was not kept, it is among the files, and a line at the end of the patch says so.
func DiffRun(ctx context.Context, c *campaign.Campaign, id string) (*Difference, error) {
	s, err := c.State(campaign.ContractOf(id))
	if err != nil {
		return nil, err
	}
	d := &differ{c: c, s: s}
	run, trace := s.Run(id), state.TraceOf(s, id)
	var after evidence.Source
	switch {
	case run == nil:
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, "runagent status", "there is no run %q: status lists a contract's runs", id))
	case run.Outcome == campaign.Running && run.Scope == roles.Write:
		var snap *campaign.Snapshot
		if snap, err = c.Observe(ctx, s, false); err == nil {
			versions.Keep(site.Of(c), s, snap)
			after = snap.Source
		}
	case !run.Changed:
		return d.difference(), nil
	case trace.Left.Object == "":
		return nil, schema.Refuse(schema.Because(schema.SourceChanged, campaign.Command("runagent", "logs", id),
			"files changed during run %s, but it had no authority to change any, or left them unreadable, so they were not recorded", id))
	default:
		after, err = c.Source(trace.Left)
	}
	if err != nil {
		return nil, err
	}
	before, err := c.Source(run.From)
	if err != nil {
		return nil, err
	}
	var unshown []evidence.Path
	for _, tree := range after.Repos {
		left, err := d.between(ctx, trace.Baselines[tree.Name].Commit, before.Tree(tree.Name), tree)
		if err != nil {
			return nil, fmt.Errorf("compare %s before and after run %s: %w", tree.Name, id, err)
		}
		unshown = append(unshown, left...)
	}
	diff := d.difference()
	for _, file := range unshown {
		diff.Patch += fmt.Sprintf("[%q changed too, but its content was not kept]\n", file)
	}
	return diff, nil
}

// between compares two states of one repository's worktree on the same baseline. It returns the files that it cannot show.
func (d *differ) between(ctx context.Context, baseline string, before, after evidence.Tree) (unshown []evidence.Path, err error) {
	// A change that both have is not the run's.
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
	checkout, err := site.Of(d.c).Checkout(ctx, after.Name)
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
		if err := d.restore(filepath.Join(temp, strconv.Itoa(i)), changes, missing); err != nil {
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
			unshown = append(unshown, path.In(after.Name))
		}
	}
	return unshown, d.add(ctx, after.Name, repo, trees[0], trees[1], paths)
}

// restore writes the changed files into a new folder, and notes those that were not kept.
func (d *differ) restore(dir string, changes []evidence.Change, missing map[evidence.Path]bool) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, change := range changes {
		kept, err := versions.Restore(site.Of(d.c), d.s, root, change)
		if err != nil {
			return err
		}
		missing[change.Path] = missing[change.Path] || !kept
	}
	return nil
}
