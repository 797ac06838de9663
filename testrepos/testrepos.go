// Package testrepos makes throwaway git repositories for the tests and the demo.
package testrepos

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/go-git/go-git/v5"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	userName  = "Demo Lead"
	userEmail = "lead@example.invalid"
)

// Create makes a repository in dir, on branch main, with one commit that holds
// files: contents by slash-separated path. A file that starts with "#!" is
// executable. The repository has its own identity, Demo Lead <lead@example.invalid>.
// Create fails if dir is a repository already.
func Create(dir string, files map[string]string) error {
	if err := create(dir, files); err != nil {
		return fmt.Errorf("create repository %s: %w", dir, err)
	}
	return nil
}

func create(dir string, files map[string]string) error {
	for name := range files {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("file %q is outside it", name)
		}
	}
	repo, err := initialize(dir)
	if err != nil {
		return err
	}
	tree, err := repo.Worktree()
	if err != nil {
		return err
	}
	for name, content := range files {
		if err := write(filepath.Join(dir, name), content); err != nil {
			return err
		}
		if err := tree.AddWithOptions(&git.AddOptions{Path: name, SkipStatus: true}); err != nil {
			return err
		}
	}
	author := &object.Signature{Name: userName, Email: userEmail, When: time.Now()}
	_, err = tree.Commit("Start the repository\n", &git.CommitOptions{Author: author, AllowEmptyCommits: true})
	return err
}

func initialize(dir string) (*git.Repository, error) {
	repo, err := git.PlainInitWithOptions(dir, &git.PlainInitOptions{InitOptions: git.InitOptions{DefaultBranch: plumbing.Main}})
	if err != nil {
		return nil, err
	}
	config, err := repo.Config()
	if err != nil {
		return nil, err
	}
	config.User.Name, config.User.Email = userName, userEmail
	return repo, repo.SetConfig(config)
}

func write(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	mode := os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	return os.WriteFile(path, []byte(content), mode)
}
