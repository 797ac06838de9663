package campaign

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/runagent/runagent/schema"
)

// ScratchDir is the folder that holds a contract's scratch checkouts, side by side.
func (c *Campaign) ScratchDir(s *State) (string, error) {
	folder, err := c.Folder(s)
	return filepath.Join(folder, "scratch"), err
}

// Setup prepares new checkouts, keyed by repository: first each one's `copy`, then each `setup`.
func (c *Campaign) Setup(ctx context.Context, s *State, dirs map[string]string) error {
	if err := c.copyInto(s, dirs); err != nil {
		return err
	}
	for _, name := range c.Config.RepoNames() {
		if script := c.Config.Repos[name].Setup; script != "" && dirs[name] != "" {
			if err := c.runSetup(ctx, s, name, dirs, script); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyInto adds what the checkouts lack of `copy`.
func (c *Campaign) copyInto(s *State, dirs map[string]string) error {
	for _, name := range c.Config.RepoNames() {
		for _, path := range c.Config.Repos[name].Copy {
			if dirs[name] == "" || s.Pull != nil { // Ignored files are where secrets are kept.
				continue
			}
			err := copyIgnored(c.Config.Repos[name].dir, dirs[name], filepath.Clean(path))
			if errors.Is(err, fs.ErrNotExist) {
				return c.invalid([]string{"repos", name, "copy"}, "%s is not in %s: create it, or remove it from `copy`", path, c.Config.Repos[name].dir)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *Campaign) runSetup(ctx context.Context, s *State, name string, dirs map[string]string, script string) error {
	// Package managers hard-link their caches into a checkout, so the candidate gets the runs' own.
	caches := runCaches
	if scratch, err := c.ScratchDir(s); err != nil {
		return err
	} else if filepath.Dir(dirs[name]) == scratch {
		caches = checkCaches
	}
	in, err := c.confine(ctx, s, "", caches)
	if err != nil {
		return err
	}
	id := s.ID + ".setup"
	log, err := c.CreateLog(id)
	if err != nil {
		return err
	}
	exit, timedOut, err := c.Shell(ctx, in.Writing(slices.Collect(maps.Values(dirs))...), dirs[name], script, log)
	if err := errors.Join(err, log.Close()); err != nil || exit == 0 && !timedOut {
		return err
	}
	return schema.Refuse(schema.Because(schema.CheckFailed, Command("cat", c.LogFile(id)),
		"the setup of %s (%s) failed with exit code %d: %s", name, script, exit, cmp.Or(c.LogTail(id, 500), "it printed nothing")))
}

// copyIgnored copies a file or folder. It replaces nothing, and no symlink leads it out of dst.
func copyIgnored(src, dst, path string) error {
	root, err := os.OpenRoot(dst)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	from := os.DirFS(src)
	if err := root.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return fs.WalkDir(from, path, func(path string, entry fs.DirEntry, err error) error {
		if _, missing := root.Lstat(path); err != nil || missing == nil {
			return err
		}
		switch {
		case entry.IsDir():
			return root.Mkdir(path, 0o755)
		case entry.Type() == fs.ModeSymlink:
			target, err := fs.ReadLink(from, path)
			if err != nil {
				return err
			}
			return root.Symlink(target, path)
		case entry.Type().IsRegular():
			return copyFile(from, root, path)
		}
		return nil
	})
}

func copyFile(from fs.FS, to *os.Root, path string) error {
	in, err := from.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }()
	info, err := in.Stat()
	if err != nil {
		return err
	}
	out, err := to.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, info.Mode().Perm())
	if err != nil {
		return err
	}
	_, err = io.Copy(out, in)
	return errors.Join(err, out.Close())
}
