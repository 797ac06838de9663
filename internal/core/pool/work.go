package pool

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/disk"
)

// WorkDir returns an empty folder for checkouts of a contract's result, which is the caller's alone
// until release. A lock of its own says so, and the folder of a holder that died is reclaimed.
// On release, a checkout that is named after its repository goes to the pool.
func WorkDir(c *site.Site, s *state.State) (dir string, release func(), err error) {
	root, err := workRoot(c, s)
	if err != nil {
		return "", nil, err
	}
	if err := errors.Join(c.Store.Prepare(), ReclaimWorkDirs(c, s)); err != nil {
		return "", nil, err
	}
	for n := 1; ; n++ {
		dir := filepath.Join(root, strconv.Itoa(n))
		lock, err := disk.Try(workLock(c, s, dir))
		if errors.Is(err, disk.ErrHeld) {
			continue
		} else if err != nil {
			return "", nil, err
		}
		if err := makeEmpty(dir); err != nil {
			lock.Release()
			return "", nil, err
		}
		return dir, func() {
			defer lock.Release()
			GiveAll(context.Background(), c, s, dir)
			_ = disk.RemoveAll(dir) // What stays is reclaimed later.
			_ = os.Remove(root)     // Unless another holder is in it.
		}, nil
	}
}

// ReclaimWorkDirs removes the folders of [WorkDir] that nobody holds.
func ReclaimWorkDirs(c *site.Site, s *state.State) error {
	root, err := workRoot(c, s)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name())
		lock, err := disk.Try(workLock(c, s, dir))
		if err == nil {
			err = disk.RemoveAll(dir)
			lock.Release()
		}
		if err != nil && !errors.Is(err, disk.ErrHeld) {
			return err
		}
	}
	_ = os.Remove(root) // Unless a holder is in it.
	return nil
}

func workRoot(c *site.Site, s *state.State) (string, error) {
	folder, err := c.Folder(s)
	return filepath.Join(folder, "result"), err
}

func workLock(c *site.Site, s *state.State, dir string) string {
	return c.Runtime("locks", "result", cmp.Or(s.ID, "_campaign")+"."+filepath.Base(dir))
}

// makeEmpty tries again if the last holder to leave removes the parent just then.
func makeEmpty(dir string) error {
	err := disk.RemoveAll(dir)
	for range 10 {
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			if err = os.MkdirAll(dir, 0o700); err == nil {
				break
			}
		}
	}
	return err
}
