package git

import (
	"context"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
)

// SmallBlobs returns the contents of blobs by id, as they are stored. It leaves out each that has more than
// limit bytes, and each that would bring the total over budget.
func (r Repo) SmallBlobs(ctx context.Context, ids []string, limit, budget int) (map[string]string, error) {
	contents := map[string]string{}
	if len(ids) == 0 {
		return contents, nil
	}
	ask := func(mode string, ids []string) (string, error) {
		return output(r.writing(ctx, "cat-file", mode), strings.NewReader(strings.Join(ids, "\n")+"\n"))
	}
	out, err := ask("--batch-check=%(objectname) %(objectsize)", ids)
	if err != nil {
		return nil, err
	}
	var wanted []string
	sizes := map[string]int{}
	for line := range strings.Lines(out) {
		id, text, _ := strings.Cut(strings.TrimSpace(line), " ")
		size, err := strconv.Atoi(text)
		if err != nil {
			return nil, fmt.Errorf("git in %s lacks the blob %s", r.Dir, id)
		}
		if _, repeated := sizes[id]; !repeated && size <= min(limit, budget) {
			wanted = append(wanted, id)
			sizes[id] = size
			budget -= size
		}
	}
	if len(wanted) == 0 {
		return contents, nil
	}
	if out, err = ask("--batch=%(objectname)", wanted); err != nil {
		return nil, err
	}
	for _, id := range wanted {
		rest, found := strings.CutPrefix(out, id+"\n")
		if !found || len(rest) <= sizes[id] {
			return nil, fmt.Errorf("git in %s did not give the blob %s", r.Dir, id)
		}
		contents[id] = rest[:sizes[id]]
		out = rest[sizes[id]+1:]
	}
	return contents, nil
}

// Reader returns the paths of a commit's files, and a function that reads one. That gives a symlink's target as its
// content, fs.ErrNotExist for a path that is neither, and syscall.EFBIG for a file of more than limit bytes.
func (r Repo) Reader(ctx context.Context, commit string, limit int) (
	paths []string, read func(path string) (content string, link bool, err error), err error,
) {
	if paths, err = r.FilesAt(ctx, commit); err != nil {
		return nil, nil, err
	}
	blobAt, err := r.Blobs(ctx, commit)
	return paths, func(path string) (string, bool, error) {
		blob := blobAt(path)
		if !blob.IsFile() && blob.Mode != modeSymlink {
			return "", false, fs.ErrNotExist
		}
		content, fits, err := r.ReadBlob(ctx, blob.ID, limit)
		if err == nil && !fits {
			err = syscall.EFBIG
		}
		return string(content), blob.Mode == modeSymlink, err
	}, err
}
