package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/runagent/runagent/internal/disk"
)

// Put stores data durably under its hex BLAKE3 hash, which it returns. It needs no lock, and
// repairs a damaged copy.
func (s Store) Put(data []byte) (string, error) {
	hash := sum(data)
	file := s.objectFile(hash)
	stored, err := os.ReadFile(file)
	if err == nil && bytes.Equal(stored, data) {
		err = syncName(file)
	} else {
		err = disk.WriteFile(file, data)
	}
	if err != nil {
		return "", err
	}
	return hash, nil
}

// synced holds, by name, objects whose names this process has made durable.
var synced = struct {
	sync.Mutex
	files map[string]fs.FileInfo
}{files: map[string]fs.FileInfo{}}

// syncName syncs the folder of an object whose writer may have died before it did, once for each file.
func syncName(file string) error {
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	synced.Lock()
	last := synced.files[file]
	synced.Unlock()
	if os.SameFile(last, info) && last.ModTime().Equal(info.ModTime()) {
		return nil
	}
	if err := disk.SyncDir(filepath.Dir(file)); err != nil {
		return err
	}
	synced.Lock()
	defer synced.Unlock()
	if len(synced.files) >= 1000 {
		clear(synced.files)
	}
	synced.files[file] = info
	return nil
}

// Get returns the object with that hash. A missing or altered one is a *CorruptError, and so is a
// malformed hash, because hashes come from records.
func (s Store) Get(hash string) ([]byte, error) {
	if len(hash) != 64 || strings.Trim(hash, "0123456789abcdef") != "" {
		return nil, &CorruptError{filepath.Join(s.Dir, "objects"), 0, fmt.Sprintf("%.80q is not an object's hash", hash)}
	}
	file := s.objectFile(hash)
	data, err := os.ReadFile(file)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, &CorruptError{file, 0, "the object is missing"}
	case err != nil:
		return nil, err
	case sum(data) != hash:
		return nil, &CorruptError{file, 0, "the object does not match its hash"}
	}
	return data, nil
}

func (s Store) objectFile(hash string) string {
	return filepath.Join(s.Dir, "objects", hash[:2], hash)
}
