// Package git drives the git program on users' repositories.
//
// Every call drops the inherited variables that redirect git, and turns off hooks, fsmonitor
// and lazy fetching, so that looking at a repository runs none of its programs.
package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"github.com/kballard/go-shellquote"

	"github.com/runagent/runagent/internal/lazy"
)

// Repo is a working tree. With GitDir set, the .git entry inside Dir is not consulted,
// because whoever may write the tree may also rewrite that.
type Repo struct {
	Dir    string
	GitDir string

	// store, if set, is a git folder that gets the new objects in place of the repository's own.
	store string
}

func (r Repo) location() []string {
	if r.GitDir == "" {
		return nil
	}
	return []string{"--git-dir=" + r.GitDir, "--work-tree=."}
}

// command prepares git in its own process group, so that Ctrl-C cannot cut a step in half.
func (r Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	all := []string{
		"--no-pager", "--no-optional-locks", "--literal-pathspecs",
		"-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null",
		"-c", "core.untrackedCache=false", "-c", "gc.auto=0", "-c", "maintenance.auto=false",
	}
	if r.store != "" {
		all = append(all, "-c", "lfs.storage="+r.store+"/lfs")
	}
	cmd := exec.CommandContext(ctx, "git", slices.Concat(all, r.location(), args)...)
	cmd.Dir = r.Dir
	cmd.Env = append(slices.DeleteFunc(os.Environ(), redirects), "GIT_NO_LAZY_FETCH=1", "GIT_TERMINAL_PROMPT=0", "LC_ALL=C")
	if r.store != "" {
		cmd.Env = append(cmd.Env, "GIT_OBJECT_DIRECTORY="+r.store+"/objects")
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// SIGTERM lets git remove its lock files, and the group includes its filters.
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return cmd
}

// writing prepares git for work on file contents: a partial clone may fetch what it lacks, and
// new objects and refs are synced, because records are about to cite them.
func (r Repo) writing(ctx context.Context, args ...string) *exec.Cmd {
	synced := "loose-object,reference"
	if r.store != "" {
		synced = "none"
	}
	cmd := r.command(ctx, append([]string{
		"-c", "core.fsync=" + synced, "-c", "core.fsyncMethod=batch", "-c", "submodule.recurse=false",
	}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=0")
	return cmd
}

// whole is writing for a checkout that is not the user's: complete, parallel, and with a plain index.
func (r Repo) whole(ctx context.Context, args ...string) *exec.Cmd {
	return r.writing(ctx, append([]string{
		"-c", "core.sparseCheckout=false", "-c", "index.sparse=false", "-c", "core.splitIndex=false",
		"-c", "core.ignoreStat=false", "-c", "checkout.workers=0", "-c", "checkout.thresholdForParallelism=1000",
	}, args...)...)
}

// redirects reports whether a variable could point git at other data than we name.
// The user's identity, choice of configuration files and way of reaching remotes stay.
func redirects(variable string) bool {
	for _, kept := range []string{"GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_CONFIG_", "GIT_EXEC_PATH=", "GIT_SSH", "GIT_SSL_", "GIT_ASKPASS="} {
		if strings.HasPrefix(variable, kept) {
			return false
		}
	}
	return strings.HasPrefix(variable, "GIT_")
}

// output runs a prepared command and returns its stdout, also when it fails.
func output(cmd *exec.Cmd, stdin io.Reader) (string, error) {
	var stdout strings.Builder
	_, err := execute(cmd, stdin, &stdout)
	return stdout.String(), err
}

// execute runs a prepared command and returns its warnings. A full disk is ENOSPC and has no exit
// code, so that it is never taken for a no, or for a damaged repository.
func execute(cmd *exec.Cmd, stdin io.Reader, stdout io.Writer) (warnings string, err error) {
	var stderr strings.Builder
	cmd.Stdin = stdin
	cmd.Stdout = stdout
	cmd.Stderr = &stderr
	// A listing of the source has a watch of its own, which refuses a pipe.
	if listing, ok := stdout.(*pathWriter); cmd.Dir != "" && (!ok || listing.watch == nil) {
		running, done := context.WithCancel(context.Background())
		defer done()
		go releasePipes(running, cmd.Dir)
	}
	if err = cmd.Run(); err == nil {
		return stderr.String(), nil
	}
	if strings.Contains(stderr.String(), ": No space left on device") {
		err = syscall.ENOSPC
	}
	return "", &commandError{cmd.Dir, strings.TrimSpace(stderr.String()), err}
}

// commandError is the failure of a git command that ran in dir.
type commandError struct {
	dir, stderr string
	cause       error
}

func (e *commandError) Error() string {
	return fmt.Sprintf("git in %s: %s: %v", e.dir, e.stderr, e.cause)
}

func (e *commandError) Unwrap() error { return e.cause }

var damagedIndex = lazy.Regexp(`index file (corrupt|smaller than expected)|unknown index entry format|malformed name field in the index`)

// Next returns a command that mends the cause, or "". A new index changes no file, but has nothing staged.
func (e *commandError) Next() string {
	if !damagedIndex().MatchString(e.stderr) {
		return ""
	}
	git := shellquote.Join("git", "-C", e.dir)
	return fmt.Sprintf(`index=$(%s rev-parse --path-format=absolute --git-path index) && mv "$index" "$index-damaged" && %[1]s reset -q`, git)
}

// whatGitSaid returns only what a failed command printed, or the whole text of any other error.
func whatGitSaid(err error) string {
	if failed, ok := errors.AsType[*commandError](err); ok {
		return failed.stderr
	}
	return err.Error()
}

// line runs git and returns its stdout without the final newline.
func (r Repo) line(ctx context.Context, args ...string) (string, error) {
	out, err := output(r.command(ctx, args...), nil)
	return strings.TrimSuffix(out, "\n"), err
}

// saidNo reports whether git exited with 1, which its queries use for "no".
func saidNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// Version returns git's version, such as 2.39.5.
func Version(ctx context.Context) (string, error) {
	out, err := Repo{}.line(ctx, "version")
	version, _, _ := strings.Cut(strings.TrimPrefix(out, "git version "), " ")
	return version, err
}
