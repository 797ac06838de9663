package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/lazy"
)

// Lay returns base's tree with each of the paths as it is in the folder from, which need hold
// nothing else. A path that is absent there is deleted. Files are stored as `git add` would store
// them, under the attributes in from or else in base, but also when they are ignored, and with
// their executable bit whatever core.fileMode says. A path inside a submodule is refused.
// No working tree and no real index is touched. Files that git refuses give an *UnstorableError.
func (r Repo) Lay(ctx context.Context, base, from string, paths []string) (tree string, err error) {
	return r.lay(ctx, base, from, paths)
}

// UnstorableError names files that git refuses to store, or the first few of them.
type UnstorableError struct {
	Paths []string
	// Cause is what git said of the first.
	Cause string
}

func (e *UnstorableError) Error() string {
	return fmt.Sprintf("git refuses to store %q: %s", e.Paths, e.Cause)
}

// lay is Lay with options for the git that stores the files.
func (r Repo) lay(ctx context.Context, base, from string, paths []string, options ...string) (tree string, err error) {
	for _, path := range paths {
		if err := checkPaths([]string{path}); err != nil {
			return "", &UnstorableError{[]string{path}, err.Error()}
		}
	}
	if tree, err := r.objects(layAsks).lay(ctx, base, from, paths); err == nil {
		return tree, nil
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
	var refused UnstorableError
	if err := index.add(ctx, present, options, &refused); err != nil {
		return "", err
	} else if refused.Paths != nil {
		return "", &refused
	}
	// Untouched files of a partial clone need not be fetched.
	return index.run(ctx, nil, "write-tree", "--missing-ok")
}

// maxRefused bounds the search for files that git refuses, which starts git several times for each.
const maxRefused = 20

// add stores files. Git stops at the first that it refuses, so each half is then tried by itself.
func (x tempIndex) add(ctx context.Context, paths, options []string, refused *UnstorableError) error {
	if len(paths) == 0 || len(refused.Paths) >= maxRefused {
		return nil
	}
	_, err := x.run(ctx, joinNUL(paths), slices.Concat(options, []string{"update-index", "--add", "--replace", "-z", "--stdin"})...)
	switch {
	case err == nil || ctx.Err() != nil || !aboutFile(err):
		return err
	case len(paths) == 1:
		refused.Paths = append(refused.Paths, paths[0])
		refused.Cause = cmp.Or(refused.Cause, strings.Join(strings.Fields(strings.ReplaceAll(whatGitSaid(err), "fatal:", "")), " "))
		return nil
	}
	half := len(paths) / 2
	if err := x.add(ctx, paths[:half], options, refused); err != nil {
		return err
	}
	return x.add(ctx, paths[half:], options, refused)
}

// aboutFile tells git's refusal of a file from a fault, such as a repository that cannot be written.
func aboutFile(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return errors.Is(err, errReservedName) || ok && exit.Exited() && !storageFault().MatchString(err.Error())
}

var storageFault = lazy.Regexp(`(?i)insufficient permission|unable to (create|write)|failed to insert|permission denied|read-only file system|quota exceeded`)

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
