package git

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/objfile"

	"github.com/runagent/runagent/internal/disk"
)

// Most objects that a contract's steps ask about are new, and so are small files of their own. The code here and in
// objects_*.go uses those without starting git. It takes on only what it can answer exactly as git would, and no
// error of it is ever reported: the caller then asks git, which has the last word.

var errNotPlain = errors.New("this is for git to do")

// Beyond these, git is the quicker.
const (
	mostReads     = 256
	largestObject = 1 << 20
)

// objects are those of a repository, for one operation.
type objects struct {
	repo Repo
	// gitDir is "" unless the layout is plain. New objects go to the first of the folders.
	gitDir  string
	folders []string
	// reads counts the files opened. asks is how many packed objects may still be had from git, one process each.
	reads, asks int
	// treeOf has the trees of commits. It lasts no longer than the operation, so that a pruned commit is missed.
	treeOf map[string]string
}

// objects gives nothing where git would put one object in another's place.
func (r Repo) objects(asks int) *objects {
	dir := r.plainDir()
	if dir == "" || mayHaveRefs(dir, "refs/replace") || exists(dir+"/info/grafts") {
		return &objects{}
	}
	o := &objects{repo: r, gitDir: dir, folders: []string{dir + "/objects"}, asks: asks, treeOf: map[string]string{}}
	if r.store != "" {
		o.folders = []string{r.store + "/objects", dir + "/objects"}
	}
	return o
}

// mayHaveRefs is false if a plain git folder surely has no ref in that folder of refs.
func mayHaveRefs(gitDir, folder string) bool {
	loose, err := os.ReadDir(filepath.Join(gitDir, folder))
	if len(loose) > 0 || err != nil && !isMissing(err) {
		return true
	}
	packed, err := readRegular(gitDir + "/packed-refs")
	return err != nil && !isMissing(err) || bytes.Contains(packed, []byte(" "+folder+"/"))
}

// readRegular reads a regular file of at most largestObject bytes.
func readRegular(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // A named pipe must not block.
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() || info.Size() > largestObject {
		return nil, errNotPlain
	}
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = data.ReadFrom(file)
	return data.Bytes(), err
}

// loose reads an object that is a file of its own, and proves it against its id.
func (o *objects) loose(id string) (kind plumbing.ObjectType, content string, err error) {
	if o.reads++; o.reads > mostReads || !isObjectID(id) {
		return kind, "", errNotPlain
	}
	for _, folder := range o.folders {
		if stored, err := readRegular(filepath.Join(folder, id[:2], id[2:])); err == nil {
			return inflate(stored, id)
		}
	}
	return kind, "", errNotPlain
}

func inflate(stored []byte, id string) (kind plumbing.ObjectType, content string, err error) {
	reader, err := objfile.NewReader(bytes.NewReader(stored))
	if err != nil {
		return kind, "", err
	}
	defer func() { _ = reader.Close() }()
	kind, size, err := reader.Header()
	if err != nil || size > largestObject {
		return kind, "", errNotPlain
	}
	data, err := io.ReadAll(io.LimitReader(reader, size+1))
	if err != nil || reader.Hash().String() != id {
		return kind, "", errNotPlain
	}
	return kind, string(data), nil
}

// rawTree returns the content of a tree, or of a commit's tree.
func (o *objects) rawTree(ctx context.Context, id string) (content string, err error) {
	if o.gitDir == "" || len(id) != len(emptyTree) || !isObjectID(id) {
		return "", errNotPlain
	}
	id = cmp.Or(o.treeOf[id], id)
	question := func(id string) []string { return []string{"cat-file", "tree", id} }
	if content, known := o.repo.recall(question(id)); known {
		return content, nil
	}
	kind, content, err := o.loose(id)
	switch {
	case err != nil && o.asks > 0:
		o.asks--
		if content, err = output(o.repo.command(ctx, question(id)...), nil); err != nil {
			return "", err
		}
		o.treeOf[id] = plumbing.ComputeHash(plumbing.TreeObject, []byte(content)).String()
		id = o.treeOf[id]
	case err == nil && kind == plumbing.CommitObject:
		o.treeOf[id] = header(content, "tree")
		return o.rawTree(ctx, o.treeOf[id])
	case err != nil || kind != plumbing.TreeObject:
		return "", errNotPlain
	}
	o.repo.remember(question(id), content)
	return content, nil
}

// write stores an object as git does: durably, unless it goes to a store of runagent's own.
func (o *objects) write(kind plumbing.ObjectType, content []byte) (id string, err error) {
	id = plumbing.ComputeHash(kind, content).String()
	for _, folder := range o.folders {
		// A new time keeps a `git gc` that is under way from pruning it.
		if os.Chtimes(filepath.Join(folder, id[:2], id[2:]), time.Time{}, time.Now()) == nil {
			return id, nil
		}
	}
	var stored bytes.Buffer
	writer := objfile.NewWriter(&stored)
	if err = writer.WriteHeader(kind, int64(len(content))); err == nil {
		_, err = writer.Write(content)
	}
	if err := errors.Join(err, writer.Close()); err != nil {
		return "", err
	}
	return id, o.place(filepath.Join(o.folders[0], id[:2], id[2:]), stored.Bytes())
}

func (o *objects) place(path string, stored []byte) error {
	dir := filepath.Dir(path)
	if err := os.Mkdir(dir, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	temp := filepath.Join(dir, "tmp_obj_"+rand.Text()) // `git gc` removes what a crash leaves under such a name.
	file, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	if o.repo.store == "" {
		err = disk.Fill(file, stored)
	} else {
		_, err = file.Write(stored)
		err = errors.Join(err, file.Close())
	}
	if err == nil {
		err = os.Link(temp, path) // Unlike a rename, it never replaces an object.
	}
	_ = os.Remove(temp)
	return err
}
