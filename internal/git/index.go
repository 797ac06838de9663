package git

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// writing prepares git for work on file contents: a partial clone may fetch what it lacks, and
// new objects and refs are synced, because records are about to cite them.
func (r Repo) writing(ctx context.Context, args ...string) *exec.Cmd {
	cmd := r.command(ctx, append([]string{
		"-c", "core.fsync=loose-object,reference", "-c", "core.fsyncMethod=batch", "-c", "submodule.recurse=false",
	}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=0")
	return cmd
}

// whole is writing for a checkout that is not the user's: complete, parallel, and with a plain index.
func (r Repo) whole(ctx context.Context, args ...string) *exec.Cmd {
	return r.writing(ctx, append([]string{
		"-c", "core.sparseCheckout=false", "-c", "index.sparse=false", "-c", "core.splitIndex=false",
		"-c", "core.ignoreStat=false", "-c", "checkout.workers=0",
	}, args...)...)
}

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
	return tempIndex{Repo{Dir: dir, GitDir: gitDir}, temp}, err
}

func (x tempIndex) remove() { _ = os.RemoveAll(x.temp) }

// run returns git's stdout without the final newline.
func (x tempIndex) run(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	cmd := x.repo.whole(ctx, append([]string{"-c", "core.fileMode=true", "-c", "core.ignoreCase=false"}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+filepath.Join(x.temp, "index"))
	var stdout, stderr bytes.Buffer
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return "", failure(cmd, stderr.String(), err)
	}
	// update-index skips a name that it will not track, such as git~1, and still exits with 0.
	for line := range strings.SplitSeq(stderr.String(), "\n") {
		if path, ok := strings.CutPrefix(line, "Ignoring path "); ok {
			return "", fmt.Errorf("%q is not a path that git can track", path)
		}
	}
	return strings.TrimSuffix(stdout.String(), "\n"), nil
}

// load runs read-tree with the given flags, and meanwhile lists the same tree.
func (x tempIndex) load(ctx context.Context, tree string, list func() (map[string]treeEntry, error), flags ...string) (map[string]treeEntry, error) {
	loaded := make(chan error, 1)
	go func() {
		_, err := x.run(ctx, nil, append(append([]string{"read-tree"}, flags...), "--end-of-options", tree)...)
		loaded <- err
	}()
	entries, err := list()
	return entries, cmp.Or(<-loaded, err)
}
