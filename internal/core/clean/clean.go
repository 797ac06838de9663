// Package clean saves what a closed contract has left on disk, and then removes it.
package clean

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/runagent/runagent/internal/core/pool"
	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/core/setup"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/roles"
	"github.com/runagent/runagent/schema"
)

// Cleaning is what a clean did with one contract, or would do.
type Cleaning struct {
	Contract string      `json:"contract"`
	State    state.Stage `json:"state"`
	// Removed lists folders, and Bytes is the disk space that they took.
	Removed []string `json:"removed"`
	Bytes   int64    `json:"bytes"`
	// Saved includes what an earlier clean of this contract saved.
	Saved []SavedWork `json:"saved"`
	// Kept lists what stays in the contract's folder.
	Kept []string `json:"kept"`
	// Notes tell of a `teardown` that failed, and of a candidate that another campaign owns.
	Notes []string `json:"notes,omitempty"`
}

// Take takes custody of a contract.
type Take func(ctx context.Context, id string) (*site.Custody, error)

// Run removes the worktrees, scratch checkouts and agent sessions of one closed contract or,
// with the id "", of all that have any. Work that has not landed is first saved to a ref, and
// then `teardown` runs. A contract whose work cannot be saved loses nothing and is refused, and
// the others go on. It records nothing, and can be repeated from any point. A dry run writes nothing.
func Run(ctx context.Context, c *site.Site, by state.Caller, take Take, id string, dryRun bool) ([]Cleaning, error) {
	all := []Cleaning{}
	if err := by.May(roles.Cancel); err != nil {
		return all, err
	}
	ids := []string{id}
	if id == "" {
		var err error
		if ids, err = c.Contracts(); err != nil {
			return all, err
		}
	}
	var reasons []schema.Reason
	for _, each := range ids {
		done, err := cleanOne(ctx, c, take, each, id != "", dryRun)
		if done != nil {
			all = append(all, *done)
		}
		if err != nil && ctx.Err() != nil {
			return all, ctx.Err()
		}
		if _, refused := errors.AsType[schema.Refusal](err); refused {
			reasons = append(reasons, schema.Reasons(err)...)
		} else if err != nil {
			again := remedy.Command("runagent", "clean", each)
			reasons = append(reasons, schema.Because(schema.Fault, again, "%s: %v", each, err))
		}
	}
	return all, schema.Refuse(reasons...)
}

// cleanOne returns no report on a contract that was not named and has nothing to remove.
func cleanOne(ctx context.Context, c *site.Site, take Take, id string, named, dryRun bool) (*Cleaning, error) {
	s, err := c.State(id)
	switch {
	case err != nil && (named || c.Exists(id)): // A submission that died left nothing.
		return nil, err
	case err != nil || !s.Closed() && !named:
		return nil, nil
	case !s.Closed():
		return nil, schema.Refuse(schema.Because(schema.InvalidInput, remedy.Command("runagent", "status", id),
			"%s is %s, and only a promoted or cancelled contract is cleaned: finish it, or give it up with `%s`",
			id, s.Stage(), remedy.Command("runagent", "contract", "cancel", id)))
	}
	left, err := remainsOf(ctx, c, s)
	if err != nil || left.none() && !named {
		return nil, err
	}
	if !dryRun && !left.none() {
		custody, err := take(ctx, id)
		if err != nil {
			return nil, err
		}
		defer custody.Release()
		scratch, err := disk.Acquire(ctx, c.ScratchLock(id)) // A check that began before the contract was closed.
		if err != nil {
			return nil, err
		}
		defer scratch.Release()
		if left, err = remainsOf(ctx, c, s); err != nil {
			return nil, err
		}
	}
	report := &Cleaning{Contract: id, State: s.Stage(), Removed: []string{}}
	if err := saveAndTearDown(ctx, c, s, left, report, dryRun); err != nil {
		report.Kept = []string{left.folder}
		return report, fmt.Errorf("nothing was removed, because its work could not be saved: %w", err)
	}
	if left.foreign != "" {
		report.Notes = append(report.Notes, left.foreign)
	}
	err = left.remove(ctx, c, s, report, dryRun)
	return report, errors.Join(err, left.listKept(report))
}

