package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/kballard/go-shellquote"
)

// cryptKeys is where git-crypt keeps the keys of an unlocked working tree, in that tree's own git folder.
const cryptKeys = "git-crypt"

// unlockedKeys returns the folder with git-crypt's keys for this working tree, or "" if it has none.
func (r Repo) unlockedKeys(ctx context.Context) (gitDir string, err error) {
	if gitDir = r.plainDir(); gitDir == "" {
		if gitDir, err = r.line(ctx, "rev-parse", "--absolute-git-dir"); err != nil {
			return "", err
		}
	}
	if !exists(filepath.Join(gitDir, cryptKeys, "keys")) {
		return "", nil
	}
	return realPath(filepath.Join(gitDir, cryptKeys))
}

// Decrypts reports whether a new worktree of r would hold git-crypt's secrets in the clear.
func (r Repo) Decrypts(ctx context.Context) (bool, error) {
	keys, err := r.unlockedKeys(ctx)
	if err != nil || keys == "" {
		return false, err
	}
	entries, err := os.ReadDir(filepath.Join(keys, "keys"))
	return len(entries) > 0, err
}

// shareKeys lets git-crypt work in a new linked worktree, by a link that survives moving the repository.
func (r Repo) shareKeys(ctx context.Context, tree Repo) error {
	keys, err := r.unlockedKeys(ctx)
	if err != nil || keys == "" {
		return err
	}
	gitDir, err := realPath(tree.GitDir)
	if err != nil {
		return err
	}
	if keys, err = filepath.Rel(gitDir, keys); err != nil {
		return err
	}
	return os.Symlink(keys, filepath.Join(gitDir, cryptKeys))
}

// LFSVariables let git compare LFS files where the git folders cannot be written: LFS then keeps
// its new files in storage, and still finds the objects that it has. They are nil if no repository uses LFS.
func LFSVariables(commonDirs []string, storage string) []string {
	var objects []string
	for _, dir := range commonDirs {
		if exists(filepath.Join(dir, "lfs")) {
			objects = append(objects, filepath.Join(dir, "objects"))
		}
	}
	if objects == nil {
		return nil
	}
	// LFS looks for objects beside each of git's alternates.
	filter := "GIT_ALTERNATE_OBJECT_DIRECTORIES=" + shellquote.Join(strings.Join(objects, ":")) + " git-lfs filter-process"
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	// This is how git hands -c on. Some agent CLIs drop GIT_CONFIG_KEY_0 for its name.
	return []string{"GIT_CONFIG_PARAMETERS=" + quote("lfs.storage="+storage) + " " + quote("filter.lfs.process="+filter)}
}
