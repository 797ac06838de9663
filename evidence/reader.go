package evidence

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/zeebo/blake3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

var errSpecial = errors.New("it is a named pipe, socket or device")

// reader hashes the files of one tree for one goroutine. A small file costs it four system calls.
type reader struct {
	cursor
	stat   unix.Stat_t // Of the file opened last.
	hasher *blake3.Hasher
	buffer []byte // Its own allocation, so that it is aligned for the kernel's copy and for vector loads.
}

var readers = sync.Pool{New: func() any { return &reader{hasher: blake3.New(), buffer: make([]byte, 128<<10)} }}

func newReader(root int) *reader {
	r := readers.Get().(*reader)
	r.cursor = cursor{root: root}
	return r
}

func (r *reader) release() {
	r.close()
	readers.Put(r)
}

// read returns what is at p now, which may be a folder or nothing.
// The bytes that it hashes, a file's content or a symlink's target, also go to tee unless that is nil.
func (r *reader) read(ctx context.Context, p Path, tee func([]byte) error) (Entry, error) {
	entry := Entry{Path: p}
	folder, name, err := r.seek(p)
	if err == nil {
		r.hasher.Reset()
		entry.kind, err = r.readAt(ctx, folder, name, tee)
	}
	if err != nil {
		if absent(err) {
			err = nil
		}
		return Entry{Path: p}, err
	}
	r.hasher.Sum(entry.sum[:0])
	return entry, nil
}

func (r *reader) readAt(ctx context.Context, folder int, name string, tee func([]byte) error) (kind, error) {
	fd, err := openFile(folder, name)
	switch {
	case err == nil:
	case errors.Is(err, unix.ELOOP):
		n, err := unix.Readlinkat(folder, name, r.buffer)
		if err != nil {
			return kindAbsent, err
		}
		return kindLink, r.consume(n, tee)
	case errors.Is(err, unix.ENXIO), errors.Is(err, unix.EOPNOTSUPP):
		return kindAbsent, errSpecial
	default:
		return kindAbsent, err
	}
	defer closeFile(fd)
	if err := statFile(fd, &r.stat); err != nil {
		return kindAbsent, err
	}
	switch mode := r.stat.Mode; {
	case mode&unix.S_IFMT == unix.S_IFDIR:
		return kindFolder, nil
	case mode&unix.S_IFMT != unix.S_IFREG:
		return kindAbsent, errSpecial
	case mode&unix.S_IXUSR != 0:
		return kindExec, r.stream(ctx, fd, tee)
	default:
		return kindFile, r.stream(ctx, fd, tee)
	}
}

// stream consumes a file to its end. A short read that arrives at the file's size is that end,
// which saves the read that would return nothing.
func (r *reader) stream(ctx context.Context, fd int, tee func([]byte) error) error {
	for total := int64(0); ; {
		n, err := readFile(fd, r.buffer)
		if err != nil && errors.Is(err, unix.EINTR) {
			continue
		}
		if err != nil || n == 0 {
			return err
		}
		total += int64(n)
		if err := r.consume(n, tee); err != nil || n < len(r.buffer) && total == r.stat.Size {
			return err
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

func (r *reader) consume(n int, tee func([]byte) error) (err error) {
	_, _ = r.hasher.Write(r.buffer[:n])
	if tee != nil {
		err = tee(r.buffer[:n])
	}
	return err
}

// inBatches covers the indexes below n with calls to work, on up to one goroutine for each core.
// A batch is a run of neighbours, since they share folders. The first error stops the rest.
func inBatches(ctx context.Context, root, n int, work func(ctx context.Context, r *reader, from, to int) error) error {
	cores := runtime.GOMAXPROCS(0)
	size := min(max(n/(16*cores), 4), 128)
	var next atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range min(cores, (n+size-1)/size) {
		group.Go(func() error {
			r := newReader(root)
			defer r.release()
			for ctx.Err() == nil {
				from := int(next.Add(int64(size))) - size
				if from >= n {
					return nil
				}
				if err := work(ctx, r, from, min(from+size, n)); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}
