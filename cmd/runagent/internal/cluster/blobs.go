package cluster

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/blake3"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/schema"
)

// blob is where the content with some hash is: in data, or else a file or a symlink in a folder.
type blob struct {
	data []byte
	dir  string
	path evidence.Path
}

// hashOf returns the hash in a manifest's state, or "" for a deletion.
func hashOf(state string) string {
	_, hash, _ := strings.Cut(state, ":")
	return hash
}

// read gives the content to use. No symlink leads it out of the folder.
func (b blob) read(use func(size int64, content io.Reader) error) error {
	if b.dir == "" {
		return use(int64(len(b.data)), bytes.NewReader(b.data))
	}
	root, err := os.OpenRoot(b.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	info, err := root.Lstat(string(b.path))
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		target, err := root.Readlink(string(b.path))
		return errors.Join(err, use(int64(len(target)), strings.NewReader(target)))
	}
	file, err := root.Open(string(b.path))
	if err != nil {
		return err
	}
	return errors.Join(use(info.Size(), io.LimitReader(file, info.Size())), file.Close())
}

// store is a folder of blobs, each named by its hash. It is safe beside other processes.
type store string

func isHash(text string) bool { return len(text) == 64 && strings.Trim(text, "0123456789abcdef") == "" }

func (s store) blob(hash string) blob {
	return blob{dir: string(s), path: evidence.Path(hash[:min(len(hash), 2)] + "/" + hash)}
}

func (s store) file(hash string) string { return filepath.Join(string(s), string(s.blob(hash).path)) }

func (s store) has(hash string) bool {
	_, err := os.Stat(s.file(hash))
	return err == nil
}

func altered(what string) error {
	return schema.Refuse(schema.Because(schema.SourceChanged, "runagent status", "%s is not what its hash says: it changed, or was altered on the way", what))
}

// put keeps only content that has the hash.
func (s store) put(hash string, content io.Reader) error {
	if !isHash(hash) {
		return fmt.Errorf("%.80q is no hash", hash)
	} else if err := os.MkdirAll(filepath.Dir(s.file(hash)), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(string(s), ".new-")
	if err != nil {
		return err
	}
	hasher := blake3.New()
	_, err = io.Copy(io.MultiWriter(temp, hasher), content)
	if err = errors.Join(err, temp.Close()); err == nil && hex.EncodeToString(hasher.Sum(nil)) != hash {
		err = altered(fmt.Sprintf("the blob %.12s", hash))
	}
	if err != nil {
		_ = os.Remove(temp.Name())
		return err
	}
	return os.Rename(temp.Name(), s.file(hash))
}

// lay makes changes in a folder. [evidence.Manifest.Apply] must have taken them, which vouches for their paths.
func (s store) lay(dir string, changes []evidence.Change) error {
	for _, change := range changes {
		if change.State != "" && !s.has(hashOf(change.State)) {
			return fmt.Errorf("the content of %q did not arrive", change.Path)
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	// A file may take the place of a folder, so all that goes must go first.
	for _, change := range changes {
		for path := string(change.Path); change.State == "" && path != "." && root.Remove(path) == nil; {
			path = filepath.Dir(path)
		}
	}
	for _, change := range changes {
		if change.State == "" {
			continue
		} else if err := s.write(root, string(change.Path), change.State); err != nil {
			return err
		}
	}
	return nil
}

func (s store) write(root *os.Root, path, state string) error {
	if err := errors.Join(root.MkdirAll(filepath.Dir(path), 0o755), root.RemoveAll(path)); err != nil {
		return err
	}
	kind, hash, _ := strings.Cut(state, ":")
	if kind == "link" {
		target, err := os.ReadFile(s.file(hash))
		return errors.Join(err, root.Symlink(string(target), path))
	}
	from, err := os.Open(s.file(hash))
	if err != nil {
		return err
	}
	defer func() { _ = from.Close() }()
	to, err := root.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, map[string]fs.FileMode{"file": 0o666, "exec": 0o777}[kind])
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
