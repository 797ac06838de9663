package evidence

import (
	"errors"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	folderFlags = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW | unix.O_CLOEXEC
	// fileFlags do not block, because opening a named pipe would wait for a writer.
	fileFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC
)

// cursor reaches paths beneath a root one name at a time, so that no symlink is ever followed.
// It keeps the last path's folders open: in sorted order most files then cost one lookup.
type cursor struct {
	root   int
	create bool   // Make the folders that are missing.
	folder string // The deepest open folder with its final slash, or "" for the root.
	fds    []int  // One for each name in folder.
}

// openRoot opens the top of a tree, which the caller may name through symlinks.
func openRoot(dir string) (int, error) {
	fd, err := openAt(unix.AT_FDCWD, dir, folderFlags&^unix.O_NOFOLLOW, 0)
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: dir, Err: err}
	}
	return fd, nil
}

func openAt(folder int, name string, flags int, mode uint32) (int, error) {
	for {
		fd, err := unix.Openat(folder, name, flags, mode)
		if err == nil || !errors.Is(err, unix.EINTR) {
			return fd, err
		}
	}
}

// seek returns the folder that holds p, valid until the next call, and p's name in it.
func (c *cursor) seek(p Path) (folder int, name string, err error) {
	split := strings.LastIndexByte(string(p), '/') + 1
	want, name := string(p[:split]), string(p[split:])
	for !strings.HasPrefix(want, c.folder) {
		c.leave()
	}
	for len(c.folder) < len(want) {
		next, _, _ := strings.Cut(want[len(c.folder):], "/")
		fd, err := openAt(c.top(), next, folderFlags, 0)
		if c.create && errors.Is(err, unix.ENOENT) {
			if err = unix.Mkdirat(c.top(), next, 0o777); err == nil || errors.Is(err, unix.EEXIST) {
				fd, err = openAt(c.top(), next, folderFlags, 0)
			}
		}
		if err != nil {
			return -1, "", err
		}
		c.fds, c.folder = append(c.fds, fd), want[:len(c.folder)+len(next)+1]
	}
	return c.top(), name, nil
}

func (c *cursor) top() int {
	if len(c.fds) == 0 {
		return c.root
	}
	return c.fds[len(c.fds)-1]
}

func (c *cursor) leave() {
	_ = unix.Close(c.top())
	c.fds = c.fds[:len(c.fds)-1]
	c.folder = c.folder[:strings.LastIndexByte(c.folder[:len(c.folder)-1], '/')+1]
}

// close closes every folder but the root, which is the caller's.
func (c *cursor) close() {
	for len(c.fds) > 0 {
		c.leave()
	}
}

// isFolder reports whether p is a folder, without opening it.
func (c *cursor) isFolder(p Path) bool {
	var stat unix.Stat_t
	folder, name, err := c.seek(p)
	return err == nil && unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil && stat.Mode&unix.S_IFMT == unix.S_IFDIR
}

// absent reports whether a failed seek or open means that nothing is at the path:
// it is missing, or a file or symlink stands where one of its folders was.
func absent(err error) bool {
	return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP)
}
