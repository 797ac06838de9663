package remedy

import (
	"cmp"
	"slices"
	"strings"

	"github.com/runagent/runagent/evidence"
)

const (
	// A list with more paths or bytes than this is too long to record or to show.
	maxPaths     = 1000
	maxPathBytes = 32 << 10
	// maxGroups is how many folders and files then stand for it.
	maxGroups = 20
	// maxFolderBytes is the longest folder name that is worth more than its parent's.
	maxFolderBytes = 200
)

// Group is one file, or a folder that stands for several of a list's files.
type Group struct {
	// Path ends in a slash for a folder.
	Path  evidence.Path
	Files []evidence.Path
}

// TooMany reports whether a list of files is too long to record or to show.
func TooMany(files []evidence.Path) bool {
	size := 0
	for _, file := range files {
		size += len(file)
	}
	return len(files) > maxPaths || size > maxPathBytes
}

// Groups returns the few folders and files that hold most of a long list, the fullest first.
// No two of them overlap.
func Groups(files []evidence.Path) []Group {
	groups := fullest(split("", slices.Sorted(slices.Values(files))))
	size := 0
	for i, group := range groups {
		if size += len(group.Path); size > maxPathBytes {
			return groups[:i]
		}
	}
	return groups
}

// Brief returns a short list as it is, and the paths of its [Groups] for a long one.
func Brief(files []evidence.Path) []evidence.Path {
	if !TooMany(files) {
		return files
	}
	var paths []evidence.Path
	for _, group := range Groups(files) {
		paths = append(paths, group.Path)
	}
	return paths
}

// split groups the sorted files beneath a folder. It names the deepest folders that it can, since
// a higher one may also hold files that are not in the list.
func split(folder evidence.Path, files []evidence.Path) (groups []Group) {
	whole := []Group{{folder, files}}
	if slices.ContainsFunc(installs, func(name string) bool { return strings.HasSuffix(string(folder), name) }) {
		return whole
	}
	for rest := files; len(rest) > 0; {
		name, _, isFolder := strings.Cut(string(rest[0][len(folder):]), "/")
		child := rest[0][:len(folder)+len(name)] + "/"
		n := 1
		for isFolder && n < len(rest) && strings.HasPrefix(string(rest[n]), string(child)) {
			n++
		}
		switch {
		case n == 1:
			groups = append(groups, Group{rest[0], rest[:1]})
		case len(child) > maxFolderBytes && n == len(files) && folder != "":
			return whole
		default:
			groups = append(groups, split(child, rest[:n])...)
		}
		rest = rest[n:]
	}
	// Stay with the parts only if those that would be named hold nine in ten of the files.
	groups = fullest(groups)
	named := 0
	for _, group := range groups {
		named += len(group.Files)
	}
	if folder != "" && named*10 < len(files)*9 {
		return whole
	}
	return groups
}

// installs are the folders that people remove or ignore as a whole.
var installs = []string{"/node_modules/", "/.venv/", "/venv/"}

func fullest(groups []Group) []Group {
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(len(b.Files), len(a.Files)) })
	return groups[:min(len(groups), maxGroups)]
}
