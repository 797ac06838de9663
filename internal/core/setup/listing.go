package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/runagent/runagent/internal/disk"
)

// listing is all that lies beneath a folder, less its .git, by path.
type listing map[string]status

// status shows what a command has touched. It is never asked whether source is the same.
type status struct {
	mode          fs.FileMode
	size, written int64
}

func list(dir string) (listing, error) {
	all := listing{}
	gitDir := filepath.Join(dir, ".git")
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == dir:
			return err
		case path == gitDir && entry.IsDir():
			return fs.SkipDir
		case path == gitDir:
			return nil
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		found := status{mode: info.Mode()}
		if !info.IsDir() {
			found.size = info.Size()
			found.written = info.ModTime().UnixNano()
		}
		all[path[len(dir)+1:]] = found
		return nil
	})
	return all, err
}

// added returns what dir has gained since it was listed. It fails if anything was changed or removed.
func (before listing) added(dir string) (listing, error) {
	now, err := list(dir)
	if err != nil {
		return nil, err
	}
	for name, was := range before {
		if now[name] != was {
			return nil, fmt.Errorf("it changes %s", name)
		}
		delete(now, name)
	}
	return now, nil
}

// removeAdded removes what dir has gained since it was listed.
func (before listing) removeAdded(dir string) error {
	added, err := before.added(dir)
	for name := range added {
		err = errors.Join(err, disk.RemoveAll(filepath.Join(dir, name)))
	}
	return err
}
