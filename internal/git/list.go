package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// listLimit ends a listing that waits on something that blockingPipe cannot find.
const listLimit = 5 * time.Minute

// Listing is what git reports about a working tree. Paths are relative to its top, in no
// promised order, and may repeat or be absent from the disk. A submodule or nested repository
// is one path, without a final slash.
type Listing struct {
	Paths []string
	// Unreadable holds the folders that git could not open. It only warns of them, and exits 0.
	Unreadable []string
}

// PipeError reports that git was waiting on a named pipe where it expects a file.
type PipeError struct{ Path string }

func (e *PipeError) Error() string {
	return fmt.Sprintf("git waits on the named pipe %q", e.Path)
}

// ListFiles lists what is tracked, or untracked and not ignored. Dir must be the top of the tree.
// The patterns, in .gitignore syntax, are ignored as well.
func (r Repo) ListFiles(ctx context.Context, ignore ...string) (Listing, error) {
	return r.ListWithin(ctx, nil, ignore...)
}

// ListWithin is ListFiles for only those names at the top, if there are any, and what is beneath them.
func (r Repo) ListWithin(ctx context.Context, names []string, ignore ...string) (Listing, error) {
	args := []string{"--cached"}
	for _, pattern := range ignore {
		args = append(args, "--exclude="+pattern)
	}
	return r.listOthers(ctx, nil, slices.Concat(args, []string{"--"}, names)...)
}

// Untracked lists the files that are neither in the index nor ignored.
func (r Repo) Untracked(ctx context.Context) ([]string, error) {
	listing, err := r.listOthers(ctx, nil)
	return listing.Paths, err
}

// ListFolder lists what is beneath folder and not ignored, as if the index were empty.
// That shows the files in a submodule that is not checked out, where git otherwise never looks.
func (r Repo) ListFolder(ctx context.Context, folder string) (Listing, error) {
	return r.listOthers(ctx, []string{"GIT_INDEX_FILE="}, "--", folder+"/")
}

// SourceAt returns the source that a copy of a file or folder would bring with it: nothing if it
// holds no tracked file, and otherwise all there that git does not ignore.
func (r Repo) SourceAt(ctx context.Context, path string) (map[string]bool, error) {
	tracked, err := output(r.listCommand(ctx, "ls-files", "-z", "--cached", "--", path), nil)
	if err != nil || tracked == "" {
		return nil, err
	}
	others, err := r.listOthers(ctx, nil, "--", path)
	source := map[string]bool{}
	for _, name := range append(splitNUL(tracked), others.Paths...) {
		source[name] = true
	}
	return source, err
}

// ListHead lists the files and submodules of HEAD, and nothing before the first commit.
func (r Repo) ListHead(ctx context.Context) ([]string, error) { return r.ListHeadEarly(ctx, nil) }

// ListHeadEarly is ListHead that, in a large tree, calls early once with the first paths while git lists the rest.
func (r Repo) ListHeadEarly(ctx context.Context, early func([]string)) ([]string, error) {
	listed := pathWriter{early: early}
	_, err := execute(r.listCommand(ctx, "ls-tree", "-r", "-z", "--name-only", "HEAD"), nil, &listed)
	if err == nil {
		return listed.paths(), nil
	}
	if _, unborn := output(r.listCommand(ctx, "rev-parse", "--quiet", "--verify", "HEAD"), nil); saidNo(unborn) {
		return nil, nil
	}
	return nil, err
}

// listCommand pins the tree to Dir, so that neither core.worktree nor an enclosing repository
// can put another in its place, and keeps core.ignoreCase from hiding a file behind its twin.
func (r Repo) listCommand(ctx context.Context, args ...string) *exec.Cmd {
	r.GitDir = cmp.Or(r.GitDir, ".git")
	cmd := r.command(ctx, append([]string{"-c", "core.ignoreCase=false"}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_ALLOW_PROTOCOL=", "GIT_FLUSH=0")
	return cmd
}

func (r Repo) listOthers(ctx context.Context, env []string, args ...string) (Listing, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watch := time.AfterFunc(time.Second, func() { cancel(r.watchListing(ctx)) })
	defer watch.Stop()

	cmd := r.listCommand(ctx, append([]string{"ls-files", "-z", "--others", "--exclude-standard"}, args...)...)
	cmd.Env = append(cmd.Env, env...)
	listed := pathWriter{watch: watch}
	warnings, err := execute(cmd, nil, &listed)
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return Listing{}, err
	}
	return Listing{Paths: listed.paths(), Unreadable: unreadableFolders(warnings)}, nil
}

// earlyPaths take about as long to hash as git takes to list a large tree.
const earlyPaths = 4000

// pathWriter keeps output as the pieces in which it arrives, cut at the end of a path.
// Unlike a growing buffer that leaves no garbage, and no path needs an allocation of its own.
type pathWriter struct {
	pieces  []string
	partial string
	count   int
	early   func([]string) // If set, it is called once with the first earlyPaths or more.
	watch   *time.Timer    // Stopped by the first output, which git prints only after its walk.
}

func (w *pathWriter) Write(data []byte) (int, error) {
	if w.watch != nil {
		w.watch.Stop()
	}
	piece := w.partial + string(data)
	end := strings.LastIndexByte(piece, 0) + 1
	w.pieces, w.partial = append(w.pieces, piece[:end]), piece[end:]
	w.count += bytes.Count(data, []byte{0})
	if w.early != nil && w.count >= earlyPaths {
		w.early(w.paths())
		w.early = nil
	}
	return len(data), nil
}

func (w *pathWriter) paths() []string {
	paths := make([]string, 0, w.count)
	for _, rest := range w.pieces {
		for rest != "" {
			var path string
			path, rest, _ = strings.Cut(rest, "\x00")
			paths = append(paths, strings.TrimSuffix(path, "/"))
		}
	}
	return paths
}

func unreadableFolders(warnings string) (folders []string) {
	for _, warning := range strings.Split(warnings, "warning: could not open directory '")[1:] {
		folder, cause, _ := strings.Cut(warning, "': ")
		if !strings.HasPrefix(cause, "No such file") { // Deleted during the listing, so it holds nothing.
			folders = append(folders, strings.TrimSuffix(folder, "/"))
		}
	}
	return folders
}

// watchListing returns why a slow listing will never end, or nil once it has ended.
func (r Repo) watchListing(ctx context.Context) error {
	for pause := time.Second; pause < listLimit/2; pause *= 2 {
		if pipe := blockingPipe(ctx, r.Dir); pipe != "" {
			return &PipeError{Path: pipe}
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
	}
	return fmt.Errorf("git did not finish listing the files of %s", r.Dir)
}

// blockingPipe returns a named pipe under dir that has the name of one of git's files and a reader.
func blockingPipe(ctx context.Context, dir string) (pipe string) {
	_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeNamedPipe {
			return ctx.Err()
		}
		relative, _ := filepath.Rel(dir, path)
		if entry.Name() != ".gitignore" && !strings.Contains("/"+relative, "/.git/") {
			return nil
		}
		fd, err := syscall.Open(path, syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
		if errors.Is(err, syscall.ENXIO) {
			return nil
		}
		if err == nil {
			// Closing it any sooner would let git go on as if the file were empty.
			context.AfterFunc(ctx, func() { _ = syscall.Close(fd) })
		}
		pipe = relative
		return fs.SkipAll
	})
	return pipe
}
