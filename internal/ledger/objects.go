package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/internal/disk"
)

// Put stores data durably under its hex BLAKE3 hash, which it returns. It needs no lock, and
// repairs a damaged copy.
func (s Store) Put(data []byte) (string, error) {
	hash := sum(data)
	file := s.objectFile(hash)
	stored, err := os.ReadFile(file)
	if err == nil && bytes.Equal(stored, data) {
		// Its writer may have died between the rename and the sync.
		err = disk.SyncDir(filepath.Dir(file))
	} else {
		err = disk.WriteFile(file, data)
	}
	if err != nil {
		return "", err
	}
	return hash, nil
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
