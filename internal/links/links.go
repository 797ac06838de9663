// Package links follows symlinks within a tree of files, such as a commit, and never out of it.
package links

import (
	"errors"
	"path"
	"path/filepath"
	"strings"
)

// The reasons for which a path leads to nothing in its tree.
var (
	ErrOutside = errors.New("a link leads outside")
	ErrCircle  = errors.New("links lead in a circle")
)

// limit is as many symlinks as Linux follows in one path.
const limit = 40

// Follow returns the path, free of links, to which a path from the top of a tree leads.
//
// target gives a link's target, and "" for anything else. It is asked only about paths that have no link before
// their last name, and last about the result. Its error ends the search.
func Follow(at string, target func(at string) (string, error)) (string, error) {
	if path.IsAbs(at) {
		return "", ErrOutside
	}
	resolved, rest := ".", strings.Split(at, "/")
	for followed := 0; len(rest) > 0; {
		if resolved, rest = path.Join(resolved, rest[0]), rest[1:]; !filepath.IsLocal(resolved) {
			return "", ErrOutside
		}
		to, err := target(resolved)
		switch {
		case err != nil:
			return "", err
		case to == "":
			continue
		case path.IsAbs(to):
			return "", ErrOutside
		case followed == limit:
			return "", ErrCircle
		}
		followed++
		resolved, rest = path.Dir(resolved), append(strings.Split(to, "/"), rest...)
	}
	return resolved, nil
}
