package candidate

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// baselinePins are the pins of one repository's baseline.
type baselinePins struct {
	pins  []evidence.Pin
	files evidence.Manifest
	// unbound says that there are pins, and that the release that stored the manifest left them out.
	unbound bool
}

// readBaselinePins asks git only if the stored manifest has no pins though there is a sign of a
// submodule, in the baseline's files or, as seen says, in the tree that is compared with it.
func readBaselinePins(ctx context.Context, c *site.Site, s *state.State, repo string, seen bool) (baselinePins, error) {
	var base baselinePins
	var err error
	baseline := s.Baselines[repo]
	if base.files, err = c.Base(baseline.Manifest); err != nil {
		return base, err
	}
	base.pins, err = c.BasePins(baseline.Manifest)
	if err != nil || len(base.pins) > 0 || baseline.Commit == "" || !seen && !pins.Declared(base.files) {
		return base, err
	}
	checkout, err := c.Checkout(ctx, repo)
	if err != nil {
		return base, err
	}
	base.pins, err = pins.Committed(ctx, checkout.Repo, baseline.Commit)
	base.unbound = len(base.pins) > 0
	return base, err
}

// bind returns the [evidence.Tree.Pins] of a tree with these pins and files. Pins that the baseline
// left unbound stay so until one moves, so that what was recorded about that tree still counts.
func (base baselinePins) bind(all []evidence.Pin, files evidence.Manifest, exclude []string) []evidence.Pin {
	bound := pins.Bound(all, files, exclude)
	switch {
	case base.unbound && len(pins.Updates(pins.Bound(base.pins, files, exclude), bound)) == 0:
		return nil
	case len(bound) > 0:
		return bound
	case len(base.pins) > 0 || pins.Declared(files):
		return []evidence.Pin{}
	}
	return nil
}

// observePins returns the pins to bind for a working tree whose bound files are given.
func observePins(ctx context.Context, c *site.Site, s *state.State, name string,
	repo git.Repo, files evidence.Manifest) ([]evidence.Pin, error) {
	exclude := c.Config.Exclude[name]
	found, err := pins.Read(ctx, repo, exclude)
	if err != nil {
		return nil, err
	}
	base, err := readBaselinePins(ctx, c, s, name, len(found) > 0)
	if err != nil {
		return nil, err
	}
	// Integrated work may have no baseline to tell which release bound it. Its last checkpoint then tells.
	if last, recorded := s.LastSource(true); recorded && !s.Pinned() && pins.Declared(files) {
		source, err := c.Source(last)
		if tree := source.Tree(name); err != nil || tree.Pins == nil && tree.Digest == files.Digest() {
			return nil, err
		}
	}
	return base.bind(found.Pins(base.pins), files, exclude), nil
}

// committedPins returns the pins to bind for a checkout of a commit, whose bound files are given.
func committedPins(ctx context.Context, c *site.Site, s *state.State, name, commit string,
	files evidence.Manifest) ([]evidence.Pin, error) {
	base, err := readBaselinePins(ctx, c, s, name, false)
	if err != nil {
		return nil, err
	}
	if commit == s.Baselines[name].Commit && len(base.pins) == 0 {
		return base.bind(nil, files, nil), nil
	}
	checkout, err := c.Checkout(ctx, name)
	if err != nil {
		return nil, err
	}
	all, err := pins.Committed(ctx, checkout.Repo, commit)
	if err == nil && len(all) > 0 && len(base.pins) == 0 {
		base, err = readBaselinePins(ctx, c, s, name, true)
	}
	return base.bind(all, files, c.Config.Exclude[name]), err
}

// ChangedPins refuses a candidate that has moved, added or removed a submodule in one repository.
// Only files are laid over the tip, so a promotion or a rebase would drop that change.
func ChangedPins(ctx context.Context, c *site.Site, s *state.State, snap *state.Snapshot, name string) error {
	tree := snap.Source.Tree(name)
	if tree.Pins == nil || snap.Integrated {
		return nil
	}
	base, err := readBaselinePins(ctx, c, s, name, len(tree.Pins) > 0)
	if err != nil {
		return err
	}
	// Nested pins come and go with the files of the submodule that holds them, which [InSubmodules] looks at.
	from := pins.Bound(pins.Bound(base.pins, base.files, tree.Exclude), snap.Manifests[name], nil)
	to := pins.Bound(tree.Pins, base.files, nil)
	changed := pins.Changed(from, to)
	if len(changed) == 0 {
		return nil
	}
	worktree, err := Worktree(ctx, c, s, name)
	if err != nil {
		return err
	}
	var paths []evidence.Path
	var steps []string
	for _, path := range changed {
		if slices.ContainsFunc(changed, func(outer evidence.Path) bool { return pins.Beneath(path, outer) }) {
			continue
		}
		restore, err := restorePin(ctx, s, worktree, s.Baselines[name].Commit, from, path)
		if err != nil {
			return fmt.Errorf("find how to restore the submodule %s: %w", path.In(name), err)
		}
		paths = append(paths, path.In(name))
		steps = append(steps, restore...)
	}
	return schema.Refuse(remedy.About(schema.Because(schema.ScopeViolation, strings.Join(steps, " && "),
		"these submodules were added, removed or moved to another commit, and that cannot land from a candidate: "+
			"put them back; to keep such a change, commit it on the target branch yourself, and then rebase"), paths))
}

// RescueBranch names a branch for a commit that only a submodule's HEAD leads to.
func RescueBranch(s *state.State, commit string) string {
	return fmt.Sprintf("runagent/%s-%.7s", s.ID, commit)
}

// restorePin returns the commands that give a path the baseline's pin again, or none if it had none.
// They delete no file, and leave a branch on any commit that only the submodule's HEAD leads to.
func restorePin(ctx context.Context, s *state.State, worktree git.Repo, baseline string,
	want []evidence.Pin, path evidence.Path) ([]string, error) {
	holder := pins.Holder(want, path)
	holderDir, dir := filepath.Join(worktree.Dir, string(holder)), filepath.Join(worktree.Dir, string(path))
	inHolder := strings.TrimPrefix(string(path), string(holder)+"/")
	commit := pins.Commit(want, path)
	if commit == "" {
		return []string{remedy.Command("git", "-C", holderDir, "update-index", "--force-remove", "--", inHolder)}, nil
	}
	steps := []string{
		remedy.Command("git", "-C", holderDir, "update-index", "--add", "--replace", "--cacheinfo", "160000,"+commit+","+inHolder),
	}
	sub, head, err := worktree.CheckedOutSubmodule(ctx, string(path))
	if err != nil || head == commit {
		return steps, err
	}
	if head != "" {
		reachable, err := sub.Reachable(ctx, head)
		if !reachable {
			steps = append(steps, remedy.Command("git", "-C", dir, "branch", RescueBranch(s, head), head))
		}
		return append(steps, remedy.Command("git", "-C", dir, "checkout", "--quiet", "--detach", commit)), err
	}
	steps = append(steps, remedy.Command("mkdir", "-p", dir))
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return steps, nil
	}
	// `git rm` deletes the folder, but not the registrations of the submodules that were checked out in it.
	filled, err := worktree.FilledSubmodules(ctx, baseline)
	for _, sub := range slices.Backward(filled) {
		if strings.HasPrefix(sub.Dir+"/", dir+"/") {
			link := remedy.Command("printf", `gitdir: %s\n`, sub.GitDir) + " > " + remedy.Command(filepath.Join(sub.Dir, ".git"))
			steps = append(steps, link, remedy.Command("git", "-C", sub.Dir, "checkout-index", "--all"))
		}
	}
	return steps, err
}