// saveAndTearDown waits for its turn under `serial_checks` first, so that no edit made during that
// wait goes unsaved. It gives the turn up before the removal, for which no check need wait.
func saveAndTearDown(ctx context.Context, c *site.Site, s *state.State, left *remains, report *Cleaning, dryRun bool) (err error) {
	dirs := left.present()
	for _, name := range c.Config.RepoNames() { // Checks take them in this order too.
		if repo := c.Config.Repos[name]; repo.SerialChecks && repo.Teardown != "" && dirs[name] != "" && !dryRun {
			turn, err := disk.Acquire(ctx, c.SerialLock(name))
			if err != nil {
				return err
			}
			defer turn.Release()
		}
	}
	if report.Saved, err = saveRemains(ctx, c, s, left.worktrees, dryRun); err == nil && !dryRun {
		report.Notes = setup.Teardown(ctx, c, s, dirs)
	}
	return err
}

// remains is what a closed contract still has on disk.
type remains struct {
	folder    string
	worktrees []*oldWorktree
	// disposable are the folders that never hold work.
	disposable []string
	// hollow says that the folder is there, with nothing in it to keep.
	hollow bool
	// foreign is a note on worktrees that the records name and another campaign owns, or "".
	foreign string
}

// oldWorktree is a worktree of which the folder, the registration or some trash is left.
type oldWorktree struct {
	git.Repo
	name                         string
	present, registered, trashed bool
}

// trash is where a worktree goes, in one step, once its work is saved. A half-removed worktree
// therefore never looks like one whose files were deleted as part of the work.
func (w *oldWorktree) trash() string { return filepath.Join(filepath.Dir(w.Dir), ".removing-"+w.name) }

// present returns the folders of the worktrees that are still there, by repository.
func (r *remains) present() map[string]string {
	dirs := map[string]string{}
	for _, w := range r.worktrees {
		if w.present {
			dirs[w.name] = w.Dir
		}
	}
	return dirs
}

func (r *remains) none() bool { return len(r.worktrees)+len(r.disposable) == 0 && !r.hollow }

func remainsOf(ctx context.Context, c *site.Site, s *state.State) (*remains, error) {
	folder, err := c.Folder(s)
	if err != nil {
		return nil, err
	}
	left := &remains{folder: folder}
	if owner := c.OtherOwner(s); owner != "" {
		left.foreign = fmt.Sprintf("%s is kept: it belongs to another copy of this campaign, in %s", state.Folder(s), owner)
	}
	for _, name := range []string{"result", "roles", "scratch", "setup"} {
		if dir := filepath.Join(folder, name); disk.IsFolder(dir) {
			left.disposable = append(left.disposable, dir)
		}
	}
	for _, name := range s.RepoNames() {
		if left.foreign != "" {
			break
		}
		w := &oldWorktree{Repo: git.Repo{Dir: s.Worktrees()[name]}, name: name}
		w.present = !disk.Gone(w.Dir)
		w.trashed = disk.IsFolder(w.trash())
		if _, listed := c.Config.Repos[name]; !listed && !w.present && !w.trashed {
			continue
		}
		checkout, err := c.Checkout(ctx, name)
		if err != nil {
			return nil, err
		}
		w.Repo = git.Worktree(checkout.CommonDir, s.Baselines[name].Worktree, w.Dir)
		if w.registered, err = w.OwnsRegistration(); err != nil {
			return nil, fmt.Errorf("read the registration of %s: %w", w.Dir, err)
		}
		if w.present || w.registered || w.trashed {
			left.worktrees = append(left.worktrees, w)
		}
	}
	var now Cleaning
	err = left.listKept(&now)
	left.hollow = len(now.Kept) == 0 && disk.IsFolder(folder)
	return left, err
}

