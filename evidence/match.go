package evidence

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// Match reports whether any of the globs covers p. In a glob, * stays within one name and
// ** spans folders. A glob that names a folder, that is, one that ends in a slash or in a name
// without wildcards ("src", "src/", "./src", "**/testdata"), covers everything beneath it.
// "." and "**" cover everything; an empty glob covers nothing.
func Match(globs []string, p Path) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		matches, _ := matchGlob(glob, p)
		return matches
	})
}

// matchFolder reports whether one of the globs covers everything that could lie beneath p.
func matchFolder(globs []string, p Path) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		_, beneath := matchGlob(glob, p)
		return beneath
	})
}

func matchGlob(glob string, p Path) (matches, beneath bool) {
	if glob == "" {
		return false, false
	}
	for strings.HasPrefix(glob, "./") {
		glob = glob[2:]
	}
	if glob == "" || glob == "." || glob == "**" {
		return true, true
	}
	glob, folder := strings.CutSuffix(glob, "/")
	if plain := strings.TrimSuffix(glob, "/**"); !strings.ContainsAny(plain, `*?[{\`) {
		return p.within(Path(plain)), p.within(Path(plain))
	}
	last := glob[strings.LastIndexByte(glob, '/')+1:]
	if last != "**" && (folder || !strings.ContainsAny(last, "*?[")) {
		if matches, _ = doublestar.Match(glob, string(p)); matches {
			return true, true
		}
		glob, last = glob+"/**", "**"
	}
	matches, _ = doublestar.Match(glob, string(p)) // A malformed glob matches nothing.
	return matches, matches && last == "**"
}
