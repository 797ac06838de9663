package git

import (
	"context"
	"fmt"
	"strings"
)

// Lay returns base's tree with each of the paths as it is in the folder from, which need hold
// nothing else. A path that is absent there is deleted. Files are stored as `git add` would store
// them, under the attributes in from or else in base, but also when they are ignored, and with
// their executable bit whatever core.fileMode says. A path inside a submodule is refused.
// No working tree and no real index is touched.
func (r Repo) Lay(ctx context.Context, base, from string, paths []string) (tree string, err error) {
	if err := checkPaths(paths); err != nil {
		return "", err
	}
	index, err := r.newTempIndex(from)
	if err != nil {
		return "", err
	}
	defer index.remove()
	links, err := index.load(ctx, base, r.gitlinks)
	if err != nil {
		return "", err
	}
	present, absent, err := sortOut(from, paths, links)
	if err != nil {
		return "", err
	}
	// Deletions go first, so that a deleted .gitattributes no longer applies.
	if len(absent) > 0 {
		if _, err := index.run(ctx, joinNUL(absent), "update-index", "--force-remove", "-z", "--stdin"); err != nil {
			return "", err
		}
	}
	if len(present) > 0 {
		if _, err := index.run(ctx, joinNUL(present), "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
			return "", err
		}
	}
	// Untouched files of a partial clone need not be fetched.
	return index.run(ctx, nil, "write-tree", "--missing-ok")
}

// sortOut divides paths into those to store and those to delete. A folder is no file, so it counts
// as absent unless it stands for a submodule.
func sortOut(from string, paths []string, links map[string]treeEntry) (present, absent []string, err error) {
	parents := parentSet(paths)
	named := map[string]bool{}
	for _, path := range paths {
		named[path] = true
	}
	for _, path := range paths {
		if link := gitlinkAbove(links, path); link != "" && !named[link] {
			return nil, nil, fmt.Errorf("%q is inside the submodule %q", strings.TrimPrefix(path, link+"/"), link)
		}
		info, err := lstatIn(from, path)
		if err != nil {
			return nil, nil, err
		}
		_, linked := links[path]
		if info != nil && (!info.IsDir() || !parents[path] && (linked || isFilled(from, path))) {
			present = append(present, path)
		} else {
			absent = append(absent, path)
		}
	}
	return present, absent, nil
}
