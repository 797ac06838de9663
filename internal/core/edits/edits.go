// Package edits reads the work's files as lines, before and after. It asks git for stored bytes alone,
// so no attribute or filter of the work's can hide a line.
package edits

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/runagent/runagent/evidence"
	"github.com/runagent/runagent/internal/core/pins"
	"github.com/runagent/runagent/internal/core/site"
	"github.com/runagent/runagent/internal/core/state"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/internal/project"
)

// MaxFileBytes bounds a file that is read, and maxTotalBytes all those of one side of a repository.
const (
	MaxFileBytes  = 2 << 20
	maxTotalBytes = 32 << 20
)

// Unread is why a file's lines are not known.
type Unread string

// The reasons for which a file is not read.
const (
	Binary    Unread = "binary"
	TooLarge  Unread = "too large"
	Symlink   Unread = "a symbolic link"
	Submodule Unread = "a submodule"
)

func (u Unread) Error() string { return "it is " + string(u) }

// File is one that the work changes.
type File struct {
	// Path is REPO/PATH.
	Path           evidence.Path
	Added, Deleted bool
	Unread         Unread
	Before, After  []string
}

// Work is a contract's source beside its baseline. For a review contract, that is where its pull request left the base.
type Work struct {
	Site  *site.Site
	State *state.State
	Snap  *state.Snapshot
}

// Has reports whether a file, as REPO/PATH, is among the bound ones.
func (w Work) Has(file evidence.Path) bool {
	repo, path := file.Split()
	return w.Snap.Manifests[repo].State(path) != ""
}

// Now returns the content of a bound text file. Its error may be an [Unread].
func (w Work) Now(file evidence.Path) (string, error) {
	repo, path := file.Split()
	switch kind, _, _ := strings.Cut(w.Snap.Manifests[repo].State(path), ":"); kind {
	case "":
		return "", fs.ErrNotExist
	case "link":
		return "", Symlink
	}
	// The file may have been replaced since the scan: it must neither lead outside nor block.
	root, err := os.OpenRoot(w.Snap.Dirs[repo])
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	opened, err := root.OpenFile(string(path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = opened.Close() }()
	if info, err := opened.Stat(); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is no longer a plain file", file)
	} else if info.Size() > MaxFileBytes {
		return "", TooLarge
	}
	data, err := io.ReadAll(io.LimitReader(opened, MaxFileBytes))
	if err == nil && isBinary(path, string(data)) {
		return "", Binary
	}
	return string(data), err
}

// isBinary is never true of code, which still runs with a zero byte in a comment.
func isBinary(path evidence.Path, content string) bool {
	utf16 := strings.HasPrefix(content, "\xff\xfe") || strings.HasPrefix(content, "\xfe\xff")
	return strings.Contains(content, "\x00") && !utf16 && !strings.HasPrefix(content, "#!") && !project.IsCode(string(path))
}

// Before returns the content of a text file at the baseline. Its error may be an [Unread], or [fs.ErrNotExist].
func (w Work) Before(ctx context.Context, file evidence.Path) (string, error) {
	name, path := file.Split()
	if w.Snap.Dirs[name] == "" {
		return "", fs.ErrNotExist
	}
	repo, commit, err := w.baseline(ctx, name)
	if err != nil {
		return "", err
	}
	lookUp, err := repo.Blobs(ctx, commit)
	if err != nil {
		return "", err
	}
	blob := lookUp(string(path))
	if !blob.IsFile() {
		return "", fs.ErrNotExist
	}
	content, fits, err := repo.ReadBlob(ctx, blob.ID, MaxFileBytes)
	switch {
	case err != nil:
		return "", err
	case !fits:
		return "", TooLarge
	case isBinary(path, string(content)):
		return "", Binary
	}
	return string(content), nil
}

func (w Work) baseline(ctx context.Context, name string) (repo git.Repo, commit string, err error) {
	checkout, err := w.Site.Checkout(ctx, name)
	repo = git.Repo{Dir: checkout.Dir}
	commit = w.State.Baselines[name].Commit
	if pull := w.State.Pull; pull != nil && pull.Repo == name {
		commit = pull.BaseCommit
	}
	if err == nil && commit == "" {
		commit, err = repo.Head(ctx)
	}
	return repo, commit, err
}

// Changed returns the files that the work changes, in order. A submodule stands for all that is in it.
func (w Work) Changed(ctx context.Context) (files []File, err error) {
	for _, tree := range w.Snap.Source.Repos {
		found, err := w.changedIn(ctx, tree)
		if err != nil {
			return nil, fmt.Errorf("read the changes to %s: %w", tree.Name, err)
		}
		files = append(files, found...)
	}
	return files, nil
}

func (w Work) changedIn(ctx context.Context, tree evidence.Tree) (files []File, err error) {
	repo, commit, err := w.baseline(ctx, tree.Name)
	if err != nil {
		return nil, err
	}
	paths, err := w.changedPaths(ctx, repo, commit, tree)
	if err != nil || len(paths) == 0 {
		return nil, err
	}
	lookUp, err := repo.Blobs(ctx, commit)
	if err != nil {
		return nil, err
	}
	// Code is read first, so that a heap of data cannot use up the budget.
	slices.SortStableFunc(paths, func(a, b evidence.Path) int { return readingOrder(a) - readingOrder(b) })
	var ids []string
	for _, path := range paths {
		if blob := lookUp(string(path)); blob.IsFile() {
			ids = append(ids, blob.ID)
		}
	}
	stored, err := repo.SmallBlobs(ctx, ids, MaxFileBytes, maxTotalBytes)
	if err != nil {
		return nil, err
	}
	budget := maxTotalBytes
	for _, path := range paths {
		blob := lookUp(string(path))
		file := File{Path: path.In(tree.Name), Added: blob.ID == "", Deleted: !w.Has(path.In(tree.Name))}
		// An old version that cannot be read, such as an encrypted one, leaves every line looking new.
		if old := stored[blob.ID]; !isBinary(path, old) {
			file.Before = Lines(old)
		}
		switch {
		case pins.Commit(tree.Pins, path) != "":
			file.Deleted = false
			file.Unread = Submodule
		case file.Deleted:
		case budget <= 0:
			file.Unread = TooLarge
		default:
			content, err := w.Now(file.Path)
			if err != nil && !errors.As(err, &file.Unread) {
				return nil, err
			}
			budget -= len(content)
			file.After = Lines(content)
		}
		if !file.Added || !file.Deleted {
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(string(a.Path), string(b.Path)) })
	return files, nil
}

func readingOrder(path evidence.Path) int {
	if project.IsCode(string(path)) {
		return 0
	}
	return 1
}

func (w Work) changedPaths(ctx context.Context, repo git.Repo, commit string, tree evidence.Tree) ([]evidence.Path, error) {
	names := evidence.Strings(w.Snap.ChangedPaths(tree.Name))
	var err error
	if baseline := w.State.Baselines[tree.Name].Commit; baseline == "" { // With no manifest to compare with, every file is listed.
		var committed []string
		if committed, err = repo.PathsOf(ctx, commit); err == nil {
			names, err = repo.Overlap(ctx, slices.Concat(names, committed))
		}
	} else if baseline != commit {
		names, err = repo.ChangedPaths(ctx, commit, baseline)
	}
	var paths []evidence.Path
	for _, path := range evidence.Paths(names) {
		if holder := pins.Holder(tree.Pins, path); holder != "" {
			path = holder
		}
		if !evidence.Match(tree.Exclude, path) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), err
}
