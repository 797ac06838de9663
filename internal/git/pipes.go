package git

import (
	"context"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// openedByName are the files that git opens wherever it finds them, without asking what kind they are.
var openedByName = []string{
	".gitattributes", ".gitignore", ".gitmodules", ".mailmap", ".lfsconfig", "attributes", "exclude",
}

// knownPipes has a key for each named pipe of such a name that this process has found.
var knownPipes sync.Map

// releasePipes keeps a git that works in dir from waiting for ever on a named pipe, until ctx ends.
// Git then reads the pipe as an empty file. Only a git that is slow pays for the search.
func releasePipes(ctx context.Context, dir string) {
	const pause = 20 * time.Millisecond
	patience := time.Second
	search := time.NewTimer(patience)
	defer search.Stop()
	for {
		var again <-chan time.Time
		for path := range knownPipes.Range {
			again = time.After(pause)
			// This succeeds only if a reader waits, and closing it gives that reader the end of the file.
			if fd, err := syscall.Open(path.(string), syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0); err == nil {
				_ = syscall.Close(fd)
			} else if err != syscall.ENXIO { //nolint:errorlint // A system call's own error.
				knownPipes.Delete(path)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-again:
		case <-search.C:
			findPipes(ctx, dir)
			patience *= 2
			search.Reset(patience)
		}
	}
}

func findPipes(ctx context.Context, dir string) {
	_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type() == fs.ModeNamedPipe && slices.Contains(openedByName, entry.Name()) {
			knownPipes.Store(path, true)
		}
		return ctx.Err()
	})
}
