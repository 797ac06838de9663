package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

// Blob is what a tree holds at a path. The zero value is an absent path.
type Blob struct{ Mode, ID string }

// IsFile reports whether it is a regular file: no symlink and no submodule.
func (b Blob) IsFile() bool { return b.Mode == modeFile || b.Mode == modeExecutable }

// Blobs returns a function that looks paths up in a commit or tree.
func (r Repo) Blobs(ctx context.Context, tree string) (func(path string) Blob, error) {
	entries, err := r.treeEntries(ctx, tree)
	return func(path string) Blob { return Blob{entries[path].mode, entries[path].id} }, err
}

// ReadBlob returns a blob's bytes. fits is false, and nothing is read, if it has more than limit.
func (r Repo) ReadBlob(ctx context.Context, id string, limit int) (text []byte, fits bool, err error) {
	out, err := output(r.writing(ctx, "cat-file", "-s", id), nil)
	if err != nil {
		return nil, false, err
	}
	if size, err := strconv.Atoi(strings.TrimSpace(out)); err != nil || size > limit {
		return nil, false, err
	}
	out, err = output(r.writing(ctx, "cat-file", "blob", id), nil)
	return []byte(out), err == nil, err
}

// Renames returns the new path of each file that git takes for moved between two commits or trees, by its old one.
// As in git's own merge, empty files are never paired: all of them are alike.
func (r Repo) Renames(ctx context.Context, from, to string) (map[string]string, error) {
	diff := r.writing(ctx, "diff-tree", "-r", "-z", "--name-status", "--find-renames", "--no-rename-empty", "--diff-filter=R",
		"--end-of-options", from, to, "--")
	out, err := output(diff, nil)
	renames := map[string]string{}
	for fields := splitNUL(out); len(fields) >= 3; fields = fields[3:] {
		renames[fields[1]] = fields[2]
	}
	return renames, err
}

// MergeAttributes returns the attribute `merge` of each path, as check-attr words it, by the
// .gitattributes files of a commit alone. What the user has set for their own machine takes no part.
func (r Repo) MergeAttributes(ctx context.Context, commit string, paths []string) (map[string]string, error) {
	dir, err := os.MkdirTemp("", "runagent-attributes-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	gitDir := filepath.Join(dir, ".git")
	if _, err := r.newGitDir(ctx, gitDir, false); err != nil {
		return nil, err
	}
	err = errors.Join(os.RemoveAll(filepath.Join(gitDir, "info", "attributes")), os.WriteFile(filepath.Join(gitDir, "HEAD"), []byte(commit+"\n"), 0o600))
	if err != nil {
		return nil, err
	}
	apart := Repo{Dir: dir, GitDir: gitDir}
	if _, err := output(apart.whole(ctx, "read-tree", "HEAD"), nil); err != nil {
		return nil, err
	}
	query := apart.command(ctx, "-c", "core.attributesFile=/dev/null", "check-attr", "--cached", "-z", "--stdin", "merge")
	query.Env = append(query.Env, "GIT_ATTR_NOSYSTEM=1")
	out, err := output(query, joinNUL(paths))
	values := map[string]string{}
	for fields := strings.Split(out, "\x00"); len(fields) >= 3; fields = fields[3:] {
		values[fields[0]] = fields[2]
	}
	return values, err
}

// MergeTexts is `git merge-file`, outside any repository and with no configuration. With union, both
// sides of a conflict are kept, the tip's first. clean is false for a conflict, and for binary data.
func MergeTexts(ctx context.Context, base, tip, work []byte, union bool) (merged []byte, clean bool, err error) {
	dir, err := os.MkdirTemp("", "runagent-merge-")
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for name, text := range map[string][]byte{"base": base, "tip": tip, "work": work} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			return nil, false, err
		}
	}
	args := []string{"-c", "merge.conflictStyle=merge", "merge-file", "--stdout"}
	if union {
		args = append(args, "--union")
	}
	cmd := Repo{Dir: dir}.command(ctx, append(args, "tip", "base", "work")...)
	cmd.Env = append(cmd.Env, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CEILING_DIRECTORIES="+filepath.Dir(dir))
	out, err := output(cmd, nil)
	// The exit code counts the conflicts, up to 127.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		if exit.ExitCode() <= 127 || strings.Contains(whatGitSaid(err), "Cannot merge binary files") {
			return nil, false, nil
		}
	}
	return []byte(out), err == nil, err
}

// Text is a file to store exactly as it is, with no filter.
type Text struct {
	Path, Mode string
	Data       []byte
}

// WithTexts returns a commit's or a tree's files as a tree, with the texts in their places.
func (r Repo) WithTexts(ctx context.Context, tree string, texts []Text) (string, error) {
	index, err := r.newTempIndex(r.Dir)
	if err != nil {
		return "", err
	}
	defer index.remove()
	if _, err := index.run(ctx, nil, "read-tree", "--end-of-options", tree); err != nil {
		return "", err
	}
	var entries []string
	for _, text := range texts {
		id, err := index.run(ctx, strings.NewReader(string(text.Data)), "hash-object", "-w", "--no-filters", "--stdin")
		if err != nil {
			return "", fmt.Errorf("store %q: %w", text.Path, err)
		}
		entries = append(entries, text.Mode+" "+id+"\t"+text.Path)
	}
	if _, err := index.run(ctx, joinNUL(entries), "update-index", "-z", "--index-info"); err != nil {
		return "", err
	}
	return index.run(ctx, nil, "write-tree", "--missing-ok")
}
