package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// StoredFile is a regular file of a commit.
type StoredFile struct {
	Path, Blob string
	// Size is -1 if the repository lacks the blob.
	Size int64
}

// ErrTooManyEntries means that a tree is past the limit that [Repo.StoredFiles] was given.
var ErrTooManyEntries = errors.New("too many files and folders")

// StoredFiles lists a commit's regular files. It stops once it has met limit entries of any kind, folders
// too, or more than 256 bytes for each of that many, or one of more than 4 KiB. A few trees can name each other a billion times.
func (r Repo) StoredFiles(ctx context.Context, commit string, limit int) (files []StoredFile, err error) {
	read := func(out *bufio.Reader) error {
		for count, size := 0, 0; ; count++ {
			entry, err := out.ReadSlice(0)
			if errors.Is(err, io.EOF) {
				return nil
			} else if size += len(entry); count == limit || len(entry) > 4<<10 || size > 256*limit {
				return ErrTooManyEntries
			} else if err != nil {
				return err
			}
			head, path, _ := strings.Cut(string(entry[:len(entry)-1]), "\t")
			if fields := strings.Fields(head); len(fields) == 4 && strings.HasPrefix(fields[0], "100") {
				size, err := strconv.ParseInt(fields[3], 10, 64)
				if err != nil {
					size = -1
				}
				files = append(files, StoredFile{Path: path, Blob: fields[2], Size: size})
			}
		}
	}
	return files, r.streamStored(ctx, "", read, "ls-tree", "-r", "-t", "-l", "-z", "--full-tree", commit)
}

// NewFile is a file to add to a commit: a blob that the repository has, or else Content.
type NewFile struct {
	Path, Blob string
	Content    []byte
}

// Addition is a commit by runagent that adds files to its first parent's, if it has one.
type Addition struct {
	Message string
	Parents []string
	Files   []NewFile
}

// AddToBranch makes the commit, and moves the branch to it only if that is a fast-forward. It touches no index or working tree.
func (r Repo) AddToBranch(ctx context.Context, branch string, a Addition) error {
	var script strings.Builder
	fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter %s <%s> %d +0000\ndata %d\n%s\n",
		branch, ownName, ownEmail, time.Now().Unix(), len(a.Message), a.Message)
	for i, parent := range a.Parents {
		fmt.Fprintln(&script, []string{"from", "merge"}[min(i, 1)], parent)
	}
	for _, file := range a.Files {
		if strings.ContainsAny(file.Path, "\n\"") {
			return fmt.Errorf("cannot store a file named %q", file.Path)
		} else if file.Blob != "" {
			fmt.Fprintf(&script, "M 100644 %s %s\n", file.Blob, file.Path)
		} else {
			fmt.Fprintf(&script, "M 100644 inline %s\ndata %d\n%s\n", file.Path, len(file.Content), file.Content)
		}
	}
	_, err := output(r.asRunagent(ctx, "fast-import", "--quiet", "--done"), strings.NewReader(script.String()+"\ndone\n"))
	return err
}

// BranchTips returns the commits of a branch, here and under every remote, less those that another of them includes.
func (r Repo) BranchTips(ctx context.Context, branch string) ([]string, error) {
	out, err := r.line(ctx, "for-each-ref", "--format=%(objectname) %(objecttype) %(refname)", "refs/heads/"+branch, "refs/remotes/**/"+branch)
	var tips []string
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) == 3 && fields[1] == "commit" && r.isBranch(ctx, fields[2], branch) {
			tips = append(tips, fields[0])
		}
	}
	if tips = slices.Compact(slices.Sorted(slices.Values(tips))); err != nil || len(tips) < 2 {
		return tips, err
	}
	out, err = output(r.stored(ctx, append([]string{"merge-base", "--independent"}, tips...)...), nil)
	return strings.Fields(out), err
}

// isBranch tells a branch, here or under a remote, from a remote's OTHER/BRANCH, which no protection of BRANCH covers.
func (r Repo) isBranch(ctx context.Context, ref, branch string) bool {
	folder, named := strings.CutSuffix(ref, "/"+branch)
	remote, underRemote := strings.CutPrefix(folder, "refs/remotes/")
	if !named || !underRemote || !strings.Contains(remote, "/") {
		return named && (underRemote || folder == "refs/heads")
	}
	settings, err := r.config(ctx)
	return err == nil && settings.get("remote."+remote+".url") != ""
}
