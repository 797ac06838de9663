package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// IsFolder reports whether path is a folder, and not a link to one.
func IsFolder(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.IsDir()
}

// Gone is false for a path that cannot be looked at.
func Gone(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// UnusedPath returns path, with a number after it if something is there.
func UnusedPath(path string) string {
	free := path
	for n := 2; occupied(free); n++ {
		free = fmt.Sprintf("%s-%d", path, n)
	}
	return free
}

func occupied(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Physical returns an absolute path with the symlinks resolved in the part of it that exists.
func Physical(path string) string {
	if abs, err := filepath.Abs(path); err == nil {
		path = abs
	}
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	} else if filepath.Dir(path) == path {
		return path
	}
	return filepath.Join(Physical(filepath.Dir(path)), filepath.Base(path))
}

// LiesIn reports whether path is folder, or beneath it.
func LiesIn(path, folder string) bool {
	rel, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rel)
}
