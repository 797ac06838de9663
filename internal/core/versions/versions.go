// Package versions keeps the content of a candidate's changed files as each run found and left them, so that
// one run's changes can be shown later. It is a cache: no proof rests on it, and a version may be missing.
package versions

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// The most that is kept of one file, and of one snapshot.
const (
	maxFileBytes  = 2 << 20
	maxTotalBytes = 32 << 20
)

// file is where the version with this state lies: beside the contracts' folders, so that it outlasts
// a clean, and no run can read it.
func file(c *site.Site, s *state.State, fileState string) (string, error) {
	folder, err := c.Folder(s)
	return filepath.Join(filepath.Dir(folder), "_versions", filepath.Base(hashIn(fileState))), err
}

func hashIn(fileState string) string {
	_, hash, _ := strings.Cut(fileState, ":")
	return hash
}

func isLink(fileState string) bool { return strings.HasPrefix(fileState, "link:") }

// Keep saves the files in which a snapshot differs from its baseline, as far as it can.
func Keep(c *site.Site, s *state.State, snap *state.Snapshot) {
	room := maxTotalBytes
	for _, tree := range snap.Source.Repos {
		for _, change := range tree.Changes {
			kept, err := file(c, s, change.State)
			if change.State == "" || err != nil || room <= 0 || !disk.Gone(kept) {
				continue
			}
			content, err := read(snap.Dirs[tree.Name], change)
			room -= max(len(content), 4<<10) // Each takes a block.
			if err == nil && evidence.Digest(content) == hashIn(change.State) && os.MkdirAll(filepath.Dir(kept), 0o700) == nil {
				_ = os.WriteFile(kept, content, 0o600) // Restore notices one that is cut short.
			}
		}
	}
}

// read neither leaves dir nor waits on a pipe, whatever has taken the file's place.
func read(dir string, change evidence.Change) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer func() { _ = root.Close() }()
	if isLink(change.State) {
		target, err := root.Readlink(string(change.Path))
		return []byte(target), err
	}
	f, err := root.OpenFile(string(change.Path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return nil, errors.New("it is no small file")
	}
	return io.ReadAll(io.LimitReader(f, maxFileBytes))
}

// Restore writes the version of a file of repo beneath root. It reports false if that was not kept, and is
// no longer in the worktree. A deleted file needs none.
func Restore(c *site.Site, s *state.State, root *os.Root, repo string, change evidence.Change) (kept bool, err error) {
	if change.State == "" {
		return true, nil
	}
	name, err := file(c, s, change.State)
	if err != nil {
		return false, err
	}
	content, err := os.ReadFile(name)
	if err != nil {
		content, err = read(s.Worktrees()[repo], change)
	}
	if err != nil || evidence.Digest(content) != hashIn(change.State) {
		return false, nil
	}
	path, mode := string(change.Path), os.FileMode(0o644)
	if err := root.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return false, err
	}
	if isLink(change.State) {
		return true, root.Symlink(string(content), path)
	} else if strings.HasPrefix(change.State, "exec:") {
		mode = 0o755
	}
	return true, root.WriteFile(path, content, mode)
}
