package instructions

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// foreign are the folders whose instructions are other projects'.
var foreign = []string{"node_modules", "vendor", "testdata"}

// folderOf returns the folder to which a file gives instructions, or "". A link may stand for `.claude`.
func folderOf(file string) string {
	switch name, dir := path.Base(file), path.Dir(file); {
	case name == "CLAUDE.md" && path.Base(dir) == ".claude":
		return path.Dir(dir)
	case name == ".claude" || slices.Contains(names, name):
		return dir
	}
	return ""
}

// MayHold reports whether a repository that has this file may have instructions.
func MayHold(file string) bool {
	return (strings.HasSuffix(file, ".md") || strings.HasSuffix(file, ".claude")) && folderOf(file) != ""
}

// InScope returns the folders beneath the top that have instructions, and in which one of the globs covers files.
func InScope(files, globs []string) (folders []string) {
	for _, file := range files {
		if MayHold(file) && slices.ContainsFunc(globs, func(glob string) bool { return reaches(glob, folderOf(file)) }) {
			folders = append(folders, folderOf(file))
		}
	}
	return outermostFirst(folders)
}

// Above returns the folders beneath the top that hold some files.
func Above(files []string) (folders []string) {
	for _, file := range files {
		for dir := path.Dir(file); dir != "." && dir != "/"; dir = path.Dir(dir) {
			folders = append(folders, dir)
		}
	}
	return outermostFirst(folders)
}

func outermostFirst(folders []string) []string {
	slices.SortFunc(folders, func(a, b string) int {
		return cmp.Or(cmp.Compare(strings.Count(a, "/"), strings.Count(b, "/")), cmp.Compare(a, b))
	})
	return slices.DeleteFunc(slices.Compact(folders), func(folder string) bool { return folder == "." })
}

// reaches reports whether a glob may cover a file beneath a folder. A foreign folder must be named in it.
func reaches(glob, folder string) bool {
	steps := strings.Split(path.Clean(glob), "/")
	anything := false
	for i, name := range strings.Split(folder, "/") {
		if slices.Contains(foreign, name) && !slices.Contains(steps, name) {
			return false
		}
		// Past its end a glob covers all, and a brace that holds a slash is not worth following.
		if anything = anything || i >= len(steps) || steps[i] == "**" || steps[i] == "."; !anything {
			matches, err := doublestar.Match(steps[i], name)
			if anything = err != nil || !doublestar.ValidatePattern(steps[i]); !matches && !anything {
				return false
			}
		}
	}
	return true
}
