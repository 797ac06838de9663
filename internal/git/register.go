package git

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/runagent/runagent/internal/disk"
)

// registerPlainly writes the four files of gitrepository-layout(5) that make dir a linked worktree.
// `git worktree add` would read every other registration first, and a campaign has thousands.
// It returns the zero Repo if others hold both names that dir can have. The caller holds the lock.
func registerPlainly(commonDir, dir, commit string) (free Repo, err error) {
	name := filepath.Base(dir)
	if strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789_-") != "" {
		name = "worktree" // It becomes part of ref names.
	}
	sum := sha256.Sum256([]byte(dir))
	for _, name := range []string{fmt.Sprintf("%s-%x", name, sum[:6]), name} {
		tree := Worktree(commonDir, name, dir)
		if tree.registered() {
			if err := tree.unregister(); err != nil {
				return Repo{}, err
			}
		}
		if !exists(tree.GitDir) {
			free = tree
		}
	}
	if free.GitDir == "" {
		return free, nil
	}
	if err := free.writeRegistration(commonDir, commit); err != nil {
		_ = os.Remove(filepath.Join(dir, ".git"))
		_ = os.Remove(dir)
		return Repo{}, fmt.Errorf("register the worktree %s: %w", dir, err)
	}
	return free, nil
}

// writeRegistration shows it to git by one rename, so that git never meets half of it.
func (r Repo) writeRegistration(commonDir, commit string) error {
	staged, dotGit := filepath.Join(commonDir, "runagent-registering"), filepath.Join(r.Dir, ".git")
	if err := errors.Join(disk.RemoveAll(staged), os.MkdirAll(r.Dir, 0o777), mkdirLike(filepath.Dir(r.GitDir), commonDir)); err != nil {
		return err
	}
	if err := mkdirLike(staged, commonDir); err != nil {
		return err
	}
	for file, line := range map[string]string{staged + "/commondir": "../..", staged + "/gitdir": dotGit, dotGit: "gitdir: " + r.GitDir} {
		if err := os.WriteFile(file, []byte(line+"\n"), 0o666); err != nil {
			return err
		}
	}
	head, err := os.Create(staged + "/HEAD")
	if err != nil {
		return err
	}
	if err := disk.Fill(head, []byte(commit+"\n")); err != nil {
		return err
	}
	return os.Rename(staged, r.GitDir)
}

// mkdirLike makes a missing folder with another's mode, so that a shared repository stays shared.
func mkdirLike(dir, model string) error {
	info, err := os.Stat(model)
	if err == nil {
		err = os.Mkdir(dir, 0o777)
	}
	if err == nil {
		_ = os.Chmod(dir, info.Mode()) // Some file systems have no modes.
	} else if !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
