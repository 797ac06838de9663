package pool

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/zeebo/blake3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/runagent/runagent/evidence"
)

// openFlags follow no symlink, and do not wait for a named pipe's writer.
const openFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

// sieve takes out of a used checkout all that a new one would not have. Symlinks always go.
type sieve struct {
	want evidence.Manifest
	// trash is the folder that gets what is taken out.
	trash string
	// model, if set, has each file read and compared. Without it only names count.
	model *model

	kept    []bool // By index in want.
	trashed atomic.Int64
	group   *errgroup.Group
}

// sift returns the wanted files that dir then lacks.
func (s *sieve) sift(ctx context.Context, dir string) (missing evidence.Manifest, err error) {
	s.kept = make([]bool, len(s.want))
	s.group, ctx = errgroup.WithContext(ctx)
	s.group.SetLimit(2 * runtime.GOMAXPROCS(0))
	fd, err := unix.Open(dir, openFlags|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	s.group.Go(func() error { return s.folder(ctx, fd, "", 0, len(s.want)) })
	if err := s.group.Wait(); err != nil {
		return nil, err
	}
	for i, kept := range s.kept {
		if !kept {
			missing = append(missing, s.want[i])
		}
	}
	return missing, nil
}

// search returns where a path is, or would be, in want[first:end].
func (s *sieve) search(path evidence.Path, first, end int) (int, bool) {
	i, found := slices.BinarySearchFunc(s.want[first:end], path, func(e evidence.Entry, path evidence.Path) int {
		return cmp.Compare(e.Path, path)
	})
	return first + i, found
}

// folder sifts the open folder at prefix, beneath which want[first:end] belong, and closes it.
func (s *sieve) folder(ctx context.Context, fd int, prefix evidence.Path, first, end int) error {
	folder := os.NewFile(uintptr(fd), string(prefix))
	defer func() { _ = folder.Close() }()
	children, err := folder.ReadDir(-1)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	for _, child := range children {
		path := prefix + evidence.Path(child.Name())
		stays := false
		if child.IsDir() {
			stays, err = s.subfolder(ctx, fd, child.Name(), path, first, end)
		} else if i, wanted := s.search(path, first, end); wanted && child.Type().IsRegular() {
			stays = s.model == nil || s.model.renew(fd, child.Name(), s.want[i])
			s.kept[i] = stays
		}
		if err == nil && !stays {
			err = s.takeOut(fd, child)
		}
		if err != nil {
			return err
		}
	}
	if s.model != nil {
		return s.model.stamp(fd, ".")
	}
	return nil
}

func (s *sieve) subfolder(ctx context.Context, parent int, name string, path evidence.Path, first, end int) (stays bool, err error) {
	first, _ = s.search(path+"/", first, end)
	end, _ = s.search(path+"0", first, end) // '0' is the byte after '/'.
	if first == end {
		return false, nil
	}
	fd, err := unix.Openat(parent, name, openFlags|unix.O_DIRECTORY, 0)
	if err != nil {
		return false, nil //nolint:nilerr // A new folder could be opened.
	}
	var stat unix.Stat_t
	if found, err := traitsOf(fd, &stat); err != nil || stat.Mode&0o700 != 0o700 || s.model != nil && found != s.model.folder {
		return false, unix.Close(fd)
	}
	work := func() error { return s.folder(ctx, fd, path+"/", first, end) }
	if s.group.TryGo(work) {
		return true, nil
	}
	return true, work()
}

func (s *sieve) takeOut(folder int, child fs.DirEntry) error {
	if child.IsDir() {
		_ = unix.Fchmodat(folder, child.Name(), 0o700, 0) // Only a folder that can be written can be moved.
	}
	return unix.Renameat(folder, child.Name(), unix.AT_FDCWD, filepath.Join(s.trash, strconv.FormatInt(s.trashed.Add(1), 10)))
}

// traits are all that can be given to a file or folder besides its content, its names and its times.
type traits struct {
	mode, owner, group uint32
	// marks are its extended attributes and its flags.
	marks string
}

func traitsOf(fd int, stat *unix.Stat_t) (traits, error) {
	if err := unix.Fstat(fd, stat); err != nil {
		return traits{}, err
	}
	marks, err := marksOf(fd)
	return traits{uint32(stat.Mode), stat.Uid, stat.Gid, marks}, err //nolint:unconvert // The mode is narrower on other systems.
}

// model is what a file, a program and a folder are like when they are made here and now.
type model struct {
	file, program, folder traits
	// now is the time that everything gets, so that to make nothing is newer than anything else, and
	// all is newer than any earlier build.
	now unix.Timespec
}

// newModel finds that out by making one of each in dir.
func newModel(dir string) (*model, error) {
	m := &model{}
	file, program, folder := filepath.Join(dir, "file"), filepath.Join(dir, "program"), filepath.Join(dir, "folder")
	if err := errors.Join(os.WriteFile(file, nil, 0o666), os.WriteFile(program, nil, 0o777), os.Mkdir(folder, 0o777)); err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	for path, found := range map[string]*traits{file: &m.file, program: &m.program, folder: &m.folder} {
		fd, err := unix.Open(path, openFlags, 0)
		if err != nil {
			return nil, err
		}
		*found, err = traitsOf(fd, &stat)
		if err = errors.Join(err, unix.Close(fd)); err != nil {
			return nil, err
		}
	}
	m.now = stat.Mtim
	return m, nil
}

// hashing is what one goroutine needs to hash a file.
type hashing struct {
	hasher *blake3.Hasher
	buffer []byte
}

var hashings = sync.Pool{New: func() any { return &hashing{blake3.New(), make([]byte, 128<<10)} }}

// renew reports whether a file is want, and is like a new one. If so, it gives it a new one's times.
func (m *model) renew(folder int, name string, want evidence.Entry) bool {
	fd, err := unix.Openat(folder, name, openFlags, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	var stat unix.Stat_t
	found, err := traitsOf(fd, &stat)
	if err != nil || stat.Nlink != 1 || found != m.file && found != m.program {
		return false
	}
	h := hashings.Get().(*hashing)
	defer hashings.Put(h)
	h.hasher.Reset()
	for total := int64(0); ; {
		n, err := unix.Read(fd, h.buffer)
		if err != nil {
			return false
		}
		_, _ = h.hasher.Write(h.buffer[:n])
		if total += int64(n); n == 0 || n < len(h.buffer) && total == stat.Size {
			break
		}
	}
	kind := "file:"
	if stat.Mode&unix.S_IXUSR != 0 {
		kind = "exec:"
	}
	return kind+hex.EncodeToString(h.hasher.Sum(h.buffer[:0])) == want.State() && m.stamp(folder, name) == nil
}

func (m *model) stamp(folder int, name string) error {
	return unix.UtimesNanoAt(folder, name, []unix.Timespec{m.now, m.now}, unix.AT_SYMLINK_NOFOLLOW)
}

// merge moves new files into a sifted checkout, which has no symlink that could lead one astray.
func (m *model) merge(from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		target := to + path[len(from):]
		if entry.IsDir() {
			return os.MkdirAll(target, 0o777)
		}
		return errors.Join(m.stamp(unix.AT_FDCWD, path), os.Rename(path, target))
	})
}
