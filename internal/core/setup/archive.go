package setup

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/zeebo/blake3"
)

const archiveName = "result.zip"

// longestGitConfig fits in a zip file's comment, also when every byte is escaped.
const longestGitConfig = 8 << 10

// archive is the files that a `setup` made, uncompressed. They are not kept as a tree, because the
// sandbox does not stop chmod, and a single file appears and goes in one step.
type archive struct {
	*zip.ReadCloser
	label
}

// label is the archive's comment.
type label struct {
	// ID tells it from any other build of the same inputs.
	ID string `json:"id"`
	// GitConfig is what `setup` added to .git/config.
	GitConfig string `json:"git_config"`
	// FillsCaches says that `setup` also left files in the build caches, which the archive lacks.
	FillsCaches bool `json:"fills_caches"`
}

func openArchive(entry string) (*archive, error) {
	reader, err := zip.OpenReader(filepath.Join(entry, archiveName))
	if err != nil {
		return nil, err
	}
	a := &archive{ReadCloser: reader}
	if err := json.Unmarshal([]byte(a.Comment), &a.label); err != nil {
		a.close()
		return nil, err
	}
	return a, nil
}

func (a *archive) close() { _ = a.Close() }

// pack writes an archive of what a build made, each file after its folder.
func pack(path string, b build) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	defer func() { _ = out.Close() }()
	packer := zip.NewWriter(out)
	for _, name := range slices.Sorted(maps.Keys(b.made)) {
		header := &zip.FileHeader{Name: name}
		header.SetMode(b.made[name].mode)
		if b.made[name].mode.IsDir() {
			header.Name += "/"
		} else if written := b.made[name].written; written < b.began.UnixNano() {
			// `setup` chose this time, as tar does. With a new one, make would take a prebuilt file for newer than the work.
			header.Comment = strconv.FormatInt(written, 10)
		}
		to, err := packer.CreateHeader(header)
		if err == nil {
			err = writeContent(to, filepath.Join(b.dir, name), b.made[name].mode)
		}
		if err != nil {
			return err
		}
	}
	b.ID = rand.Text()
	comment, err := json.Marshal(b.label)
	return errors.Join(err, packer.SetComment(string(comment)), packer.Close(), out.Sync())
}

// writeContent writes a file's bytes, a link's target, or nothing for a folder.
func writeContent(to io.Writer, path string, mode fs.FileMode) error {
	switch mode &^ fs.ModePerm {
	case fs.ModeDir, fs.ModeDir | fs.ModeSetgid:
		return nil
	case fs.ModeSymlink:
		target, err := os.Readlink(path)
		if err == nil {
			_, err = io.WriteString(to, target)
		}
		return err
	case 0:
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		_, err = io.Copy(to, file)
		return errors.Join(err, file.Close())
	}
	return fmt.Errorf("it makes the special file %s", filepath.Base(path))
}

// differences lists where unpacking over found would not give what was made in dir: the files with
// other content, and the paths that one side lacks or has as another kind.
func (a *archive) differences(dir string, found, made listing) (content, shape []string) {
	left := maps.Clone(made)
	for _, file := range a.File {
		name := strings.TrimSuffix(file.Name, "/")
		if file.Mode().IsDir() && found[name].mode.IsDir() {
			continue
		}
		if got, ok := made[name]; !ok || got.mode != file.Mode() {
			shape = append(shape, name)
		} else if !sameContent(file, filepath.Join(dir, name)) {
			content = append(content, name)
		}
		delete(left, name)
	}
	return content, append(shape, slices.Sorted(maps.Keys(left))...)
}

func sameContent(file *zip.File, path string) bool {
	packed, err := file.Open()
	if err != nil {
		return false
	}
	defer func() { _ = packed.Close() }()
	ours := blake3.New()
	theirs := blake3.New()
	_, err = io.Copy(ours, packed)
	return err == nil && writeContent(theirs, path, file.Mode()) == nil && bytes.Equal(ours.Sum(nil), theirs.Sum(nil))
}

// unpack adds the files to dir, which holds found. It replaces nothing, and follows no link: every
// folder that it writes in is one that it has made, or that was found to be a folder.
func (a *archive) unpack(ctx context.Context, dir string, found listing) error {
	var folders, files []*zip.File
	for _, file := range a.File {
		name := strings.TrimSuffix(file.Name, "/")
		switch {
		case !filepath.IsLocal(name):
			return fmt.Errorf("%q leads out of the checkout", name)
		case !file.Mode().IsDir():
			files = append(files, file)
		case !found[name].mode.IsDir():
			if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
				return err
			}
			folders = append(folders, file)
		}
	}
	// Neighbours go to one worker, because the kernel makes one file at a time in a folder.
	failures := make([]error, min(runtime.GOMAXPROCS(0), 8))
	var workers sync.WaitGroup
	for i := range failures {
		share := files[len(files)*i/len(failures) : len(files)*(i+1)/len(failures)]
		workers.Go(func() {
			buffer := make([]byte, 256<<10)
			for _, file := range share {
				if failures[i] = cmp.Or(ctx.Err(), unpackFile(file, filepath.Join(dir, file.Name), buffer)); failures[i] != nil {
					return
				}
			}
		})
	}
	workers.Wait()
	err := cmp.Or(failures...)
	for _, folder := range slices.Backward(folders) {
		err = cmp.Or(err, os.Chmod(filepath.Join(dir, folder.Name), folder.Mode()))
	}
	return err
}

// unpackFile fails if the content is damaged.
func unpackFile(file *zip.File, path string, buffer []byte) error {
	packed, err := file.Open()
	if err != nil {
		return err
	}
	defer func() { _ = packed.Close() }()
	if file.Mode().Type() == fs.ModeSymlink {
		target, err := io.ReadAll(packed)
		if err != nil {
			return err
		}
		return os.Symlink(string(target), path)
	}
	// os.OpenFile would spend four more system calls on each file, to find that it cannot be polled.
	fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_CREAT|syscall.O_EXCL|syscall.O_CLOEXEC, 0o600)
	if err != nil {
		return &fs.PathError{Op: "create", Path: path, Err: err}
	}
	out := os.NewFile(uintptr(fd), path)
	_, err = io.CopyBuffer(struct{ io.Writer }{out}, packed, buffer) // The file's own ReadFrom would not use the buffer.
	err = errors.Join(err, out.Chmod(file.Mode()), out.Close())
	if written, unset := strconv.ParseInt(file.Comment, 10, 64); unset == nil && err == nil {
		return os.Chtimes(path, time.Time{}, time.Unix(0, written))
	}
	return err
}
