// Package pins reads and compares the commits that a tree names for its submodules. Every list of
// pins is sorted by path. A nested pin is that of a submodule of a submodule, with its path from the top.
package pins

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/git"
)

// Found is what a working tree says of its submodules, by path.
type Found map[string]git.Pin

// Read finds a working tree's submodules, less those that exclude matches.
func Read(ctx context.Context, repo git.Repo, exclude []string) (Found, error) {
	found, err := repo.Pins(ctx, func(path string) bool { return excluded(exclude, evidence.Path(path)) })
	if err != nil {
		return nil, fmt.Errorf("read the submodules of %s: %w", repo.Dir, err)
	}
	return found, nil
}

// Pins gives each submodule one commit. Of one that is checked out at one commit and staged at
// another, it takes the one that is not the expected pin, so that neither hides a change to the other.
func (f Found) Pins(expected []evidence.Pin) []evidence.Pin {
	commits := map[string]string{}
	for path, pin := range f {
		commits[path] = pin.Staged
		if pin.CheckedOut != "" && pin.CheckedOut != Commit(expected, evidence.Path(path)) {
			commits[path] = pin.CheckedOut
		}
	}
	return fromMap(commits)
}

// Committed returns the pins of a commit, with the nested ones that repo's checked-out submodules can tell.
func Committed(ctx context.Context, repo git.Repo, commit string) ([]evidence.Pin, error) {
	commits, err := repo.CommittedPins(ctx, commit)
	if err != nil {
		return nil, fmt.Errorf("read the submodules of %.12s in %s: %w", commit, repo.Dir, err)
	}
	return fromMap(commits), nil
}

func fromMap(commits map[string]string) (pins []evidence.Pin) {
	for path, commit := range commits {
		pins = append(pins, evidence.Pin{Path: evidence.Path(path), Commit: commit})
	}
	return Sorted(pins)
}

// Sorted sorts pins in place, and returns them.
func Sorted(pins []evidence.Pin) []evidence.Pin {
	slices.SortFunc(pins, func(a, b evidence.Pin) int { return cmp.Compare(a.Path, b.Path) })
	return pins
}

func excluded(globs []string, path evidence.Path) bool {
	return evidence.Match(globs, path) || Beneath(path+"/", "campaign/runtime")
}

// Without returns the pins that exclude does not match, and that lie in no submodule that it matches.
func Without(pins []evidence.Pin, exclude []string) []evidence.Pin {
	return slices.DeleteFunc(slices.Clone(pins), func(pin evidence.Pin) bool {
		for path := pin.Path; path != ""; path = Holder(pins, path) {
			if excluded(exclude, path) {
				return true
			}
		}
		return false
	})
}

// Bound returns the pins that a binding of these files covers: none that is excluded, and a nested
// one only if the submodule that holds it has bound files.
func Bound(pins []evidence.Pin, files evidence.Manifest, exclude []string) []evidence.Pin {
	return slices.DeleteFunc(Without(pins, exclude), func(pin evidence.Pin) bool {
		holder := Holder(pins, pin.Path)
		return holder != "" && !HasFiles(files, holder)
	})
}

// Outermost returns the pins that the repository's own commits hold.
func Outermost(pins []evidence.Pin) []evidence.Pin {
	return slices.DeleteFunc(slices.Clone(pins), func(pin evidence.Pin) bool { return Holder(pins, pin.Path) != "" })
}

// Commit returns the pin at a path, or "" if there is none.
func Commit(pins []evidence.Pin, path evidence.Path) string {
	i, found := slices.BinarySearchFunc(pins, path, func(pin evidence.Pin, path evidence.Path) int {
		return cmp.Compare(pin.Path, path)
	})
	if !found {
		return ""
	}
	return pins[i].Commit
}

// Holder returns the innermost submodule that a path lies beneath, or "".
func Holder(pins []evidence.Pin, path evidence.Path) evidence.Path {
	for end := len(path) - 1; end > 0; end-- {
		if path[end] == '/' && Commit(pins, path[:end]) != "" {
			return path[:end]
		}
	}
	return ""
}

// Changed returns the sorted paths whose pin was moved, added or removed.
func Changed(from, to []evidence.Pin) (paths []evidence.Path) {
	for _, pin := range slices.Concat(from, to) {
		if Commit(from, pin.Path) != Commit(to, pin.Path) {
			paths = append(paths, pin.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Updates returns what [git.Repo.WithPins] needs to turn one tree's outermost pins into another's.
func Updates(from, to []evidence.Pin) map[string]string {
	to = Outermost(to)
	updates := map[string]string{}
	for _, path := range Changed(Outermost(from), to) {
		updates[string(path)] = Commit(to, path)
	}
	return updates
}

// Beneath reports whether a path lies inside a folder.
func Beneath(path, folder evidence.Path) bool {
	return strings.HasPrefix(string(path), string(folder)+"/")
}

// HasFiles reports whether any of the files lies beneath a folder.
func HasFiles(files evidence.Manifest, folder evidence.Path) bool {
	i, _ := slices.BinarySearchFunc(files, folder+"/", func(entry evidence.Entry, path evidence.Path) int {
		return cmp.Compare(entry.Path, path)
	})
	return i < len(files) && Beneath(files[i].Path, folder)
}

// Declared reports whether the files include a .gitmodules. An empty one, which removing the last
// submodule leaves behind, does not count.
func Declared(files evidence.Manifest) bool {
	state := files.State(".gitmodules")
	return state != "" && !strings.HasSuffix(state, evidence.Digest(nil))
}
