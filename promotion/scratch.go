package promotion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/runagent/runagent/campaign"
	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/candidate"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/pool"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/message"
	"github.com/runagent/runagent/internal/ports"
	"github.com/runagent/runagent/schema"
)

// logWindow is how much of the end of a log is searched for the cause of a failure.
const logWindow = 1 << 20

// scratch is a copy of one snapshot in which commands run. Whoever uses it holds the contract's
// scratch checkout.
type scratch struct {
	c    *campaign.Campaign
	s    *campaign.State
	snap *campaign.Snapshot
	in   campaign.Confinement
	// origins, by repository, replace the default: the snapshot's changes on top of the baseline.
	origins map[string]origin
	// note is told of a teardown that failed.
	note func(string)

	// dirs are the checkouts, and files and pins what each must still hold after a command.
	dirs  map[string]string
	files map[string]evidence.Manifest
	pins  map[string][]evidence.Pin
}

// origin is the commit that a scratch checkout's files are a change to.
type origin struct {
	commit  string
	changed []evidence.Path
	// staged, if set, is the tree of those files. They are then not committed, but staged on this branch for these hooks.
	staged string
	branch string
	hooks  git.Hooks
}

// originOf returns a repository's origin: the one that is given, or else the baseline. Integrated work
// that never had a candidate is a change to what its checkout has committed.
func originOf(ctx context.Context, checkout git.Repo, s *campaign.State, snap *campaign.Snapshot,
	origins map[string]origin, repo string) (from origin, err error) {
	from, given := origins[repo]
	if !given {
		from = origin{commit: s.Baselines[repo].Commit, changed: snap.ChangedPaths(repo)}
	}
	if from.commit == "" {
		from.commit, err = checkout.Head(ctx)
	}
	return from, err
}

// use brings the kept scratch checkout back to exactly the bound files, sets it up, calls work, and
// tears it down. work is also told how the setup was refused, if it was. All of it has the same ports.
func (p *scratch) use(ctx context.Context, work func(ctx context.Context, setup schema.Refusal) error) error {
	ctx, release, err := ports.Reserve(ctx)
	if err != nil {
		return err
	}
	defer release()
	if err := p.fill(ctx); err != nil {
		return err
	}
	defer func() {
		for _, note := range setup.Teardown(ctx, site.Of(p.c), p.s, p.dirs) {
			p.note(note)
		}
	}()
	err = p.setUp(ctx)
	refusal, refused := errors.AsType[schema.Refusal](err)
	if err != nil && !refused {
		return err
	}
	return work(ctx, refusal)
}

func (p *scratch) fill(ctx context.Context) error {
	root, err := p.c.ScratchDir(p.s)
	if err != nil {
		return err
	}
	p.dirs = map[string]string{}
	p.files = maps.Clone(p.snap.Manifests)
	p.pins = map[string][]evidence.Pin{}
	copies := slices.ContainsFunc(slices.Collect(maps.Values(p.c.Config.Repos)), func(repo campaign.Repo) bool { return len(repo.Copy) > 0 })
	for name, m := range p.snap.Manifests {
		p.dirs[name] = filepath.Join(root, name)
		p.in = p.in.Writing(p.dirs[name])
		if err := pool.Of(site.Of(p.c), p.s, name).Mirror(ctx, p.snap.Dirs[name], p.dirs[name], m); err != nil {
			return err
		}
		if copies {
			touch(p.dirs[name], m)
		}
		if err := p.makeRepository(ctx, name); err != nil {
			return err
		}
	}
	if err := p.sweep(root); err != nil {
		return err
	}
	return p.linkInputs()
}

// touch makes the files newer than any build that `copy` brings, which is of other bytes.
func touch(dir string, m evidence.Manifest) {
	now := unix.NsecToTimespec(time.Now().UnixNano())
	for _, entry := range m {
		// Mirror has just proved that the file is there, and ours.
		_ = unix.UtimesNanoAt(unix.AT_FDCWD, filepath.Join(dir, string(entry.Path)), []unix.Timespec{now, now}, unix.AT_SYMLINK_NOFOLLOW)
	}
}

