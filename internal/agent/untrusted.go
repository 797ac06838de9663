package agent

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/runagent/runagent/internal/disk"
)

// The functions here work unconfined in folders that an agent could write. Going through an
// os.Root keeps a planted link from leading them anywhere else.

// openPlain opens a regular file, and does not wait on a planted pipe.
func openPlain(root *os.Root, name string, flag int) (*os.File, error) {
	f, err := root.OpenFile(name, flag|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, errors.Join(fmt.Errorf("%s is not a regular file", f.Name()), f.Close())
	}
	return f, nil
}

// swapIn replaces whatever has the name with a private file, which is never seen half written.
func swapIn(root *os.Root, name string, fill func(io.Writer) error) error {
	draft := name + "." + rand.Text()
	f, err := root.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = root.Remove(draft) }()
	if err := errors.Join(fill(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	return root.Rename(draft, name)
}

func swapInJSON(root *os.Root, name string, value any) error {
	return swapIn(root, name, func(w io.Writer) error {
		e := json.NewEncoder(w)
		e.SetIndent("", "  ")
		return e.Encode(value)
	})
}

// saveLogin replaces a file of logins durably: it may hold the only refresh token that works.
func saveLogin(path string, login any) error {
	folder, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(swapInJSON(folder, filepath.Base(path), login), folder.Close(), disk.SyncDir(filepath.Dir(path)))
}

// scrub overwrites the secrets in every file beneath a folder. Each file keeps its length, because
// a CLI's databases and indexes hold offsets.
func (r redactor) scrub(dir string) error {
	if len(r) == 0 || dir == "" {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return r.scrubFolder(root, make([]byte, 256<<10+len(r[0])))
}

func (r redactor) scrubFolder(root *os.Root, buffer []byte) error {
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		if failed := r.scrubEntry(root, entry, buffer); !errors.Is(failed, fs.ErrNotExist) {
			err = errors.Join(err, failed)
		}
	}
	return err
}

func (r redactor) scrubEntry(root *os.Root, entry fs.DirEntry, buffer []byte) error {
	name, needed := entry.Name(), fs.FileMode(0o600)
	if entry.IsDir() {
		needed = 0o700
	} else if !entry.Type().IsRegular() {
		return nil
	}
	if info, err := root.Lstat(name); err == nil && info.Mode()&needed != needed && root.Chmod(name, info.Mode()|needed) == nil {
		defer func() { _ = root.Chmod(name, info.Mode()) }()
	}
	if !entry.IsDir() {
		return r.scrubFile(root, name, buffer)
	}
	inner, err := root.OpenRoot(name)
	if err != nil {
		return err
	}
	return errors.Join(r.scrubFolder(inner, buffer), inner.Close())
}

// scrubFile reads in pieces that overlap by the longest secret.
func (r redactor) scrubFile(root *os.Root, name string, buffer []byte) (err error) {
	f, err := openPlain(root, name, os.O_RDWR)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	for at := int64(0); ; at += int64(len(buffer) - len(r[0])) {
		n, err := f.ReadAt(buffer, at)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		for _, secret := range r {
			if !bytes.Contains(buffer[:n], secret) {
				continue
			}
			copy(buffer, bytes.ReplaceAll(buffer[:n], secret, bytes.Repeat([]byte("*"), len(secret))))
			if _, err := f.WriteAt(buffer[:n], at); err != nil {
				return err
			}
		}
		if n < len(buffer) {
			return nil
		}
	}
}
