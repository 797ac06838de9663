package setup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
)

// CopyInto adds what the checkouts lack of `copy`. It leaves out the canonical checkout's source,
// which would stand in for a file that the work has deleted or never had.
func CopyInto(ctx context.Context, c *site.Site, s *state.State, dirs map[string]string) error {
	for _, name := range c.Config.RepoNames() {
		for _, path := range c.Config.Repos[name].Copy {
			if dirs[name] == "" || s.Pull != nil { // Ignored files are where secrets are kept.
				continue
			}
			var source map[string]bool
			var err error
			if !c.Standalone { // A machine was sent none.
				source, err = git.Repo{Dir: c.Config.Repos[name].Dir()}.SourceAt(ctx, filepath.Clean(path))
			}
			if err == nil {
				err = copyIgnored(c.Config.Repos[name].Dir(), dirs[name], filepath.Clean(path), source)
			}
			if errors.Is(err, fs.ErrNotExist) {
				return c.Refuse([]string{"repos", name, "copy"}, "%s is not in %s: create it, or remove it from `copy`", path, c.Config.Repos[name].Dir())
			} else if err != nil {
				return fmt.Errorf("copy %s of %s: %w", path, name, err)
			}
		}
	}
	return nil
}

// copyIgnored copies a file or folder, less the source in it. It replaces nothing, and no symlink leads it out of dst.
func copyIgnored(src, dst, path string, source map[string]bool) error {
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
		if _, missing := root.Lstat(path); err != nil || missing == nil || source[path] && !entry.IsDir() {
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
	// With a new time, make or cargo would take a copied build of the canonical checkout for a build of these bytes.
	return errors.Join(err, out.Close(), to.Chtimes(path, info.ModTime(), info.ModTime()))
}
