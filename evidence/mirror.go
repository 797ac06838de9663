package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/runagent/runagent/schema"
)

// Mirror makes the folder dst hold exactly m, and creates it if it is missing. It hashes what is
// there, deletes everything else, and copies what differs from src, verifying each copy's hash.
// It trusts nothing in dst, and never follows a symlink there or writes through a hard link.
//
// Only the files to be copied are read from src. If any no longer matches m, the result is a
// [schema.Refusal] that names them, and dst is left without them.
func Mirror(ctx context.Context, src, dst string, m Manifest) error {
	if err := m.check(); err != nil {
		return err
	}
	from, err := openRoot(src)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(from) }()
	dst = filepath.Clean(dst)
	if err := prepareMirror(src, dst); err != nil {
		return err
	}
	to, err := reclaimFolder(unix.AT_FDCWD, dst)
	if err != nil {
		return fmt.Errorf("open %s: %w", dst, err)
	}
	defer func() { _ = to.Close() }()
	if err := prune(ctx, to, "", m); err != nil {
		return fmt.Errorf("clear %s: %w", dst, err)
	}
	changed, err := fill(ctx, from, int(to.Fd()), m)
	if err != nil {
		return fmt.Errorf("copy %s to %s: %w", src, dst, err)
	}
	if len(changed) > 0 {
		return schema.Refuse(schema.Because(schema.SourceChanged, "runagent status",
			"the source in %s changed while it was being copied", src).About(changed...))
	}
	return nil
}

// prepareMirror makes dst a real folder, unless clearing it would delete src.
func prepareMirror(src, dst string) error {
	info, err := os.Lstat(dst)
	if err != nil {
		return os.MkdirAll(dst, 0o777)
	}
	if !info.IsDir() {
		if err := os.Remove(dst); err != nil {
			return err
		}
		return os.Mkdir(dst, 0o777)
	}
	var below fs.FileInfo
	for dir := src; ; dir += "/.." {
		ancestor, err := os.Stat(dir)
		if err != nil || os.SameFile(ancestor, below) {
			return err
		}
		if os.SameFile(ancestor, info) {
			return fmt.Errorf("cannot mirror %s into %s, which holds it", src, dst)
		}
		below = ancestor
	}
}

// reclaimFolder opens a folder and gives its owner back any permission that was taken away.
func reclaimFolder(parent int, name string) (*os.File, error) {
	fd, err := openAt(parent, name, folderFlags, 0)
	if errors.Is(err, unix.EACCES) { // A symlink gives another error, so this changes a real folder.
		if err = unix.Fchmodat(parent, name, 0o755, 0); err == nil {
			fd, err = openAt(parent, name, folderFlags, 0)
		}
	}
	if err != nil {
		return nil, err
	}
	var stat unix.Stat_t
	if err = unix.Fstat(fd, &stat); err == nil && stat.Mode&0o700 != 0o700 {
		err = unix.Fchmod(fd, 0o755)
	}
	if err != nil {
		_ = unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// prune deletes whatever in the folder at prefix has no place in m, the entries beneath it.
func prune(ctx context.Context, folder *os.File, prefix Path, m Manifest) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	children, err := folder.ReadDir(-1)
	if err != nil {
		return err
	}
	fd := int(folder.Fd())
	for _, child := range children {
		p := prefix + Path(child.Name())
		if child.IsDir() {
			if err := pruneFolder(ctx, fd, child.Name(), p, m); err != nil {
				return err
			}
		} else if _, bound := m.search(p); !bound || child.Type()&^fs.ModeSymlink != 0 {
			if err := unix.Unlinkat(fd, child.Name(), 0); err != nil {
				return fmt.Errorf("%q: %w", p, err)
			}
		}
	}
	return nil
}

func pruneFolder(ctx context.Context, parent int, name string, p Path, m Manifest) error {
	first, _ := m.search(p + "/")
	end, _ := m.search(p + "0") // '0' is the byte after '/'.
	folder, err := reclaimFolder(parent, name)
	if err != nil {
		return fmt.Errorf("%q: %w", p, err)
	}
	defer func() { _ = folder.Close() }()
	if err := prune(ctx, folder, p+"/", m[first:end]); err != nil || first < end {
		return err
	}
	if err := unix.Unlinkat(parent, name, unix.AT_REMOVEDIR); err != nil {
		return fmt.Errorf("%q: %w", p, err)
	}
	return nil
}

// fill copies the entries that dst lacks, and returns the paths where src had something else.
func fill(ctx context.Context, src, dst int, m Manifest) (changed []string, err error) {
	var mu sync.Mutex
	err = inBatches(ctx, dst, len(m), func(ctx context.Context, to *reader, first, end int) error {
		from := newReader(src)
		defer from.release()
		to.create = true
		for _, want := range m[first:end] {
			if holds(ctx, to, want) {
				continue
			}
			got, err := replace(ctx, from, &to.cursor, want)
			if err != nil {
				return fmt.Errorf("%q: %w", want.Path, err)
			}
			if got != want {
				mu.Lock()
				changed = append(changed, string(want.Path))
				mu.Unlock()
			}
		}
		return nil
	})
	slices.Sort(changed)
	return changed, err
}

// holds reports whether the mirror has want as a fresh copy would be: writable, and with no
// second name through which it could be changed.
func holds(ctx context.Context, r *reader, want Entry) bool {
	got, err := r.read(ctx, want.Path, nil)
	return err == nil && got == want && (got.kind == kindLink || r.stat.Nlink == 1 && r.stat.Mode&0o7600 == 0o600)
}

// replace copies want's path anew, and returns what it read. Only a copy equal to want is kept.
func replace(ctx context.Context, from *reader, to *cursor, want Entry) (got Entry, err error) {
	folder, name, err := to.seek(want.Path)
	if err != nil {
		return got, err
	}
	if err := unix.Unlinkat(folder, name, 0); err != nil && !absent(err) {
		return got, err
	}
	if want.kind == kindLink {
		got, err = copyLink(ctx, from, folder, name, want)
	} else {
		got, err = copyFile(ctx, from, folder, name, want)
	}
	if err != nil || got != want {
		_ = unix.Unlinkat(folder, name, 0)
	}
	if errors.Is(err, errSpecial) {
		return Entry{}, nil
	}
	return got, err
}

func copyLink(ctx context.Context, from *reader, folder int, name string, want Entry) (Entry, error) {
	var target bytes.Buffer
	got, err := from.read(ctx, want.Path, func(data []byte) error {
		if target.Len() == 0 { // A target comes in one piece; more means that it is a file now.
			target.Write(data)
		}
		return nil
	})
	if err != nil || got != want {
		return got, err
	}
	return got, unix.Symlinkat(target.String(), folder, name)
}

func copyFile(ctx context.Context, from *reader, folder int, name string, want Entry) (Entry, error) {
	mode := uint32(0o666)
	if want.kind == kindExec {
		mode = 0o777
	}
	fd, err := openAt(folder, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return Entry{}, err
	}
	file := os.NewFile(uintptr(fd), name)
	got, err := from.read(ctx, want.Path, func(data []byte) error {
		_, err := file.Write(data)
		return err
	})
	return got, errors.Join(err, file.Close())
}
