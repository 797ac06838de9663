package git

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

func splitNUL(out string) []string {
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 })
}

func joinNUL(items []string) io.Reader {
	return strings.NewReader(strings.Join(items, "\x00") + "\x00")
}

var errReservedName = errors.New("not a path that git can track")

// checkPaths refuses any path that could lead out of a working tree or into a git folder.
func checkPaths(paths []string) error {
	for _, path := range paths {
		for part := range strings.SplitSeq(path, "/") {
			if part == "" || part == "." || part == ".." || strings.EqualFold(part, ".git") || strings.Contains(part, "\x00") {
				return fmt.Errorf("%q is %w", path, errReservedName)
			}
		}
	}
	return nil
}

// parentsOf yields the folders above a path, outermost first.
func parentsOf(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(path) {
			if path[i] == '/' && !yield(path[:i]) {
				return
			}
		}
	}
}

// parentSet returns every folder above any of the paths.
func parentSet(paths []string) map[string]bool {
	parents := map[string]bool{}
	for _, path := range paths {
		for parent := range parentsOf(path) {
			parents[parent] = true
		}
	}
	return parents
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// lstatIn describes a path below root as git sees it: nil if it is absent, or behind a symlink.
func lstatIn(root, path string) (fs.FileInfo, error) {
	at, info, err := firstNonFolder(root, path)
	if at != path {
		return nil, err
	}
	return info, err
}

func lstatOrNil(path string) (fs.FileInfo, error) {
	info, err := os.Lstat(path)
	if isMissing(err) {
		return nil, nil
	}
	return info, err
}

// realPath makes a path absolute, and resolves the symlinks in as much of it as exists.
func realPath(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if !isMissing(err) {
		return resolved, err
	}
	parent, err := realPath(filepath.Dir(path))
	return filepath.Join(parent, filepath.Base(path)), err
}

// isWithin reports whether a clean absolute path is dir or lies below it.
func isWithin(path, dir string) bool {
	return strings.HasPrefix(path+"/", strings.TrimSuffix(dir, "/")+"/")
}

// requireEmpty accepts an empty or missing folder.
func requireEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if len(entries) > 0 {
		return fmt.Errorf("%s is not empty", dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