// makeRepository gives a checkout a git folder of its own, as a CI job would have.
func (p *scratch) makeRepository(ctx context.Context, name string) error {
	checkout, err := checkoutOf(ctx, p.c, name)
	if err != nil {
		return err
	}
	from, err := originOf(ctx, checkout, p.s, p.snap, p.origins, name)
	if err != nil {
		return err
	}
	stale, err := p.restoreHooks(ctx, checkout, name, from)
	if err != nil {
		return err
	}
	work := workOf(p.s, p.snap, p.snap.Source.Tree(name).Digest)
	if len(p.snap.Source.Tree(name).Pins) > 0 { // The trailer's digest is of the files alone.
		work.Digest = p.snap.Manifests[name].Digest()
	}
	err = checkout.MakeScratch(ctx, git.Scratch{
		Dir: p.dirs[name], Files: evidence.Strings(p.files[name].Paths()), Changed: evidence.Strings(from.changed), Parent: from.commit,
		Branch: cmp.Or(from.branch, "runagent/"+p.s.Contract.ID), Target: p.s.Branches[name],
		Message: message.Write(p.c.Config.Repos[name].Commit.Message, work), Staged: from.staged, Stale: stale,
	})
	if refused, ok := errors.AsType[*git.UnstorableError](err); ok {
		return candidate.CannotStore(refused, p.snap, name)
	} else if err != nil {
		return fmt.Errorf("make the scratch checkout of %s a repository: %w", name, err)
	}
	if err := p.repin(ctx, checkout, name, from); err != nil {
		return fmt.Errorf("pin the submodules in the scratch checkout of %s: %w", name, err)
	}
	return nil
}

// repin gives a checkout the bound pins in place of those of the commit that it stands on. Otherwise
// `git submodule update` would fetch other commits than the evidence names.
func (p *scratch) repin(ctx context.Context, checkout git.Repo, name string, from origin) error {
	tree, repo := p.snap.Source.Tree(name), git.Repo{Dir: p.dirs[name]}
	if tree.Pins == nil {
		return nil
	}
	found, err := pins.Read(ctx, repo, tree.Exclude)
	if err != nil {
		return err
	}
	if updates := pins.Updates(found.Pins(nil), tree.Pins); len(updates) > 0 && from.staged == "" {
		if err := repo.Repin(ctx, checkout, updates); err != nil {
			return err
		}
		found, err = pins.Read(ctx, repo, tree.Exclude)
	}
	p.pins[name] = found.Pins(nil)
	return err
}

func (p *scratch) setUp(ctx context.Context) error {
	if !slices.ContainsFunc(slices.Collect(maps.Keys(p.dirs)), func(name string) bool { return p.c.Config.Repos[name].Prepared() }) {
		return nil
	}
	if err := setup.Run(ctx, site.Of(p.c), p.s, p.dirs); err != nil {
		return err
	}
	changed, err := p.changed(ctx)
	if err == nil && len(changed) > 0 {
		next := campaign.Command("runagent", "diff", p.s.ID)
		if p.s.ID == "" {
			next = p.c.Config.EditCommand()
		}
		err = schema.Refuse(campaign.About(schema.Because(schema.CheckFailed, next,
			"setup changed bound files in the scratch checkout, so no check would be about them: bring them up to date in the candidate, or list them under `exclude`"), changed))
	}
	return err
}

// sweep removes what an earlier command left beside the checkouts.
func (p *scratch) sweep(root string) error {
	entries, err := os.ReadDir(root)
	for _, entry := range entries {
		if p.dirs[entry.Name()] == "" {
			err = errors.Join(err, disk.RemoveAll(filepath.Join(root, entry.Name())))
		}
	}
	return err
}

// linkInputs lets commands find, at its usual path, an input that is not a bound file.
func (p *scratch) linkInputs() error {
	home := p.dirs[p.c.HomeRepo()]
	if home == "" || len(p.s.Inputs) == 0 {
		return nil
	}
	root, err := os.OpenRoot(home)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, input := range p.s.Inputs {
		path := string(input.Path)
		if _, changed := p.snap.Source.Change(input.Path.In(p.c.HomeRepo())); changed {
			continue // If the work has deleted it, no check may find it there.
		}
		if _, err := root.Lstat(path); err == nil || root.MkdirAll(filepath.Dir(path), 0o755) != nil {
			continue // Bound files hold that place.
		}
		if err := root.Symlink(p.c.FilePath(p.s, input), path); err != nil {
			return err
		}
	}
	return nil
}

// changed lists the bound files and pins that are no longer as they were put there.
func (p *scratch) changed(ctx context.Context) (files []evidence.Path, err error) {
	for _, name := range slices.Sorted(maps.Keys(p.files)) {
		now, err := evidence.Hash(ctx, p.dirs[name], p.files[name].Paths())
		if err != nil {
			return nil, err
		}
		for _, change := range p.files[name].Changes(now) {
			files = append(files, change.Path.In(name))
		}
		files = append(files, p.movedPins(ctx, name)...)
	}
	return files, ctx.Err()
}

// movedPins lists the submodules that a command has left at another commit. A command may do as it
// likes with .git, so pins that can no longer be read have not moved.
func (p *scratch) movedPins(ctx context.Context, name string) (paths []evidence.Path) {
	if len(p.pins[name]) == 0 {
		return nil
	}
	found, _ := pins.Read(ctx, git.Repo{Dir: p.dirs[name]}, p.snap.Source.Tree(name).Exclude)
	for _, pin := range found.Pins(p.pins[name]) {
		if before := pins.Commit(p.pins[name], pin.Path); before != "" && before != pin.Commit {
			paths = append(paths, pin.Path.In(name))
		}
	}
	return paths
}
