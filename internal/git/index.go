package git

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// tempIndex applies a repository's objects and settings to any folder, leaving its own index alone.
type tempIndex struct {
	repo Repo
	temp string
}

func (r Repo) newTempIndex(dir string) (tempIndex, error) {
	gitDir, err := filepath.Abs(cmp.Or(r.GitDir, filepath.Join(r.Dir, ".git")))
	if err != nil {
		return tempIndex{}, err
	}
	temp, err := os.MkdirTemp("", "runagent-index-")
	return tempIndex{Repo{Dir: dir, GitDir: gitDir, store: r.store}, temp}, err
}

func (x tempIndex) remove() { _ = os.RemoveAll(x.temp) }

// run returns git's stdout without the final newline.
func (x tempIndex) run(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	cmd := x.repo.whole(ctx, append([]string{"-c", "core.fileMode=true", "-c", "core.ignoreCase=false"}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+filepath.Join(x.temp, "index"))
	var stdout strings.Builder
	warnings, err := execute(cmd, stdin, &stdout)
	if err != nil {
		return "", err
	}
	// update-index skips a name that it will not track, such as git~1, and still exits with 0.
	for line := range strings.SplitSeq(warnings, "\n") {
		if path, ok := strings.CutPrefix(line, "Ignoring path "); ok {
			return "", fmt.Errorf("%q is %w", path, errReservedName)
		}
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// load runs read-tree with the given flags, and meanwhile lists the same tree.
func (x tempIndex) load(ctx context.Context, tree string, list func(context.Context, string) (map[string]treeEntry, error), flags ...string) (map[string]treeEntry, error) {
	loaded := make(chan error, 1)
	go func() {
		_, err := x.run(ctx, nil, append(append([]string{"read-tree"}, flags...), "--end-of-options", tree)...)
		loaded <- err
	}()
	entries, err := list(ctx, tree)
	return entries, cmp.Or(<-loaded, err)
}

// StagedOnly reports whether the index holds a version of a file that is neither HEAD's nor on disk,
// or differs from HEAD in a submodule's pin, which no file on disk shows.
func (r Repo) StagedOnly(ctx context.Context) (bool, error) {
	// This looks at no file, and mostly settles it.
	if _, err := r.line(ctx, "diff-index", "--cached", "--quiet", "--ignore-submodules=none", "HEAD", "--"); err == nil {
		return false, nil
	}
	out, err := r.line(ctx, "status", "--porcelain=v2", "-z", "--untracked-files=no", "--no-renames",
		"--ignore-submodules=dirty")
	return slices.ContainsFunc(splitNUL(out), func(entry string) bool {
		var staged, unstaged, kind rune
		if _, err := fmt.Sscanf(entry, "1 %c%c %c", &staged, &unstaged, &kind); err != nil {
			return false // It is unmerged, or a header.
		}
		if kind == 'S' {
			return staged != '.'
		}
		return strings.ContainsRune("AMT", staged) && strings.ContainsRune("MTD", unstaged)
	}), err
}

// IndexTree stores the index as a tree.
func (r Repo) IndexTree(ctx context.Context) (string, error) {
	out, err := output(r.whole(ctx, "write-tree", "--missing-ok"), nil)
	return strings.TrimSpace(out), err
}

// Dirty reports whether the working tree has changes or new files that are not committed.
func (r Repo) Dirty(ctx context.Context) (bool, error) {
	out, err := r.line(ctx, "status", "--porcelain", "--untracked-files=normal")
	return out != "", err
}
