package statement

import (
	"context"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/runagent/runagent/internal/git"
)

// batchSize bounds the bytes of the files that are opened side by side.
const batchSize = 256 << 10

// Read opens each file, and gives visit what came of that, in order. Signatures take most of the time, so it uses every core.
func Read(ctx context.Context, repo git.Repo, files []File, keys []Key, visit func(File, Opened, error)) error {
	type result struct {
		file   File
		opened Opened
		err    error
	}
	var batch []*result
	var opening errgroup.Group
	opening.SetLimit(runtime.GOMAXPROCS(0))
	size := 0
	flush := func() {
		_ = opening.Wait() // Each result has its own error.
		for _, r := range batch {
			visit(r.file, r.opened, r.err)
		}
		batch, size = nil, 0
	}
	blobs := make([]string, len(files))
	for i, file := range files {
		blobs[i] = file.Blob
	}
	defer flush()
	return repo.EachObject(ctx, blobs, MaxSize, func(i int, content []byte, _ bool) {
		r, content := &result{file: files[i]}, slices.Clone(content)
		batch = append(batch, r)
		opening.Go(func() error {
			r.opened, r.err = Open(content, keys)
			return nil
		})
		if size += len(content); size >= batchSize {
			flush()
		}
	})
}
