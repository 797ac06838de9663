package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/gofrs/flock"
)

// ErrHeld means that somebody else has the lock.
var ErrHeld = errors.New("the lock is held")

// Lock is an exclusive lock on a file that is never removed. It excludes other goroutines as well
// as other processes, and ends with its process. Keep it reachable until Release: the garbage
// collector would otherwise close its file.
type Lock struct {
	file *flock.Flock
}

// Acquire waits for the lock until ctx ends.
func Acquire(ctx context.Context, path string) (*Lock, error) {
	return take(path, func(f *flock.Flock) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if ok, err := f.TryLock(); ok || err != nil {
			return err
		}
		return wait(ctx, f)
	})
}

// wait blocks in the kernel, which hands the lock over sooner than polling would.
// That call cannot be interrupted, so an abandoned waiter lets go as soon as it gets its turn.
func wait(ctx context.Context, f *flock.Flock) error {
	done := make(chan error)
	go func() {
		select {
		case done <- f.Lock():
		case <-ctx.Done():
			_ = f.Unlock()
		}
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Try takes the lock if it is free, and returns ErrHeld if not.
func Try(path string) (*Lock, error) {
	return take(path, func(f *flock.Flock) error {
		// A probe by Held is in the way for an instant, and must not pass for a holder.
		for range 1000 {
			if ok, err := f.TryLock(); ok || err != nil {
				return err
			}
			if Held(path) {
				break
			}
			time.Sleep(100 * time.Microsecond)
		}
		return ErrHeld
	})
}

// take starts over if the file was replaced meanwhile, because a lock on the old one excludes nobody.
func take(path string, lock func(*flock.Flock) error) (*Lock, error) {
	for {
		if err := MkdirAll(filepath.Dir(path)); err != nil {
			return nil, err
		}
		f := flock.New(path, flock.SetPermissions(0o644))
		if err := lock(f); err != nil {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
		locked, lockedErr := f.Stat()
		named, namedErr := os.Stat(path)
		err := errors.Join(lockedErr, namedErr)
		if err == nil && os.SameFile(locked, named) {
			return &Lock{f}, nil
		}
		_ = f.Unlock()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("lock %s: %w", path, err)
		}
	}
}

// Held reports whether somebody has the lock. It creates and writes nothing, and two probes never
// see each other. A lock file that exists but cannot be probed counts as held.
func Held(path string) bool {
	f := flock.New(path, flock.SetFlag(os.O_RDONLY))
	free, err := f.TryRLock()
	if err != nil {
		return !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR)
	}
	_ = f.Unlock()
	return !free
}

// Release lets go of the lock. Calling it again, or on nil, does nothing.
func (l *Lock) Release() {
	if l != nil {
		_ = l.file.Unlock()
	}
}

// AcquireAll takes the locks in the given order, which all who share some must agree on. If one fails, it holds none.
func AcquireAll(ctx context.Context, paths []string) (release func(), err error) {
	var locks []*Lock
	release = func() {
		for _, lock := range locks {
			lock.Release()
		}
	}
	for _, path := range paths {
		lock, err := Acquire(ctx, path)
		if err != nil {
			release()
			return nil, err
		}
		locks = append(locks, lock)
	}
	return release, nil
}
