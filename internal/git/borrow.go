package git

import (
	"errors"
	"os"
	"path/filepath"
)

// Borrow returns a repository that has the objects and settings of the git folder common, but
// keeps the objects that it makes in the new folder gitDir, so that looking adds nothing to the user's.
func (r Repo) Borrow(common, gitDir string) (Repo, error) {
	if err := os.MkdirAll(filepath.Join(gitDir, "objects", "info"), 0o700); err != nil {
		return Repo{}, err
	}
	err := errors.Join(
		os.WriteFile(filepath.Join(gitDir, "HEAD"), []byte("ref: refs/heads/borrowed\n"), 0o600),
		os.Symlink(filepath.Join(common, "objects"), filepath.Join(gitDir, "objects", "lent")),
		os.WriteFile(filepath.Join(gitDir, "objects", "info", "alternates"), []byte("lent\n"), 0o600))
	for _, name := range []string{"config", "config.worktree", "info", "packed-refs", "refs", "reftable", "shallow"} {
		if _, missing := os.Lstat(filepath.Join(common, name)); missing == nil {
			err = errors.Join(err, os.Symlink(filepath.Join(common, name), filepath.Join(gitDir, name)))
		}
	}
	return Repo{Dir: r.Dir, GitDir: gitDir}, err
}
