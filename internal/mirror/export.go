package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/object"
)

// The limits of [Mirror.Export].
const (
	maxExportFiles = 500_000
	maxExportBytes = 8 << 30
)

// Export writes a commit's files into dir, for reading. Nothing becomes executable, a symbolic
// link becomes a file that holds its target, and anything named .git is left out.
func (m *Mirror) Export(ctx context.Context, commit, dir string) error {
	c, err := m.commit(commit)
	if err != nil {
		return err
	}
	files, err := c.Files()
	if err == nil {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	var count, size int64
	return files.ForEach(func(file *object.File) error {
		if count, size = count+1, size+file.Size; count > maxExportFiles || size > maxExportBytes {
			return fmt.Errorf("the commit has more than %d files or %d GiB", maxExportFiles, maxExportBytes>>30)
		}
		if ctx.Err() != nil || slices.Contains(strings.Split(strings.ToLower(file.Name), "/"), ".git") {
			return ctx.Err()
		}
		return write(root, file)
	})
}

func write(root *os.Root, file *object.File) error {
	if err := root.MkdirAll(path.Dir(file.Name), 0o755); err != nil {
		return err
	}
	from, err := file.Reader()
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := root.Create(file.Name)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