// remove takes away only what runagent made and can name. Anything else stays, and so does the
// way back to the campaign from it.
func (r *remains) remove(ctx context.Context, c *site.Site, s *state.State, report *Cleaning, dryRun bool) error {
	take := func(dir string, remove func() (bytes int64, err error)) error {
		err := ctx.Err()
		var bytes int64
		if err == nil {
			bytes, err = remove()
		}
		if err != nil {
			return fmt.Errorf("remove %s: %w", dir, err)
		}
		report.Removed = append(report.Removed, dir)
		report.Bytes += bytes
		return nil
	}
	for _, w := range r.worktrees {
		if err := take(w.Dir, func() (int64, error) { return w.remove(ctx, pool.Of(c, s, w.name), dryRun) }); err != nil {
			return err
		}
	}
	for _, dir := range r.disposable {
		if err := take(dir, func() (int64, error) { return dispose(ctx, c, s, dir, dryRun) }); err != nil {
			return err
		}
	}
	if err := r.listKept(report); err != nil || dryRun || len(report.Kept) > 0 || !disk.Gone(filepath.Join(r.folder, "result")) {
		return err
	}
	for _, name := range []string{"candidate", site.PointerFile, ""} {
		if err := os.Remove(filepath.Join(r.folder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// dispose removes a folder that never holds work, and returns the space that this frees.
func dispose(ctx context.Context, c *site.Site, s *state.State, dir string, dryRun bool) (int64, error) {
	switch {
	case dryRun:
		return diskUsage(dir), nil
	case filepath.Base(dir) == "result": // A promotion that has lost the race may still be at work there.
		bytes := diskUsage(dir)
		return bytes, pool.ReclaimWorkDirs(c, s)
	case filepath.Base(dir) == "scratch":
		pool.GiveAll(ctx, c, s, dir)
	}
	bytes := diskUsage(dir)
	return bytes, disk.RemoveAll(dir)
}

// remove is for a worktree whose work is saved. It returns the space that it frees.
func (w *oldWorktree) remove(ctx context.Context, spare pool.Pool, dryRun bool) (bytes int64, err error) {
	if w.registered {
		bytes = diskUsage(w.GitDir)
	}
	if dryRun {
		return bytes + diskUsage(w.Dir, w.trash()), nil
	}
	if w.present {
		bytes += diskUsage(w.trash())
		if err := disk.RemoveAll(w.trash()); err != nil {
			return 0, err
		}
		if err := os.Rename(w.Dir, w.trash()); err != nil {
			return 0, err
		}
	}
	// The trash outlasts the registration, and tells the next clean that all of it was saved.
	if err := errors.Join(disk.MkdirAll(w.trash()), disk.SyncDir(filepath.Dir(w.Dir))); err != nil {
		return 0, err
	}
	if err := w.Unregister(ctx); err != nil {
		return 0, err
	}
	if w.present {
		spare.Give(ctx, w.trash())
	}
	bytes += diskUsage(w.trash())
	return bytes, disk.RemoveAll(w.trash())
}

// listKept notes what the folder holds that the report does not have as removed.
func (r *remains) listKept(report *Cleaning) error {
	candidate := filepath.Join(r.folder, "candidate")
	ours := append([]string{candidate, filepath.Join(r.folder, site.PointerFile)}, report.Removed...)
	for _, w := range r.worktrees {
		if slices.Contains(ours, w.Dir) {
			ours = append(ours, w.trash())
		}
	}
	report.Kept = []string{}
	for _, dir := range []string{r.folder, candidate} {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !slices.Contains(ours, path) {
				report.Kept = append(report.Kept, path)
			}
		}
	}
	return nil
}

// diskUsage is the space that removing the folders frees, as far as they can be read. A file that
// has a hard link elsewhere, as in a package manager's cache, frees none.
func diskUsage(dirs ...string) (bytes int64) {
	links := map[uint64]int64{}
	for _, dir := range dirs {
		_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, _ error) error {
			if info == nil {
				return nil
			}
			stat, ok := info.Sys().(*syscall.Stat_t)
			if ok && !info.IsDir() && stat.Nlink > 1 {
				links[stat.Ino]++
				ok = links[stat.Ino] == int64(stat.Nlink)
			}
			if ok {
				bytes += stat.Blocks * 512
			}
			return nil
		})
	}
	return bytes
}
