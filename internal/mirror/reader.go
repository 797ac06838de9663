package mirror

import (
	"io/fs"
	"sync"
	"syscall"

	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

// Reader returns a function that reads a commit's files. It gives a symlink's target as its content,
// fs.ErrNotExist for a path that is neither, and syscall.EFBIG for a file that is too large.
func (m *Mirror) Reader(commit string) func(path string) (content string, link bool, err error) {
	top := sync.OnceValues(func() (*object.Tree, error) {
		c, err := m.commit(commit)
		if err != nil {
			return nil, err
		}
		return c.Tree()
	})
	return func(path string) (string, bool, error) {
		tree, err := top()
		if err != nil {
			return "", false, err
		}
		entry, err := tree.FindEntry(path)
		if err != nil || !entry.Mode.IsFile() {
			return "", false, fs.ErrNotExist
		}
		file, err := tree.TreeEntryFile(entry)
		if err != nil {
			return "", false, err
		} else if file.Size > maxFile {
			return "", false, syscall.EFBIG
		}
		content, err := file.Contents()
		return content, entry.Mode == filemode.Symlink, err
	}
}
