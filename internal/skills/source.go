package skills

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/links"
)

// Source is a tree of files, which no link may lead out of.
type Source interface {
	// look describes a path that has no link before its last name. It follows none.
	look(at string) (node, error)
	read(at string, limit int) (data []byte, fits bool, err error)
}

type node struct {
	exists, dir, executable bool
	link                    string
	names                   []string // a folder's, sorted
}

// unusableError is the reason to leave one skill or subagent out.
type unusableError string

func (e unusableError) Error() string { return string(e) }

// follow returns the path that another leads to, and what is there.
func follow(from Source, at string) (resolved string, n node, err error) {
	resolved, err = links.Follow(at, func(at string) (_ string, err error) {
		if n, err = from.look(at); err == nil && !n.exists {
			err = fs.ErrNotExist
		}
		return n.link, err
	})
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", node{}, nil
	case errors.Is(err, links.ErrOutside) || errors.Is(err, links.ErrCircle):
		err = unusableError(err.Error())
	}
	return resolved, n, err
}

// Folder is a source on disk.
type Folder string

func (f Folder) look(at string) (n node, err error) {
	full := filepath.Join(string(f), at)
	stat := os.Lstat
	if at == "." {
		stat = os.Stat // The user has named it.
	}
	info, err := stat(full)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return n, nil
	case err != nil:
		return n, err
	case info.Mode()&fs.ModeSymlink != 0:
		n.link, err = os.Readlink(full)
	case info.IsDir():
		var entries []os.DirEntry
		entries, err = os.ReadDir(full)
		for _, entry := range entries {
			if entry.Name() != ".git" {
				n.names = append(n.names, entry.Name())
			}
		}
	case !info.Mode().IsRegular():
		return n, nil
	}
	n.exists, n.dir, n.executable = true, info.IsDir(), info.Mode()&0o100 != 0
	return n, err
}

func (f Folder) read(at string, limit int) ([]byte, bool, error) {
	full := filepath.Join(string(f), at)
	if info, err := os.Stat(full); err != nil || info.Size() > int64(limit) {
		return nil, false, err
	}
	data, err := os.ReadFile(full)
	return data, true, err
}

// commit is a source in git.
type commit struct {
	paths    []string // sorted
	blob     func(path string) git.Blob
	readBlob func(id string, limit int) ([]byte, bool, error)
}

// Commit returns the files of a commit as a source, which can be read until ctx ends.
func Commit(ctx context.Context, repo git.Repo, id string) (Source, error) {
	paths, err := repo.FilesAt(ctx, id)
	if err != nil {
		return nil, err
	}
	blob, err := repo.Blobs(ctx, id)
	return commit{slices.Sorted(slices.Values(paths)), blob, func(id string, limit int) ([]byte, bool, error) {
		return repo.ReadBlob(ctx, id, limit)
	}}, err
}

func (c commit) look(at string) (n node, err error) {
	switch blob := c.blob(at); {
	case blob.IsFile():
		return node{exists: true, executable: blob.Mode == "100755"}, nil
	case blob.Mode == "120000":
		target, _, err := c.readBlob(blob.ID, 4096)
		return node{exists: len(target) > 0, link: string(target)}, err
	}
	prefix := strings.TrimPrefix(at+"/", "./")
	first, _ := slices.BinarySearch(c.paths, prefix)
	for _, file := range c.paths[first:] {
		rest, inside := strings.CutPrefix(file, prefix)
		if !inside {
			break
		}
		if name, _, _ := strings.Cut(rest, "/"); name != ".." && name != "." { // A tree can be made to have those.
			n.names = append(n.names, name)
		}
	}
	slices.Sort(n.names)
	return node{exists: n.names != nil, dir: true, names: slices.Compact(n.names)}, nil
}

func (c commit) read(at string, limit int) ([]byte, bool, error) {
	return c.readBlob(c.blob(at).ID, limit)
}
