package site

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/runagent/runagent/internal/core/remedy"
	"github.com/runagent/runagent/internal/disk"
	"github.com/runagent/runagent/internal/git"
	"github.com/runagent/runagent/schema"
)

// Checkout is a canonical checkout to run git in.
type Checkout struct {
	git.Repo
	CommonDir string
}

// Throwaway returns the repository with its new objects going to a temporary folder, so that a look
// adds nothing to the user's. remove deletes that folder.
func (checkout Checkout) Throwaway() (repo git.Repo, remove func(), err error) {
	store, err := os.MkdirTemp("", "runagent-store-")
	if err != nil {
		return repo, nil, err
	}
	remove = func() { _ = disk.RemoveAll(store) }
	if repo, err = checkout.Borrow(checkout.CommonDir, store); err != nil {
		remove()
		return repo, nil, err
	}
	return repo, remove, nil
}

// Checkout finds the canonical checkout of a repository, or refuses if it is none.
func (c *Site) Checkout(ctx context.Context, name string) (Checkout, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, ok := c.checkouts[name]; ok {
		return known, nil
	}
	repo, ok := c.Config.Repos[name]
	if !ok {
		return Checkout{}, c.Refuse([]string{"repos"}, "the repository %q is in use by a contract: add it again", name)
	}
	top, common, err := git.Find(ctx, repo.Dir())
	switch {
	case errors.Is(err, git.ErrNoRepo):
		return Checkout{}, c.Refuse([]string{"repos", name},
			"%s is not a git repository: correct the path, or run git init there", repo.Dir())
	case err != nil:
		return Checkout{}, fmt.Errorf("find the repository %s: %w", name, err)
	case top.Dir != repo.Dir():
		return Checkout{}, c.Refuse([]string{"repos", name},
			"%s is inside a repository: name its top folder, %s", repo.Dir(), top.Dir)
	}
	c.checkouts[name] = Checkout{top, common}
	return c.checkouts[name], nil
}

// CheckRepos refuses unless every repository exists and has a commit.
func (c *Site) CheckRepos(ctx context.Context) error {
	var found schema.Findings
	for _, name := range c.Config.RepoNames() {
		checkout, err := c.Checkout(ctx, name)
		if err == nil {
			_, err = checkout.Head(ctx)
		}
		if errors.Is(err, git.ErrNoCommit) {
			reason := c.Invalid([]string{"repos", name}, "the repository %s has no commit yet: make one", checkout.Dir)
			reason = remedy.Run(remedy.Command("git", "-C", checkout.Dir, "commit", "--allow-empty", "-m", "Start")).For(reason)
			err = schema.Refuse(reason)
		}
		found.Take(err)
	}
	return found.Err()
}

// KeptRefs is the folder of the refs that [Site.KeepInGit] makes.
const KeptRefs = "refs/runagent/kept/"

// KeepInGit gives commits and trees a ref each, so that `git gc` spares what a contract's records rely on.
// A ref is named after its object, so it never replaces another. An empty name is passed over.
func (c *Site) KeepInGit(ctx context.Context, repo string, objects ...string) error {
	checkout, err := c.Checkout(ctx, repo)
	if err != nil {
		return err
	}
	if err := checkout.KeepEach(ctx, KeptRefs, objects...); err != nil {
		return fmt.Errorf("keep %.12s of %s from git gc: %w", objects, repo, err)
	}
	return nil
}
