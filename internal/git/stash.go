package git

import (
	"context"
	"io/fs"
	"maps"
	"slices"
)

// Step is a git command for the user to run, with the paths that follow its arguments.
type Step struct {
	Args  []string
	Paths []string
}

// StashSteps returns the commands that put the work that is in the way into git's stash, and leave
// the rest of the working tree as it is. A step with no paths is to be left out. unstashable are the
// paths that no stash can hold, which must be moved away first: a repository, a FIFO, a link in place of a folder.
//
// `git stash` alone fails on a staged deletion, on a change that is only staged, and while any file
// is marked intent-to-add. It does not see a change that the index is told to overlook.
func (r Repo) StashSteps(ctx context.Context, own OwnWork) (steps []Step, unstashable []string, err error) {
	intended, err := r.IntendedToAdd(ctx)
	if err != nil {
		return nil, nil, err
	}
	var unstage, missing, stagedEdits, stash []string
	folders := parentSet(own.Paths)
	asCommitted := map[string]indexEntry{}
	for _, path := range own.Paths {
		mode, onDisk := own.found[path]
		committed, isCommitted := own.committed[path]
		staged, isStaged := own.staged[path]
		if _, only := slices.BinarySearch(intended, path); only {
			isStaged = false
		}
		if onDisk && !mode.IsRegular() && (mode&fs.ModeSymlink == 0 || folders[path]) {
			unstashable = append(unstashable, path)
			if !isCommitted {
				unstage = append(unstage, path)
				continue
			}
			onDisk = false
		}
		switch {
		case isCommitted && !isStaged:
			unstage = append(unstage, path)
		case isStaged && !isCommitted && !onDisk:
			missing = append(missing, path)
		case isStaged && isCommitted && onDisk && staged.treeEntry != committed:
			stagedEdits = append(stagedEdits, path)
			asCommitted[path] = indexEntry{treeEntry: committed}
		}
		if onDisk || isStaged || isCommitted {
			stash = append(stash, path)
		}
	}
	edited, err := r.edited(ctx, stagedEdits, asCommitted, own.found)
	if err != nil {
		return nil, nil, err
	}
	skipped, assumed := own.hidden(own.Paths)
	stillIntended := slices.DeleteFunc(without(intended, own.Paths), func(path string) bool {
		info, _ := lstatIn(r.Dir, path)
		return info == nil
	})
	return []Step{
		{[]string{"update-index", "--no-skip-worktree"}, skipped},
		{[]string{"update-index", "--no-assume-unchanged"}, assumed},
		{[]string{"reset", "-q"}, append(unstage, intended...)},
		// These files are as committed, so the staged version overwrites nothing of the user's.
		{[]string{"checkout-index", "--force"}, append(missing, without(stagedEdits, edited)...)},
		{[]string{"stash", "push", "--all"}, stash},
		{[]string{"add", "--intent-to-add", "--force"}, stillIntended},
	}, unstashable, nil
}

// IntendedToAdd returns the sorted paths that `git add --intent-to-add` has marked.
func (r Repo) IntendedToAdd(ctx context.Context) ([]string, error) {
	added := func(visibility string) ([]string, error) {
		out, err := r.line(ctx, "diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", visibility, "HEAD", "--")
		return splitNUL(out), err
	}
	all, err := added("--ita-visible-in-index")
	if err != nil || len(all) == 0 {
		return nil, err
	}
	staged, err := added("--ita-invisible-in-index")
	slices.Sort(all)
	return without(all, staged), err
}

// Assumed returns all the paths that are marked assume-unchanged. A stash of the whole working tree
// discards their changes.
func (own OwnWork) Assumed() []string {
	_, assumed := own.hidden(slices.Sorted(maps.Keys(own.staged)))
	return assumed
}

// hidden returns those of the paths whose changes the index is told to overlook, by the mark that says so.
func (own OwnWork) hidden(paths []string) (skipped, assumed []string) {
	for _, path := range paths {
		if own.staged[path].skipped {
			skipped = append(skipped, path)
		}
		if own.staged[path].assumed {
			assumed = append(assumed, path)
		}
	}
	return skipped, assumed
}

func without(paths, unwanted []string) []string {
	sorted := slices.Sorted(slices.Values(unwanted))
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, found := slices.BinarySearch(sorted, path)
		return found
	})
}
