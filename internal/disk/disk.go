// Package disk writes files so that they survive a crash, and locks them between processes.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// WriteFile replaces path with data, durably and in one step: a reader sees the old bytes or the
// new ones. It creates missing parents, and leaves no temporary file when it fails.
func WriteFile(path string, data []byte) error { return write(path, data, 0o644) }

// WritePrivate is [WriteFile] for a file that only its owner may read.
func WritePrivate(path string, data []byte) error { return write(path, data, 0o600) }

// Rewrite is [WriteFile] for a file that exists, and keeps its permissions.
func Rewrite(path string, data []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	return write(path, data, info.Mode().Perm())
}

func write(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	if err := MkdirAll(dir); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".tmp-")
	if err != nil {
		return err
	}
	err = errors.Join(f.Chmod(mode), Fill(f, data))
	if err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		_ = os.Remove(f.Name())
		return fmt.Errorf("write %s: %w", path, err)
	}
	return SyncDir(dir)
}

// Fill writes data to f, syncs it and closes it. It closes f on failure too.
func Fill(f *os.File, data []byte) error {
	_, err := f.Write(data)
	if err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// MkdirAll creates dir and its missing parents durably.
func MkdirAll(dir string) error {
	if isDir(dir) {
		return nil
	}
	dir = filepath.Clean(dir)
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o755); err != nil && !isDir(dir) {
		return err
	}
	return SyncDir(parent)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// SyncDir makes the names in dir durable.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// RemoveAll is os.RemoveAll that also removes read-only folders, such as Go's module cache.
// It follows no symlink.
func RemoveAll(path string) error {
	if err := os.RemoveAll(path); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	// Whatever cannot be opened up here is reported by the second attempt.
	_ = filepath.WalkDir(path, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
	return os.RemoveAll(path)
}
